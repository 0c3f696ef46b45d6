"""What a column's name means, however a program or a surveyor spells it."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from viewpcgc.codec.units import Unit, Units, find_unit

_PLANES = (
    *("x y", "easting northing", "east north", "e n", "rechtswert hochwert"),
    *("longitude latitude", "lon lat", "long lat", "lng lat"),
)
_HEIGHTS = ("z", "elevation", "elev", "height", "h", "altitude", "alt", "depth", "level", "rl", "höhe", "hoehe")
_AXIS_SPELLINGS = (
    "x y z",
    "pointx pointy pointz",
    "points0 points1 points2",
    "posx posy posz",
    "positionx positiony positionz",
    "xcoord ycoord zcoord",
    "xcoordinate ycoordinate zcoordinate",
    "coordx coordy coordz",
    *(f"{plane} {height}" for plane in _PLANES for height in _HEIGHTS),
)
_COLOUR_SPELLINGS = (
    *("red green blue", "r g b", "rf gf bf", "diffusered diffusegreen diffuseblue"),
    *(f"{word}r {word}g {word}b" for word in ("color", "colour")),
    *(f"{word}red {word}green {word}blue" for word in ("color", "colour")),
)
_NORMAL_SPELLINGS = ("nx ny nz", "normalx normaly normalz")
_LONGITUDES = {"longitude", "lon", "long", "lng"}
_TIMES = ("gpstime", "time", "timestamp", "offsettime", "t")
# A word that shows its column to be no coordinate, even beside an x.
_OTHER_QUANTITY = re.compile(
    r"(object|point|pt|f|o)?id|index|no|nr|num|number|pt|name|code|label|class\w*|\w*time\w*|date|frame"
    r"|intensity|reflect\w*|red|green|blue|alpha|n[xyz]|norm\w*|returns?|vel\w*|speed|acc\w*|gyro\w*|mag|rot\w*|dir\w*"
    r"|angle|scale|err\w*|sigma|std\w*|sd|rms|precision|residual"
)


def normalise_name(name: str) -> str:
    """Without case, punctuation, unit or CloudCompare's prefix: "scalar_GPS_Time (s)" is "gpstime"."""
    return re.sub(r"^scalar_|\s*[(\[].*|[_ ](?:m|mm|cm|ft)$|[\W_]", "", name.lower())


def find_axes(names: Iterable[str]) -> list[str] | None:
    return _find_names(names, _AXIS_SPELLINGS)


def find_colours(names: Iterable[str]) -> list[str] | None:
    return _find_names(names, _COLOUR_SPELLINGS)


def find_normals(names: Iterable[str]) -> list[str] | None:
    return _find_names(names, _NORMAL_SPELLINGS)


def find_times(names: Iterable[str]) -> list[str]:
    plain = {normalise_name(name): name for name in names}
    return [plain[time] for time in _TIMES if time in plain]


def infer_axes(names: Iterable[str]) -> list[str]:
    """x, y and z by a word in their names, as in X_UTM. Only x and y, or nothing, where the rest is in doubt."""
    words = {name: _split_words(name) for name in names if not is_other_quantity(name)}

    def having(word: str) -> list[str]:
        return [name for name in words if word in words[name]]

    pairs = ([having(word) for word in plane.split()] for plane in _PLANES)
    xs, ys = next(filter(all, pairs), ([], []))
    if not len(xs) == len(ys) == 1 or xs == ys:
        return []
    zs = next(filter(None, map(having, _HEIGHTS)), [])
    return xs + ys + (zs if len(zs) == 1 and zs not in (xs, ys) else [])


def is_other_quantity(name: str) -> bool:
    return any(map(_OTHER_QUANTITY.fullmatch, _split_words(name)))


def parse_axis_units(axes: Sequence[str]) -> dict[str, Any]:
    """What the axes' names say about their units, as metadata: "Lon", "X (ft)", "z_mm"."""
    x_unit, y_unit, z_unit = map(_parse_unit_suffix, axes)
    if not _LONGITUDES.isdisjoint(_split_words(axes[0])):
        return {"degrees": True} | ({"units": z_unit.name} if z_unit else {})
    if x_unit and z_unit and x_unit == y_unit:
        return {"units": str(Units(x_unit, z_unit))}
    return {}


def _parse_unit_suffix(name: str) -> Unit | None:
    words = _split_words(name)[1:]
    if not words or name.lower().endswith("_in"):  # After an underscore, "in" is seldom the inch.
        return None
    # The longest spelling first, for "US survey ft".
    return next(filter(None, (find_unit(" ".join(words[-count:])) for count in (3, 2, 1))), None)


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """The names, with a number after each repeat."""
    result: dict[str, None] = {}
    for name in names:
        candidate, number = name, 1
        while candidate in result:
            number += 1
            candidate = f"{name}_{number}"
        result[candidate] = None
    return list(result)


def make_element_names(name: str, count: int) -> list[str]:
    """The properties that hold a field of `count` numbers a point."""
    return [name] if count == 1 else [f"{name}_{index}" for index in range(count)]


def _split_words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name).lower())


def _find_names(names: Iterable[str], spellings: Sequence[str]) -> list[str] | None:
    """The first three names that match a spelling."""
    names = list(names)
    plain = {normalise_name(name): name for name in names[::-1]}
    for spelling in spellings:
        wanted = spelling.split()
        if all(name in names for name in wanted):
            return wanted
        if all(name in plain for name in wanted):
            return [plain[name] for name in wanted]
    return None
