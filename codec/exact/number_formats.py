"""Exact, order-keeping integer codes for one axis's values, as dense as their origin allows.

Coordinates were once a LAS file's integers, printed decimals or float32, and a float64 holds each of those
with a long tail of bits that only look like noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

MAX_DIGITS = 22  # The last power of ten that a float64 holds exactly.
MAX_SIGNIFICANT = 15
_POWERS = np.array([float(10**power) for power in range(MAX_DIGITS + 1)])
_TRIAL_VALUES = 64


class NumberKind(IntEnum):
    FLOAT64 = 0
    FLOAT32 = 1
    DECIMALS = 2
    SIGNIFICANT = 3
    SCALED = 4


@dataclass(frozen=True)
class NumberFormat:
    """digits: decimals, or significant digits. single: the decimal was then rounded to float32."""

    kind: NumberKind
    digits: int = 0
    single: bool = False
    scale: float = 1.0
    offset: float = 0.0

    @np.errstate(all="ignore")
    def to_values(self, codes: np.ndarray) -> np.ndarray:
        if self.kind == NumberKind.SCALED:
            return codes * self.scale + self.offset
        negative = codes < 0
        magnitudes = self._magnitudes(np.where(negative, ~codes, codes))
        if self.single:
            magnitudes = magnitudes.astype(np.float32).astype(np.float64)
        return np.where(negative, -magnitudes, magnitudes)

    @np.errstate(all="ignore")
    def to_codes(self, values: np.ndarray) -> np.ndarray:
        """Right only for values that the format `can_represent`."""
        if self.kind == NumberKind.SCALED:
            return np.rint((values - self.offset) / self.scale).astype(np.int64)
        codes = self._magnitude_codes(np.abs(values))
        return np.where(np.signbit(values), ~codes, codes)

    def can_represent(self, values: np.ndarray) -> bool:
        """Whether these rising values get rising codes, and come back bit for bit."""
        codes = self.to_codes(values)
        same = np.array_equal(self.to_values(codes).view(np.int64), values.view(np.int64))
        return same and bool((codes[1:] > codes[:-1]).all())

    def _magnitudes(self, codes: np.ndarray) -> np.ndarray:
        if self.kind == NumberKind.FLOAT64:
            return codes.view(np.float64)
        if self.kind == NumberKind.FLOAT32:
            return codes.astype(np.int32).view(np.float32).astype(np.float64)
        if self.kind == NumberKind.DECIMALS:
            return codes / _POWERS[self.digits]
        # Decade 0 counts from zero in steps of 1e-22, and each later one has steps ten times as long.
        smallest = 10 ** (self.digits - 1)
        decades = ((codes - smallest) // (9 * smallest)).clip(0, MAX_DIGITS)
        return (codes - decades * 9 * smallest) / _POWERS[MAX_DIGITS - decades]

    def _magnitude_codes(self, magnitudes: np.ndarray) -> np.ndarray:
        if self.kind == NumberKind.FLOAT64:
            return magnitudes.view(np.int64)
        if self.kind == NumberKind.FLOAT32:
            return magnitudes.astype(np.float32).view(np.int32).astype(np.int64)
        if self.kind == NumberKind.DECIMALS:
            return np.rint(magnitudes * _POWERS[self.digits]).astype(np.int64)
        smallest = 10 ** (self.digits - 1)
        decades = np.searchsorted(smallest / _POWERS[MAX_DIGITS - 1 :: -1], magnitudes, side="right")
        return np.rint(magnitudes * _POWERS[MAX_DIGITS - decades]).astype(np.int64) + decades * 9 * smallest


BITS = NumberFormat(NumberKind.FLOAT64)


def compute_gaps(codes: np.ndarray) -> tuple[np.ndarray, int]:
    """The gaps between rising codes in units of their common divisor, as uint64, and that divisor."""
    gaps = np.diff(codes).view(np.uint64)
    divisor = int(np.gcd.reduce(gaps[:_TRIAL_VALUES])) or 1
    if divisor > 1:
        divisor = int(np.gcd.reduce(gaps))
    return gaps // np.uint64(divisor), divisor


def find_densest_format(values: np.ndarray, guess: NumberFormat | None = None) -> NumberFormat:
    """For rising, distinct values. `guess` is the scale and offset of the LAS file that they came from."""
    trial = np.ascontiguousarray(values[:: len(values) // _TRIAL_VALUES + 1])
    candidates = []
    for family in _families(values, guess):
        found = next((each for each in family if each.can_represent(trial) and each.can_represent(values)), None)
        if found:
            candidates.append((float(np.log2(compute_gaps(found.to_codes(values))[0].astype(float)).sum()), found))
            if candidates[-1][0] < len(values) / 2:
                break
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _families(values: np.ndarray, guess: NumberFormat | None) -> Iterator[list[NumberFormat]]:
    """Groups of formats, each from sparse codes to dense, of which the first that fits is the best."""
    single = NumberFormat(NumberKind.FLOAT32).can_represent(values)
    yield [NumberFormat(NumberKind.DECIMALS, digits, single) for digits in range(MAX_SIGNIFICANT + 1)]
    yield [guess] if guess else []
    # An array taken from a LAS file comes without its header, but the usual scales and offsets are few.
    starts = (0.0, float(np.floor(values[0])), float(values[0]))
    yield [NumberFormat(NumberKind.SCALED, scale=1 / 10**power, offset=start) for power in range(8) for start in starts]
    yield [NumberFormat(NumberKind.SIGNIFICANT, digits, single) for digits in range(4, MAX_SIGNIFICANT + 1)]
    yield [NumberFormat(NumberKind.FLOAT32) if single else BITS]
