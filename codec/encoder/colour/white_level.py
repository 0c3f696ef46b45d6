"""The level that counts as white in 16-bit colour, which may hold 8, 10, 12 or 14 bits and a few outliers."""

import numpy as np

from viewpcgc.codec.colour.spaces import DEPTHS, EXACT, find_depth

_OUTLIER_FRACTION, _MAX_SATURATED_FRACTION, _SATURATION_GAP = 0.02, 0.5, 8
_SAMPLE_POINTS = 100_000
_WHITE_LEVELS = sorted({largest for _, _, largest in DEPTHS})


def find_white_level(colours: list[np.ndarray]) -> int:
    """Return the lowest white level that nearly all points stay within, apart from a saturated part far above it."""
    if colours[0].dtype == np.uint8:
        return _WHITE_LEVELS[0]
    period = sum(map(len, colours)) // _SAMPLE_POINTS + 1
    peaks = np.concatenate([tile[::period].max(axis=1) for tile in colours])
    peaks = peaks[peaks > 0]

    def is_white(level: int) -> bool:
        above = peaks[peaks > level]
        unsaturated_count = int(np.count_nonzero(above <= _SATURATION_GAP * level))
        return unsaturated_count <= _OUTLIER_FRACTION * len(peaks) and len(above) <= _MAX_SATURATED_FRACTION * len(
            peaks
        )

    return next(filter(is_white, _WHITE_LEVELS))


def scale_step(step: int, colours: np.ndarray, white_level: int) -> int:
    """Return the step for a tile, whose depth must hold its brightest value, that is `step` at `white_level`."""
    _, factor, largest = DEPTHS[find_depth(colours)]
    if step == EXACT or factor > 1 or largest <= white_level:
        return step
    return max(round(step * (white_level + 1) / (largest + 1)), 1)


def clip_outliers(colours: np.ndarray, white_level: int) -> np.ndarray:
    """Return the colours whose depth makes an unscaled step equal to `scale_step`'s."""
    _, factor, largest = DEPTHS[find_depth(colours)]
    return colours if factor > 1 or largest <= white_level else colours.clip(0, white_level)
