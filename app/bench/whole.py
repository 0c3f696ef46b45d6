"""Whole files, geometry and colour: against the anchors, at a size target, and with the camera's view favoured."""

from collections.abc import Iterator
from typing import Any

from viewpcgc.app.anchors import Curve, get_whole_file_curves
from viewpcgc.app.bench.context import BenchCloud, BenchContext, PartSkipped, memoise
from viewpcgc.app.bench.plots import save_curves
from viewpcgc.app.bench.rates import OURS, build_bd_rows
from viewpcgc.app.bench.table import BPP, ENCODE, Record, Table
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.metrics import bd_rate, get_default_peak, view_psnr
from viewpcgc.codec.metrics.frame import measure_frame

SIZE_TARGETS = (50_000, 15_000)
FAVOURED_QUALITIES = (30, 45, 60)
METRICS = {"luma": "luma_psnr", "view": "view_psnr"}
_FROM_THE_CAMERA = (2, -1)  # The default camera looks down z.


def run_whole(context: BenchContext) -> Iterator[Table]:
    test_clouds = _list_coloured_clouds(context)
    points, panels = [], {}
    for test_cloud in test_clouds:
        points += (own := measure_whole_files(context, test_cloud))
        panels[test_cloud.name] = {
            label: {
                OURS: [(row[BPP], row[f"{label}, dB"]) for row in own],
                **get_whole_file_curves(test_cloud.name, column),
            }
            for label, column in METRICS.items()
        }
        path = context.output_directory / f"whole_{test_cloud.name.replace('/', '_')}.png"
        save_curves(path, f"Whole files of {test_cloud.name}", panels[test_cloud.name])
    yield Table("whole", "Whole files, with no setting but α: BD-rate against each anchor, %", build_bd_rows(panels))
    yield Table("whole_curves", "Whole files at each α", points, printed=False)

    rows = [_row(context, test_cloud, "no setting") for test_cloud in test_clouds]
    for size in SIZE_TARGETS:
        try:
            rows.append(_row(context, test_clouds[0], f"in {size:,} bytes", size=size))
        except SettingsError:
            rows.append({"cloud": test_clouds[0].name, "setting": f"{size:,} bytes are too few"})
    yield Table("whole_settings", "Whole files by default, and at a size target", rows)


def run_favoured(context: BenchContext) -> Iterator[Table]:
    test_clouds = _list_coloured_clouds(context)
    yield Table("favoured_view", "Favouring the camera's view", [_favoured_row(context, test_clouds[0])])


@memoise
def measure_whole_files(context: BenchContext, test_cloud: BenchCloud) -> list[Record]:
    return [_row(context, test_cloud, f"α = {alpha:g}", alpha=alpha) for alpha in context.alphas]


def _list_coloured_clouds(context: BenchContext) -> list[BenchCloud]:
    if not (clouds := [each for each in context.reported if each.cloud.colours is not None]):
        raise PartSkipped("it needs a coloured cloud")
    return clouds


def _row(context: BenchContext, test_cloud: BenchCloud, setting: str, **settings: Any) -> Record:
    context.announce(f"{test_cloud.name}, {setting}")
    cloud = test_cloud.without_properties
    trip = context.run_round_trip(cloud, **settings)
    quality = measure_frame(cloud, trip.decoded, get_default_peak(cloud.points))
    return {
        "cloud": test_cloud.name,
        "setting": setting,
        "bytes": trip.size,
        BPP: 8 * trip.size / len(cloud),
        "geometry's share, %": 100 * trip.info.geometry_bpp / trip.info.bpp,
        "α": trip.info.alpha,
        "colour quality": trip.info.colour_quality,
        "D1, dB": quality.d1_psnr,
        "luma, dB": quality.luma_psnr,
        "view, dB": view_psnr(cloud, trip.decoded),
        ENCODE: trip.encode_s,
    }


def _favoured_row(context: BenchContext, test_cloud: BenchCloud) -> Record:
    def curve(favour_view: bool) -> Curve:
        trips = (
            context.run_round_trip(test_cloud.without_properties, colour_quality=q, favour_view=favour_view)
            for q in FAVOURED_QUALITIES
        )
        return [(trip.size, view_psnr(test_cloud.cloud, trip.decoded, _FROM_THE_CAMERA)) for trip in trips]

    context.announce(f"{test_cloud.name}, favouring the view")
    change = 100 * bd_rate(curve(False), curve(True))
    return {"cloud": test_cloud.name, "size at equal PSNR in the camera's image, colour quality 30 to 60, %": change}
