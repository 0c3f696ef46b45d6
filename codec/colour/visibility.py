"""How much each point's colour counts where a view is favoured. Both sides work it out from the decoded points."""

import numpy as np

from viewpcgc.codec.container.contents import FULL_IMPORTANCE, FavouredView
from viewpcgc.codec.runtime.jit import kernel, subkernel

SIDE = 2048
"""The z-buffer's, in pixels. It wraps around, so a far outlier can at worst hide a pixel."""
_FAR = 2.0**40
# In pixels from the nearest point in view: where importance starts to fall, and where it reaches the hidden side's.
_NEAR, _RAMP = 1.5, 10.5
_LEVELS = 32
_DIRECTIONS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
_STEPS = np.concatenate([[(0, 0)], *(reach * _DIRECTIONS for reach in (1, 3, 6, 9))])


def compute_image_axes(direction: tuple[int, int, int]) -> np.ndarray:
    """(3, 3): the image's two axes and the depth's, as unit rows."""
    across = np.cross(direction, np.eye(3, dtype=np.int64)[np.argmin(np.abs(direction))])
    axes = np.stack([across, np.cross(direction, across), direction])
    return axes / np.sqrt((axes * axes).sum(axis=1, keepdims=True))


def compute_importance(points: np.ndarray, view: FavouredView) -> np.ndarray:
    """(N,) whole numbers, from the view's `hidden` to FULL_IMPORTANCE. They fall gradually, so that no seam shows."""
    # The step grows evenly along the ramp, and importance is its inverse square.
    steps = 1 + (np.sqrt(FULL_IMPORTANCE / view.hidden) - 1) * np.arange(_LEVELS + 1) / _LEVELS
    ramp = np.rint(FULL_IMPORTANCE / (steps * steps)).astype(np.int16)
    importance, depths = np.empty(len(points), np.int16), np.full((SIDE, SIDE), np.inf, np.float32)
    _weigh(
        points,
        points[len(points) // 2].copy(),
        compute_image_axes(view.direction) / view.pixel,
        depths,
        ramp,
        importance,
    )
    return importance


@subkernel
def _along(points: np.ndarray, row: int, origin: np.ndarray, axis: np.ndarray) -> float:
    place = 0.0
    for column in range(3):
        place += (points[row, column] - origin[column]) * axis[column]
    return place if abs(place) < _FAR else _FAR


@kernel
def _weigh(
    points: np.ndarray, origin: np.ndarray, axes: np.ndarray, depths: np.ndarray, ramp: np.ndarray,
    importance: np.ndarray,
) -> None:  # fmt: skip
    for drawing in (True, False):
        for row in range(len(points)):
            line = np.int64(np.floor(_along(points, row, origin, axes[0]) + 0.25))
            column = np.int64(np.floor(_along(points, row, origin, axes[1]) + 0.25))
            depth = np.float32(_along(points, row, origin, axes[2]))
            if drawing:
                depths[line & (SIDE - 1), column & (SIDE - 1)] = min(
                    depths[line & (SIDE - 1), column & (SIDE - 1)], depth
                )
                continue
            nearest = (_NEAR + _RAMP) ** 2
            for step in range(len(_STEPS)):
                down, right = _STEPS[step, 0], _STEPS[step, 1]
                behind = depth - depths[(line + down) & (SIDE - 1), (column + right) & (SIDE - 1)]
                nearest = min(nearest, behind * behind + (down * down + right * right))
                if nearest <= _NEAR**2:
                    break
            importance[row] = ramp[int(max(np.sqrt(nearest) - _NEAR, 0) * (_LEVELS / _RAMP))]
