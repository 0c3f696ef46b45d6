"""An adaptive binary range coder for use inside numba kernels.

constriction codes whole arrays under given models, but here each symbol's model depends on the symbol
just before it. Every function both encodes and decodes: it returns the value, given or read.
"""

from typing import NamedTuple

import numpy as np

from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.runtime.jit import kernel, subkernel

LOW, HIGH, WINDOW, POSITION, DECODING = range(5)
WORD = 0xFFFFFFFF
UNARY = 14
MAX_EXPONENT = 36
# Plain ints would be literals to numba, which compiles a function once for each.
ZERO, SIGN, TOP_BIT, FIRST_UNARY = np.arange(4)
HALF = np.int64(32768)
SLOTS = 3 + UNARY
INITIAL_MODEL = 1 << 29  # A model holds a 22-bit probability above an 8-bit count.
RATES = (65536 / (np.arange(256) + 1.6)).astype(np.int64)


class BinaryCoder(NamedTuple):
    state: np.ndarray
    stream: np.ndarray


def start_encoding(capacity: int) -> BinaryCoder:
    return BinaryCoder(np.array([0, WORD, 0, 0, 0], np.int64), np.empty(capacity, np.uint8))


def finish_encoding(coder: BinaryCoder) -> bytes:
    if coder.state[POSITION] > len(coder.stream):
        raise OverflowError(f"the range coder wrote {coder.state[POSITION]} bytes to a buffer of {len(coder.stream)}")
    return coder.stream[: coder.state[POSITION]].tobytes() + int(coder.state[LOW]).to_bytes(4, "big")


def start_decoding(data: bytes) -> BinaryCoder:
    state = np.array([0, WORD, int.from_bytes(data[:4], "big"), 4, 1], np.int64)
    return BinaryCoder(state, np.frombuffer(data, np.uint8).copy())


def finish_decoding(*coders: BinaryCoder) -> None:
    """Together, the coders must have read all of their data."""
    read = sum(state[POSITION] for state, _ in coders)
    if read != (size := len(coders[0].stream)):
        raise make_corrupt_error(f"the range decoder read {read} bytes of a stream of {size}")
    if any(state[WINDOW] != state[LOW] for state, _ in coders):
        raise make_corrupt_error(f"a range-coded stream of {size} bytes does not end in the decoder's final state")


def finish_decoding_prefix(coder: BinaryCoder) -> bytes:
    """Finishes decoding a stream that other bytes follow, and returns them."""
    finish_decoding(coder._replace(stream=coder.stream[: coder.state[POSITION]]))
    return coder.stream[coder.state[POSITION] :].tobytes()


def create_models(contexts: int) -> np.ndarray:
    return np.full((contexts, SLOTS), INITIAL_MODEL, np.int32)


@kernel
def code_bit(state: np.ndarray, stream: np.ndarray, chance: int, bit: bool) -> bool:
    """`chance` is that of a one, out of 65536."""
    low, high = state[LOW], state[HIGH]
    middle = low + (((high - low) * chance) >> 16)
    if state[DECODING]:
        bit = state[WINDOW] <= middle
    low, high = (low, middle) if bit else (middle + 1, high)
    while ((low ^ high) >> 24) == 0:
        position = state[POSITION]
        if position < len(stream):
            if state[DECODING]:
                state[WINDOW] = ((state[WINDOW] << 8) & WORD) | stream[position]
            else:
                stream[position] = low >> 24
        state[POSITION] = position + 1
        low, high = (low << 8) & WORD, ((high << 8) & WORD) | 255
    state[LOW], state[HIGH] = low, high
    return bit


@subkernel
def code_flag(state: np.ndarray, stream: np.ndarray, model: np.ndarray, slot: int, bit: bool) -> bool:
    chance, count = model[slot] >> 8, model[slot] & 255
    bit = code_bit(state, stream, max(chance >> 6, 2), bit)
    chance += ((((1 << 22) - 128) * bit - chance) * RATES[count]) >> 16
    model[slot] = (chance << 8) | min(count + 1, 255)
    return bit


@subkernel
def code_magnitude(state: np.ndarray, stream: np.ndarray, model: np.ndarray, shift: int, value: int) -> int:
    """A value >= 0: all but its low `shift` bits in adaptive unary, with an Exp-Golomb escape."""
    top = 0
    while top < UNARY and code_flag(state, stream, model, FIRST_UNARY + top, (value >> shift) > top):
        top += 1
    plain = shift
    if top == UNARY:
        while plain < MAX_EXPONENT and code_bit(state, stream, HALF, value >= (top << shift) + (1 << plain)):
            top += 1 << (plain - shift)
            plain += 1
    result = top << shift
    rest = value - result
    for place in range(plain - 1, -1, -1):
        bit = ((rest >> place) & 1) == 1
        if place == shift - 1:
            result += code_flag(state, stream, model, TOP_BIT, bit) << place
        else:
            result += code_bit(state, stream, HALF, bit) << place
    return result


@kernel
def code_signed(state: np.ndarray, stream: np.ndarray, model: np.ndarray, shift: int, value: int) -> int:
    if not code_flag(state, stream, model, ZERO, value != 0):
        return 0
    negative = code_flag(state, stream, model, SIGN, value < 0)
    magnitude = code_magnitude(state, stream, model, shift, abs(value) - 1) + 1
    return -magnitude if negative else magnitude
