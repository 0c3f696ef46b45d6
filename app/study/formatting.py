"""Numbers as the window and the figure write them."""

import math
from typing import TYPE_CHECKING

import numpy as np

from viewpcgc.codec import units
from viewpcgc.codec.settings import Settings

if TYPE_CHECKING:
    from viewpcgc.codec.container.info import FileInfo


def format_number(value: float, digits: int = 3) -> str:
    if not 1e-4 <= abs(value) < 1e7:
        return f"{value:.{digits}g}"
    digits = max(digits, len(str(int(abs(value)))))
    return np.format_float_positional(value, precision=digits, fractional=False, trim="-")


def format_size(size: int) -> str:
    for unit, factor in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= 0.9995 * factor:
            return f"{format_number(size / factor)} {unit}"
    return f"{size} B"


def format_psnr(psnr: float) -> str:
    return f"{psnr:.2f} dB" if math.isfinite(psnr) else "exact"


def format_point_count(count: int) -> str:
    return "1 point" if count == 1 else f"{count:,} points"


def format_length(length: float, unit: str, typed_unit: units.Unit | None = None) -> str:
    """Format a length in the unit named `unit`, converted to `typed_unit` where both are known."""
    if typed_unit and unit in units.UNITS:
        return units.format_length(length, units.UNITS[unit], typed_unit, digits=4)
    return f"{format_number(length)} {unit}".strip()


def compute_unit_scale(unit: str, typed_unit: units.Unit | None) -> float:
    """Return the factor from the unit named `unit` to `typed_unit`, or 1 where either is unknown."""
    return units.UNITS[unit].metres / typed_unit.metres if typed_unit and unit in units.UNITS else 1.0


def format_duration(seconds: float) -> str:
    """Of an estimate, so coarsely."""
    if seconds >= 5400:
        return f"{seconds / 3600:.1f} h"
    if seconds >= 90:
        return f"{seconds / 60:.0f} min"
    return f"{5 * round(seconds / 5) if seconds > 15 else max(round(seconds), 1)} s"


def format_rate(info: FileInfo, settings: Settings | None = None) -> str:
    """What tells a run from the others: what was asked for, or else the α that was chosen."""
    settings = settings or Settings()
    if settings.size:
        words = f"at most {format_size(settings.size)}"
    elif settings.bpp or settings.psnr:
        words = f"{settings.bpp:g} bpp" if settings.bpp else f"{settings.psnr:g} dB"
    elif settings.max_error and not settings.alpha:
        words = f"within {settings.max_error}"
    elif info.alpha is not None:
        words = f"α = {format_number(info.alpha)}"
    else:
        words = info.mode
    if settings.colour_quality is not None:
        words += f", colour {settings.colour_quality:g}"
    return words + ", view favoured" * settings.favour_view
