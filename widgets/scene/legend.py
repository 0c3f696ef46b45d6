"""From a point's value to its colour: a ramp for amounts, and classes for codes."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

ERROR_STOPS = ("#3b4fa8", "#2f9ec4", "#8fd18a", "#fbe45c", "#f58a35", "#cf1f32")
HEIGHT_STOPS = ("#5644b0", "#3574b5", "#25a89a", "#6fcb62", "#e5e24a", "#fff6d6")
AMOUNT_STOPS = ("#4a32a0", "#96389c", "#d9506c", "#fb9348", "#fbe89a")
NO_VALUE = "#8a8f98"


def parse_rgb(colour: str) -> np.ndarray:
    return np.array(list(bytes.fromhex(colour[1:])), np.float32)


@cache
def interpolate_ramp(stops: tuple[str, ...]) -> np.ndarray:
    """(256, 3) float32."""
    places, channels = np.linspace(0, 1, len(stops)), np.array([parse_rgb(stop) for stop in stops]).T
    return np.stack([np.interp(np.linspace(0, 1, 256), places, each) for each in channels], axis=1, dtype=np.float32)


@dataclass(frozen=True)
class Ramp:
    """Values beyond either end take that end's colour. `label_scale` converts an error to the title's unit."""

    title: str
    low: float
    high: float
    stops: tuple[str, ...] = ERROR_STOPS
    label_scale: float = 1.0

    def paint(self, values: np.ndarray) -> np.ndarray:
        levels = (values.astype(np.float64) - self.low) * (255 / ((self.high - self.low) or 1))
        colours = interpolate_ramp(self.stops).take(np.nan_to_num(levels).clip(0, 255).astype(np.intp), axis=0)
        colours[np.isnan(levels)] = parse_rgb(NO_VALUE)
        return colours

    def format_labels(self) -> tuple[str, str, str]:
        """For the start, the middle and the end, with the digits that tell them apart."""
        middle = (self.low + self.high) / 2
        if self.stops == ERROR_STOPS:
            return "0", f"{middle * self.label_scale:.4g}", f"≥ {self.high * self.label_scale:.4g}"
        decimals = max(0, 1 - int(np.floor(np.log10((self.high - self.low) or 10))))
        return f"{self.low:z,.{decimals}f}", f"{middle:z,.{decimals}f}", f"{self.high:z,.{decimals}f}"


class ClassEntry(NamedTuple):
    value: int
    name: str
    colour: str


@dataclass(frozen=True)
class ClassLegend:
    title: str
    codes: tuple[ClassEntry, ...]

    def paint(self, values: np.ndarray) -> np.ndarray:
        colours = np.tile(parse_rgb(NO_VALUE), (len(values), 1))
        for code in self.codes:
            colours[values == code.value] = parse_rgb(code.colour)
        return colours


Legend = Ramp | ClassLegend


def choose_error_scale(*errors: np.ndarray, label_scale: float = 1.0) -> float:
    """A round distance above all but the last 0.1% of the errors, so that outliers cannot flatten the map.

    It is round once multiplied by `label_scale`.
    """
    samples = [part[:: max(1, len(part) // 100_000)] for part in errors]
    top = max(float(np.quantile(part, 0.999)) for part in samples) or max(float(part.max()) for part in errors)
    if top == 0:
        return 1.0
    top *= label_scale
    decade = 10 ** np.floor(np.log10(top))
    return (
        float(decade * next(step for step in (1, 1.5, 2, 3, 4, 6, 8, 10) if step * decade >= top * 0.9999))
        / label_scale
    )
