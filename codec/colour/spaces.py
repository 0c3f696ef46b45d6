"""Colours as the coders take them: BT.709 YCbCr in 16 bits where they are lossy, and reversible differences if not."""

import numpy as np

from viewpcgc.codec.runtime.jit import kernel

# A depth is (type, factor, largest value). LAS files mostly hold 8-bit colours, as they are or scaled up.
DEPTHS = (
    (np.uint8, 1, 255),
    (np.uint16, 1, 255),
    (np.uint16, 257, 255),
    (np.uint16, 256, 255),
    (np.uint16, 1, 1023),
    (np.uint16, 1, 4095),
    (np.uint16, 1, 16383),
    (np.uint16, 1, 65535),
)
WORKING_BITS = 16
MATRIX_BITS = 12
TO_YCBCR = np.array([[871, 2929, 296], [-469, -1579, 2048], [2048, -1860, -188]], np.int32)
TO_RGB = np.array([[4096, 0, 6450], [4096, -767, -1917], [4096, 7601, 0]], np.int32)
EXACT = 0  # In place of a step.
SAME_STEP = 16
"""Chroma's step is given in this many parts of luma's."""


def find_depth(colours: np.ndarray) -> int:
    """The first depth that holds every colour."""
    top = int(colours.max(initial=0))
    return next(
        number
        for number, (dtype, factor, largest) in enumerate(DEPTHS)
        if colours.dtype == dtype and top <= factor * largest and (factor == 1 or not (colours % factor).any())
    )


def to_levels(colours: np.ndarray, depth: int) -> np.ndarray:
    """A new int32 array of RGB, from 0 to the depth's largest value."""
    factor = DEPTHS[depth][1]
    return np.array(colours // factor if factor > 1 else colours, np.int32, order="C")


def from_levels(levels: np.ndarray, depth: int) -> np.ndarray:
    dtype, factor, largest = DEPTHS[depth]
    return np.multiply(levels.clip(0, largest, out=levels), factor, out=levels).astype(dtype)


def to_ycbcr(levels: np.ndarray, depth: int, chroma_step: int) -> np.ndarray:
    """In place. Chroma is shrunk, so that one step serves all three channels."""
    matrix = np.rint(TO_YCBCR * SAME_STEP / np.array([[SAME_STEP], [chroma_step], [chroma_step]])).astype(np.int32)
    matrix[1:, 1] -= matrix[1:].sum(axis=1)  # Grey has none.
    _mix(matrix, levels, MATRIX_BITS - _spare_bits(depth))
    return levels


def from_ycbcr(values: np.ndarray, depth: int, chroma_step: int) -> np.ndarray:
    """In place."""
    matrix = TO_RGB * np.array([SAME_STEP, chroma_step, chroma_step], np.int32) // SAME_STEP
    _mix(matrix, values, MATRIX_BITS + _spare_bits(depth))
    return values


def to_differences(levels: np.ndarray, with_mean: bool) -> np.ndarray:
    """Green, and red and blue less green. The linear coder does better with the three's mean in green's place."""
    red, green, blue = levels.T
    if with_mean:
        return np.stack([green + ((red + blue - 2 * green) >> 2), red - green, blue - green], axis=1)
    return np.stack([green, blue - green, red - green], axis=1)


def from_differences(values: np.ndarray, with_mean: bool) -> np.ndarray:
    green, to_blue, to_red = values.T
    if with_mean:
        green, to_red, to_blue = green - ((to_red + to_blue) >> 2), to_blue, to_red
    return np.stack([to_red + green, green, to_blue + green], axis=1)


def _spare_bits(depth: int) -> int:
    return WORKING_BITS - DEPTHS[depth][2].bit_length()


@kernel
def _mix(matrix: np.ndarray, values: np.ndarray, shift: int) -> None:
    """Multiplies each row by the matrix, in place."""
    for row in range(len(values)):
        a, b, c = values[row, 0], values[row, 1], values[row, 2]
        for out in range(3):
            total = matrix[out, 0] * a + matrix[out, 1] * b + matrix[out, 2] * c
            values[row, out] = (total + (1 << (shift - 1))) >> shift
