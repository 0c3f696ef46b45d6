"""Entropy coding of a motion field's coefficients, most of which are zero."""

import numpy as np

from viewpcgc.codec.entropy.binary import BinaryCoder, code_flag, code_signed, create_models
from viewpcgc.codec.motion.grid import MotionGrid
from viewpcgc.codec.runtime.jit import int64, kernel

_MASS_CLASSES, _ACTIVITY_CLASSES = 6, 4
_MAX_COEFFICIENT = 1 << 16


def code_coefficients(coder: BinaryCoder, grid: MotionGrid, coefficients: list[np.ndarray] | None) -> list[np.ndarray]:
    """Write each level's (V, 3) int64 coefficients, or read them if `coefficients` is None. Return them either way."""
    coded, block_activity = [], np.zeros(len(grid.centroids), np.int64)
    flag_models, value_models = create_models(_MASS_CLASSES * _ACTIVITY_CLASSES), create_models(12)
    for index, level in enumerate(grid.levels):
        values = np.zeros((len(level.vertices), 3), np.int64) if coefficients is None else coefficients[index]
        # Whole numbers, so that the sums are exact in any order.
        weights = np.floor(256 * level.weights * level.weights) * grid.block_sizes[:, None]
        masses = np.bincount(level.corners.ravel(), weights.ravel(), len(values))
        classes = (np.frexp(masses / 4**level.bits)[1] - 3).clip(0, _MASS_CLASSES - 1)
        inherited = np.bincount(level.corners.ravel(), (weights * block_activity[:, None]).ravel(), len(values))
        activity = np.searchsorted([0.5, 1.5, 3], inherited / (masses + 1))
        for models in (flag_models, value_models):
            models[:] = models & ~255 | np.minimum(models & 255, 6)
        _code_level(*coder, flag_models, value_models, classes * _ACTIVITY_CLASSES + activity, values)
        block_activity = values.any(axis=1)[level.corners].sum(axis=1)
        coded.append(values)
    return coded


@kernel
def _code_level(
    state: np.ndarray, stream: np.ndarray, flag_models: np.ndarray, value_models: np.ndarray, contexts: np.ndarray,
    values: np.ndarray,
) -> None:  # fmt: skip
    history = int64(0)
    for vertex in range(len(values)):
        is_coded = (values[vertex, 0] | values[vertex, 1] | values[vertex, 2]) != 0
        is_coded = code_flag(state, stream, flag_models[contexts[vertex]], int64(min((history + 20) >> 6, 2)), is_coded)
        history += 32 * is_coded - (history + 7 >> 3)
        total = int64(0)
        for axis in range(3 * is_coded):
            value = code_signed(
                state, stream, value_models[4 * axis + min((total + 1) // 2, 3)], int64(0), values[vertex, axis]
            )
            values[vertex, axis] = min(max(value, -_MAX_COEFFICIENT), _MAX_COEFFICIENT)
            total += abs(value)
