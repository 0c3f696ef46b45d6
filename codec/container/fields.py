"""The container's variable-length integers and numbers."""

import math
from decimal import Decimal

from viewpcgc.codec.errors import CorruptFileError

_LONGEST_VARINT = 10
_FREE_EXPONENT = 3


def pack_unsigned(value: int) -> bytes:
    """LEB128: seven bits to a byte, the lowest first."""
    data = bytearray()
    while value >= 128:
        data.append(value & 127 | 128)
        value >>= 7
    data.append(value)
    return bytes(data)


def pack_signed(value: int) -> bytes:
    return pack_unsigned(_fold_sign(value))


def pack_number(value: float) -> bytes:
    """A float as its shortest decimal: exact, and one or two bytes for the round values that people give."""
    negative, digits, power = Decimal(repr(float(value))).as_tuple()
    mantissa, exponent = int("".join(map(str, digits))) * (-1 if negative else 1), int(power)
    while mantissa and mantissa % 10 == 0:
        mantissa, exponent = mantissa // 10, exponent + 1
    if -_FREE_EXPONENT < exponent <= 0:
        return pack_unsigned(_fold_sign(mantissa) << 2 | -exponent)
    return pack_unsigned(_fold_sign(mantissa) << 2 | _FREE_EXPONENT) + pack_signed(exponent)


def pack_sized(data: bytes) -> bytes:
    return pack_unsigned(len(data)) + data


def make_corrupt_error(what: str) -> CorruptFileError:
    return CorruptFileError(f"the .vpc file is invalid: {what}")


class FieldReader:
    """Reads fields in turn, and refuses any that is cut short or out of range."""

    def __init__(self, data: bytes | memoryview) -> None:
        self._data = memoryview(data)
        self._position = 0

    @property
    def remaining(self) -> int:
        return len(self._data) - self._position

    def read_bytes(self, count: int) -> bytes:
        if count > self.remaining:
            raise make_corrupt_error(f"a field of {count:,} bytes at offset {self._position:,} runs past the end")
        self._position += count
        return bytes(self._data[self._position - count : self._position])

    def read_sized(self, name: str, min_size: int = 1) -> bytes:
        """Read the inverse of `pack_sized`."""
        return self.read_bytes(self.read_unsigned(f"the size of {name}", min_size, self.remaining))

    def check_end(self, name: str) -> None:
        if self.remaining:
            raise make_corrupt_error(f"{self.remaining:,} unexpected bytes follow {name}")

    def read_unsigned(self, name: str, low: int, high: int) -> int:
        value = self._read_varint()
        if not low <= value <= high:
            raise make_corrupt_error(f"{name} is {value:,}, outside {low:,} to {high:,}")
        return value

    def read_signed(self, name: str, limit: int) -> int:
        return _unfold_sign(self.read_unsigned(name, 0, 2 * limit))

    def read_number(self, name: str, low: float = -math.inf, high: float = math.inf) -> float:
        packed = self._read_varint()
        exponent = _unfold_sign(self._read_varint()) if packed & 3 == _FREE_EXPONENT else -(packed & 3)
        value = float(f"{_unfold_sign(packed >> 2)}e{exponent}")
        if not (math.isfinite(value) and low <= value <= high):
            raise make_corrupt_error(f"{name} is {value:g}, outside {low:g} to {high:g}")
        return value

    def _read_varint(self) -> int:
        value = 0
        for index in range(_LONGEST_VARINT):
            byte = self.read_bytes(1)[0]
            value |= (byte & 127) << 7 * index
            if byte < 128:
                return value
        raise make_corrupt_error(f"the varint that ends at offset {self._position:,} exceeds {_LONGEST_VARINT} bytes")


def _fold_sign(value: int) -> int:
    return 2 * value if value >= 0 else -2 * value - 1


def _unfold_sign(value: int) -> int:
    return ~(value >> 1) if value & 1 else value >> 1
