"""Selects the points that are drawn: those inside a crop box and in no hidden class."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.scene.pose import Vector, to_vector

WORLD_AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


@dataclass(frozen=True)
class CropBox:
    """Inclusive bounds on a point's projection onto each of the orthonormal `axes`. An open side is infinite."""

    low: Vector = (-math.inf,) * 3
    high: Vector = (math.inf,) * 3
    axes: tuple[Vector, Vector, Vector] = WORLD_AXES

    def contains(self, points: np.ndarray) -> np.ndarray:
        mask = np.ones(len(points), bool)
        for axis, low, high in zip(self.axes, self.low, self.high, strict=True):
            if math.isfinite(low) or math.isfinite(high):
                projected = points @ axis
                mask &= (low <= projected) & (projected <= high)
        return mask

    def compute_corners(self, points: np.ndarray) -> tuple[Vector, ...]:
        """Return the eight corners, with open sides closed at the extent of `points`. Bit 2 of an index is axis 0."""
        projected = np.array(self.axes) @ points.T
        low = np.where(np.isfinite(self.low), self.low, projected.min(axis=1))
        high = np.where(np.isfinite(self.high), self.high, projected.max(axis=1))
        return tuple(to_vector(np.array(corner) @ self.axes) for corner in itertools.product(*zip(low, high)))


@dataclass(frozen=True)
class PointFilter:
    """`hidden_classes` holds (property name, value) pairs. A layer without that property hides nothing for it."""

    box: CropBox = CropBox()
    hidden_classes: frozenset[tuple[str, float]] = frozenset()

    def __bool__(self) -> bool:
        return self != NO_FILTER

    def toggle_class(self, name: str, value: float) -> Self:
        return replace(self, hidden_classes=self.hidden_classes ^ {(name, value)})

    def compute_mask(self, layer: Layer) -> np.ndarray:
        mask = self.box.contains(layer.points)
        for name, value in self.hidden_classes:
            if name in layer.properties:
                mask &= layer.properties[name] != value
        return mask

    def select_points(self, layer: Layer) -> tuple[np.ndarray | None, np.ndarray]:
        """Return the selected row indices, or None for an empty filter, and their points. Cached for each layer."""
        if not self:
            return None, layer.points
        if layer not in self._selections:
            rows = np.flatnonzero(self.compute_mask(layer))
            self._selections[layer] = rows, layer.points.take(rows, axis=0)
        return self._selections[layer]

    @cached_property
    def _selections(self) -> WeakKeyDictionary[Layer, tuple[np.ndarray, np.ndarray]]:
        return WeakKeyDictionary()


NO_FILTER = PointFilter()
