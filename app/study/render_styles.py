"""The ways to colour a cloud, each with its legend."""

from collections.abc import Sequence

import numpy as np

from viewpcgc.app.study.document import Document
from viewpcgc.app.study.formatting import compute_unit_scale
from viewpcgc.app.study.runs import RunResult
from viewpcgc.codec.units import UNITS
from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.scene.legend import AMOUNT_STOPS, HEIGHT_STOPS, ClassEntry, ClassLegend, Legend, Ramp
from viewpcgc.widgets.scene.pose import Vector
from viewpcgc.widgets.scene.style import PROPERTY, RenderStyle

SAMPLE_POINTS = 50_000
MAX_CODES, MAX_CLASSES = 8, 20
CODE_COLOURS = ("#4e9be6", "#f2913d", "#5bc06a", "#e5595f", "#a783e8", "#e8d44d", "#3fc7c0", "#ea7fc0", "#b08968")
LAS_CLASSES = {
    0: ("Never classified", "#9aa3b2"),
    1: ("Unclassified", "#c3c9d4"),
    2: ("Ground", "#b5793a"),
    3: ("Low vegetation", "#b4e06a"),
    4: ("Medium vegetation", "#5fc04f"),
    5: ("High vegetation", "#23894a"),
    6: ("Building", "#e5595f"),
    7: ("Low noise", "#d946a8"),
    9: ("Water", "#3b82f6"),
    10: ("Rail", "#8d5a97"),
    11: ("Road", "#5d6675"),
    13: ("Guard wire", "#f5e98a"),
    14: ("Conductor", "#f2cf2e"),
    15: ("Transmission tower", "#f2913d"),
    16: ("Wire connector", "#3fc7c0"),
    17: ("Bridge deck", "#7f8cf0"),
    18: ("High noise", "#ff9ad5"),
}


def format_mode(mode: str) -> str:
    return mode.removeprefix(PROPERTY) if mode.startswith(PROPERTY) else mode.capitalize()


def list_modes(subject: Document, outcomes: Sequence[RunResult]) -> list[str]:
    possible = {
        "plain": True,
        "colour": any(layer.colours is not None for layer in (subject.layer, *(each.layer for each in outcomes))),
        "error": bool(outcomes),
        "colour error": any(outcome.has_colour for outcome in outcomes),
        "height": True,
    }
    return [mode for mode in possible if possible[mode]] + [PROPERTY + name for name in subject.layer.properties]


def choose_initial_mode(subject: Document) -> str:
    """Colour, or else height. A voxelised figure shows its shape best plain."""
    if subject.layer.colours is not None:
        return "colour"
    return "plain" if subject.layer.is_voxelised and not subject.units else "height"


def build_render_style(
    mode: str, subject: Document, outcomes: Sequence[RunResult], up: Vector, unit: str
) -> RenderStyle:
    """All `outcomes` share one scale of errors. A mode that these clouds cannot show is plain."""
    if mode not in list_modes(subject, outcomes):
        return RenderStyle()
    legend: Legend | None = None
    if mode == "error":
        legend = build_error_ramp(outcomes, unit)
    elif mode == "colour error":
        legend = Ramp("Colour error, of 255", 0, max(outcome.colour_error_top for outcome in outcomes))
    elif mode == "height":
        heights = _sample(subject.layer.outline) @ up
        legend = Ramp(f"Height, {unit}" if unit else "Height", *_span(heights, 0.002), HEIGHT_STOPS)
    elif mode.startswith(PROPERTY):
        legend = _property_legend(mode.removeprefix(PROPERTY), subject.layer)
    return RenderStyle(mode, legend, up=up)


def build_error_ramp(outcomes: Sequence[RunResult], unit: str) -> Ramp:
    """An exact run has no errors to set the scale by."""
    top = max((outcome.error_top for outcome in outcomes if outcome.run.quality.max_error), default=1.0)
    typed_units = (outcome.run.settings.typed_unit for outcome in outcomes[::-1] if outcome.run.settings)
    if (typed_unit := next(filter(None, typed_units), None)) and unit in UNITS:
        return Ramp(f"Error, {typed_unit.name}", 0, top, label_scale=compute_unit_scale(unit, typed_unit))
    return Ramp(f"Error, {unit}" if unit else "Error, in the file's units", 0, top)


def format_class(value: int) -> str:
    return f"{value} {LAS_CLASSES[value][0]}" if value in LAS_CLASSES else str(value)


def _property_legend(name: str, layer: Layer) -> Legend:
    values = layer.properties[name]
    sample = _sample(values)
    is_class = any(word in name.lower() for word in ("class", "label"))
    most = MAX_CLASSES if is_class else MAX_CODES
    # A rare class must be in the legend too, so all the points are searched once a sample has shown few codes.
    whole = len(np.unique(sample)) <= most and (values.dtype.kind != "f" or (sample == np.rint(sample)).all())
    if not whole or len(codes := np.unique(values)) > most or not np.isfinite(codes).all():
        return Ramp(name, *_span(sample.astype(np.float64), 0.02), AMOUNT_STOPS)
    named = LAS_CLASSES if name.lower().endswith("classification") else {}
    return ClassLegend(
        name,
        tuple(
            ClassEntry(code, format_class(code), named[code][1])
            if code in named
            else ClassEntry(code, f"{code:g}", CODE_COLOURS[index % len(CODE_COLOURS)])
            for index, code in enumerate(int(code) if code == int(code) else code for code in codes.tolist())
        ),
    )


def _sample(values: np.ndarray) -> np.ndarray:
    return values[:: max(1, len(values) // SAMPLE_POINTS)]


def _span(values: np.ndarray, tail: float) -> tuple[float, float]:
    """Without the outermost values, which would take most of the ramp."""
    if not len(finite := values[np.isfinite(values)]):
        return 0.0, 1.0
    low, high = np.quantile(finite, (tail, 1 - tail))
    return (float(low), float(high)) if low < high else (float(finite.min()), float(finite.max()))
