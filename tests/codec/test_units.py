import base64
import struct

import pytest
from pyproj import CRS

from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.files.crs import get_crs_name
from viewpcgc.codec.files.crs_units import get_units
from viewpcgc.codec.units import UNITS, parse_length


def las_with(wkt=None, **keys):
    numbers = {"model": 1024, "geographic": 2048, "projected": 3072, "unit": 3076, "vertical": 4096, "z_unit": 4099}
    entries = [(1, 1, 0, len(keys)), *((numbers[name], 0, 1, value) for name, value in keys.items())]
    records = {34735: b"".join(struct.pack("<4H", *entry) for entry in entries), 2112: (wkt or "").encode() + b"\0"}
    listed = [{"user": "LASF_Projection", "id": n, "data": base64.b64encode(d).decode()} for n, d in records.items()]
    return {"las": {"vlrs": listed}}


@pytest.mark.parametrize(
    ("metadata", "units", "name"),
    [
        ({}, "None", None),
        ({"units": "mm"}, "mm", None),
        ({"degrees": True}, "degree, with z in m", None),
        ({"comments": ["projection: CRS epsg:32740"]}, "m", "WGS 84 / UTM zone 40S (EPSG:32740)"),
        ({"comments": ["from EPSG:4326 to EPSG:32740"]}, "None", None),
        ({"crs": "EPSG:4326", "units": "ft"}, "degree, with z in ft", "WGS 84 (EPSG:4326)"),
        (las_with("''"), "None", None),
        (las_with(model=1, projected=2263), "us-ft", "NAD83 / New York Long Island (ftUS) (EPSG:2263)"),
        (
            las_with(projected=26910, unit=9002, vertical=5703),
            "ft, with z in m",
            "NAD83 / UTM zone 10N (EPSG:26910) + NAVD88 height (EPSG:5703)",
        ),
        (las_with(model=1, projected=32767, geographic=4326, unit=9002), "ft", None),
        (las_with(model=2, geographic=4326, z_unit=9003), "degree, with z in us-ft", "WGS 84 (EPSG:4326)"),
        (las_with(model=3, geographic=4326), "m", "WGS 84, geocentric"),
        (
            las_with(CRS("EPSG:26910+6360").to_wkt("WKT1_GDAL")),
            "m, with z in us-ft",
            "NAD83 / UTM zone 10N (EPSG:26910) + NAVD88 height (ftUS) (EPSG:6360)",
        ),
    ],
)
def test_the_units_and_the_crs_come_from_the_metadata(metadata, units, name):
    assert (str(get_units(metadata)), get_crs_name(metadata)) == (units, name)


def test_lengths():
    assert parse_length("2cm") == parse_length(" 2 Centimetres") == (2, UNITS["cm"])
    assert parse_length("1e-1us-ft") == (0.1, UNITS["us-ft"])
    assert parse_length(".02") == (0.02, None)
    for bad in ("", "cm", "2 cubits", "2,5cm", "nan"):
        with pytest.raises(SettingsError):
            parse_length(bad)
