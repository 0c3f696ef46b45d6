"""A range coder whose two directions share one interface, so that a model's steps are written once."""

from typing import Any, Protocol

import constriction
import numpy as np

from viewpcgc.codec.container.fields import make_corrupt_error

_MODELS = constriction.stream.model
_BERNOULLI = _MODELS.Bernoulli(perfect=False)
_STATE_BYTES = 8


class SymbolStream(Protocol):
    """Each method takes the symbols when writing and None when reading, and returns them either way."""

    def code_uniform(self, value: int | None, limit: int) -> int:
        """One of 0 to limit − 1, all equally likely."""

    def code_symbols(self, values: np.ndarray | None, count: int, model: Any) -> np.ndarray: ...


class Stream(SymbolStream, Protocol):
    def code_bits(self, values: np.ndarray | None, probabilities: np.ndarray) -> np.ndarray: ...


def make_categorical(counts: np.ndarray) -> Any:
    return _MODELS.Categorical(counts.astype(np.float64), perfect=False)


class RangeWriter:
    def __init__(self) -> None:
        self._coder = constriction.stream.queue.RangeEncoder()

    def code_uniform(self, value: int | None, limit: int) -> int:
        assert value is not None
        self._coder.encode(value, _MODELS.Uniform(limit))
        return value

    def code_symbols(self, values: np.ndarray | None, count: int, model: Any) -> np.ndarray:
        assert values is not None
        self._coder.encode(values, model)
        return values

    def code_bits(self, values: np.ndarray | None, probabilities: np.ndarray) -> np.ndarray:
        assert values is not None
        self._coder.encode(values, _BERNOULLI, probabilities)
        return values

    def finish(self) -> bytes:
        """The fewest bytes that, followed by zeros, lie in the coder's last interval. It would write whole words."""
        if self._coder.is_empty():
            return b""
        words, (low_end, width) = self._coder.pos()
        size = 4 * words + _STATE_BYTES
        inside = int.from_bytes(self._coder.get_compressed().astype(">u4").tobytes().ljust(size, b"\0"))
        low = inside - (inside - low_end) % 256**_STATE_BYTES
        # The highest value with zeros from the first bit on in which the interval's ends differ.
        free = ((low - 1) ^ (low + width - 1)).bit_length() - 1
        value = ((low + width - 1) >> free) << free if low else 0
        return value.to_bytes(size).rstrip(b"\0") or b"\0"


class RangeReader:
    def __init__(self, data: bytes) -> None:
        if not data:
            raise make_corrupt_error("a geometry stream has 0 bytes, expected at least 1")
        self._size = len(data)
        # Past the last word, the decoder reads zeros.
        words = np.frombuffer(data + bytes(-len(data) % 4), ">u4")
        self._coder = constriction.stream.queue.RangeDecoder(words.astype(np.uint32))

    def _decode(self, *model: Any) -> Any:
        try:
            return self._coder.decode(*model)
        except AssertionError as error:
            raise make_corrupt_error(f"a geometry stream of {self._size} bytes holds an impossible symbol") from error

    def code_uniform(self, value: int | None, limit: int) -> int:
        return int(self._decode(_MODELS.Uniform(limit)))

    def code_symbols(self, values: np.ndarray | None, count: int, model: Any) -> np.ndarray:
        return self._decode(model, count)

    def code_bits(self, values: np.ndarray | None, probabilities: np.ndarray) -> np.ndarray:
        return self._decode(_BERNOULLI, probabilities)
