"""Units of length: those that a user may name, and the pair that a cloud's axes have."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from viewpcgc.codec.errors import SettingsError


class Unit(NamedTuple):
    name: str
    metres: float


_METRES = {"um": 1e-6, "mm": 1e-3, "cm": 0.01, "dm": 0.1, "m": 1.0, "km": 1e3}
_METRES |= {"in": 0.0254, "ft": 0.3048, "us-ft": 1200 / 3937, "yd": 0.9144}
UNITS = {name: Unit(name, metres) for name, metres in _METRES.items()}
DEGREE = Unit("degree", 111_700.0)
"""At its longest: a degree of latitude at the poles."""

_SPELLINGS = {
    "um": "[µμ]m|microns?|micromet(er|re)s?",
    "mm": "millimet(er|re)s?",
    "cm": "centimet(er|re)s?",
    "dm": "decimet(er|re)s?",
    "m": "met(er|re)s?",
    "km": "kilomet(er|re)s?",
    "in": "inch(es)?",
    "ft": "foot|feet",
    "us-ft": "ftus|us[ _-]?(survey[ _-]?)?(ft|foot|feet)",
    "yd": "yards?",
}


class Length(NamedTuple):
    """A number, and its unit unless it is in a cloud's own."""

    value: float
    unit: Unit | None = None


@dataclass(frozen=True)
class Units:
    """Of x and y, and of z. Where a file names no unit for z, it is that of x and y, or beside degrees the metre."""

    horizontal: Unit
    vertical: Unit

    @property
    def degrees(self) -> bool:
        """Whether x and y are longitude and latitude."""
        return self.horizontal == DEGREE

    @property
    def smallest(self) -> Unit:
        """The unit of a coded file's voxel size and error bound."""
        return min(self.vertical, self.horizontal, key=lambda unit: unit.metres)

    def __str__(self) -> str:
        if self.horizontal == self.vertical:
            return self.horizontal.name
        return f"{self.horizontal.name}, with z in {self.vertical.name}"


def find_unit(name: str) -> Unit | None:
    name = name.strip().lower()
    return next((UNITS[short] for short, long in _SPELLINGS.items() if re.fullmatch(f"{short}|{long}", name)), None)


def parse_unit(name: str) -> Unit:
    if unit := find_unit(name):
        return unit
    raise SettingsError(f"{name!r} is not a unit of length; these are: {', '.join(UNITS)}")


def parse_length(text: str) -> Length:
    """Reads "2cm", "0.1 ft" or a bare "0.02". Raises SettingsError."""
    parts = re.fullmatch(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\W\d][\w -]*)?", text)
    if parts is None:
        raise SettingsError(f"{text!r} is not a length such as 0.02, 2cm or 0.1ft")
    return Length(float(parts[1]), parse_unit(parts[2]) if parts[2] else None)


def format_length(value: float, unit: Unit | None, typed_unit: Unit | None = None, digits: int = 6) -> str:
    """Return a length in `unit` as text: converted to the unit that the user typed, if any, and bare with no `unit`."""
    if unit is None:
        return f"{value:.{digits}g}"
    if typed_unit is None or typed_unit == unit:
        return f"{value:.{digits}g} {unit.name}"
    return f"{value * unit.metres / typed_unit.metres:.{min(digits, 4)}g} {typed_unit.name}"
