"""Which points are drawn, and in what colour."""

from dataclasses import dataclass

import numpy as np

from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.scene.legend import Legend
from viewpcgc.widgets.scene.point_filter import NO_FILTER, PointFilter
from viewpcgc.widgets.scene.pose import UP_AXES, Vector

ERROR_MODES = ("error", "colour error")
MODES = ("plain", "colour", "height", *ERROR_MODES)
PROPERTY = "property:"
"""With a property's name after it, this is a mode too."""
CLAY = np.array([206, 199, 188], np.float32)


@dataclass(frozen=True)
class RenderStyle:
    """Every mode but plain and colour has a legend. `point_scale` enlarges the points, and height is along `up`."""

    mode: str = "plain"
    legend: Legend | None = None
    point_scale: float = 1.0
    up: Vector = UP_AXES["Z"]
    point_filter: PointFilter = NO_FILTER

    def applies_to(self, layer: Layer) -> bool:
        """A layer that lacks what the mode shows is plain."""
        return self.mode == "plain" or self._values(layer) is not None

    def paint(self, layer: Layer, indices: np.ndarray, light: np.ndarray) -> np.ndarray:
        """(M, 3) uint8."""
        if (values := self._values(layer)) is None:
            base, strength = CLAY, 1.0
        elif self.legend is None:
            # Scanned colours have their own light in them already.
            base, strength = values.take(indices, axis=0), 0.45
        elif self.mode == "height":
            base, strength = self.legend.paint(values.take(indices, axis=0) @ self.up), 0.8
        else:
            base, strength = self.legend.paint(values[indices]), 0.55
        gain = 1 + strength * (light / np.float32(0.88) - 1)
        return np.minimum(base * gain[:, None], 255).astype(np.uint8)

    def paints_alike(self, one: Layer | None, other: Layer | None) -> bool:
        """An original keeps its picture when only its errors change."""
        if one is None or other is None:
            return one is other
        return one.points is other.points and self._values(one) is self._values(other)

    def _values(self, layer: Layer) -> np.ndarray | None:
        if self.mode.startswith(PROPERTY):
            return layer.properties.get(self.mode.removeprefix(PROPERTY))
        own = {"colour": layer.colours, "height": layer.points, "error": layer.errors}
        return layer.colour_errors if self.mode == "colour error" else own.get(self.mode)
