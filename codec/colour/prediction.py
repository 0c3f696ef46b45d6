"""A frame's colours as its reference frames predict them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from viewpcgc.codec.runtime.jit import float32, kernel

_HALF_WEIGHT_AT = 12.0
"""The squared distance from a reference's surface, in voxels, at which that reference has about half the weight."""


class ColourPrediction(NamedTuple):
    """One row for each point.

    colours: the prediction, in the references' integer type.
    first_colours: the first reference's own prediction if there are two references, otherwise None.
    squared_distances: float32, from the displaced point to the nearest reference point, in voxels.
    """

    colours: np.ndarray
    first_colours: np.ndarray | None
    squared_distances: np.ndarray

    def select_rows(self, rows: slice | np.ndarray) -> ColourPrediction:
        first_colours = None if self.first_colours is None else self.first_colours[rows]
        return ColourPrediction(self.colours[rows], first_colours, self.squared_distances[rows])


def blend_references(samples: Sequence[np.ndarray], dtype: np.dtype) -> ColourPrediction:
    """samples: for each of one or two references, (N, 4) float32 RGB and squared distance."""
    colours, first_colours = np.empty((2, len(samples[0]), 3), dtype)
    squared_distances = np.empty(len(colours), np.float32)
    _blend(samples[0], samples[-1], colours, first_colours, squared_distances)
    return ColourPrediction(colours, first_colours if len(samples) > 1 else None, squared_distances)


@kernel
def _blend(
    first: np.ndarray, second: np.ndarray, colours: np.ndarray, first_colours: np.ndarray, distances: np.ndarray
) -> None:
    for row in range(len(first)):
        first_error = first[row, 3] + float32(2 * _HALF_WEIGHT_AT)
        second_error = second[row, 3] + float32(2 * _HALF_WEIGHT_AT)
        fraction = first_error * first_error / (first_error * first_error + second_error * second_error)
        for channel in range(3):
            own = first[row, channel]
            colours[row, channel] = np.rint(own + (second[row, channel] - own) * fraction)
            first_colours[row, channel] = np.rint(own)
        distances[row] = first[row, 3] + (second[row, 3] - first[row, 3]) * fraction
