"""A point's values, and the distance between two points, in words."""

import numpy as np

from viewpcgc.app.study.document import Document
from viewpcgc.app.study.formatting import format_length
from viewpcgc.app.study.render_styles import format_class
from viewpcgc.codec.units import DEGREE, Unit
from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.scene.pose import Vector

MAX_PROPERTIES = 14


KeyValuePairs = list[tuple[str, str]]


def describe_point(subject: Document, layer: Layer, index: int, unit: str, typed_unit: Unit | None) -> KeyValuePairs:
    across = unit if (subject.axis_scale == 1).all() else (subject.units.horizontal if subject.units else DEGREE).name
    place = zip(
        "xyz", layer.points[index] / subject.axis_scale, subject.axis_scale, (across, across, unit), strict=True
    )
    facts = [(axis, f"{value:.{_decimals(layer, stretch)}f} {name}".strip()) for axis, value, stretch, name in place]
    if layer.errors is not None:
        facts.append(("error", format_length(layer.errors[index], unit, typed_unit)))
    if layer.colours is not None:
        facts.append(("colour", ", ".join(map(str, layer.colours[index]))))
    # A survey has many flags that are never set.
    in_use = [(name, values[index]) for name, values in layer.properties.items() if values[index] or values[::97].any()]
    for name, value in in_use[:MAX_PROPERTIES]:
        facts.append((name, format_class(int(value)) if name == "classification" and value % 1 == 0 else str(value)))
    return facts


def describe_distance(layer: Layer, start: Vector, end: Vector, up: Vector, unit: str) -> KeyValuePairs:
    step = np.subtract(end, start)
    rise = step @ up
    level = np.linalg.norm(step - rise * np.array(up))
    lengths, decimals = {"Distance": np.linalg.norm(step), "Horizontal": level, "Vertical": rise}, _decimals(layer, 1)
    return [(name, f"{length:.{decimals or 2}f} {unit}".strip()) for name, length in lengths.items()]


def _decimals(layer: Layer, stretch: float) -> int:
    """Down to a thousandth of the unit, or to a hundredth of the spacing where that is finer."""
    if layer.is_voxelised and not (layer.points[::97] % 1).any():
        return 0
    return min(max(3, int(np.ceil(-np.log10(layer.spacing / stretch / 100)))), 12)
