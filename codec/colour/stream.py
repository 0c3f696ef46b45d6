"""A tile's colour stream: its header, and the coder that follows it."""

import struct
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from viewpcgc.codec.colour import spaces
from viewpcgc.codec.colour.spaces import DEPTHS, EXACT, SAME_STEP, WORKING_BITS
from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.entropy import binary
from viewpcgc.codec.runtime.progress import Progress, ignore_progress

if TYPE_CHECKING:
    from viewpcgc.codec.colour.learned.frames import LevelNeighbourhood
    from viewpcgc.codec.colour.learned.levels import ColourModel, Observer
    from viewpcgc.codec.colour.prediction import ColourPrediction

CHROMA_STEP = 20
"""Of SAME_STEP. On crops that training had not seen, this was best for (6 Y + U + V) / 8."""
_FIELDS = struct.Struct("<BH")
_LEARNED, _GREY = 8, 16
_BYTES_PER_POINT = 64  # Room in the encoder's buffer. 16-bit noise takes 7.


def compute_colour_step(quality: float | None) -> int:
    """The quantiser's, in 16-bit levels. A quality runs from 0 to 100, and 15 more halves the step. None is exact."""
    return EXACT if quality is None else round(2 ** (WORKING_BITS - 1 - quality / 15))


def is_learned(depth: int, step: int) -> bool:
    """Return whether the networks code such colour. Their int8 is too coarse for deep colour's last bits."""
    return step != EXACT or DEPTHS[depth][2] <= 255


@dataclass(frozen=True)
class ColourHeader:
    depth: int
    step: int
    learned: bool = False
    grey: bool = False
    chroma_step: int = SAME_STEP

    @property
    def has_chroma_step(self) -> bool:
        return self.learned and self.step != EXACT and not self.grey

    def pack(self) -> bytes:
        fields = _FIELDS.pack(self.depth | _LEARNED * self.learned | _GREY * self.grey, self.step)
        return fields + bytes([self.chroma_step] * self.has_chroma_step)

    @staticmethod
    def unpack(data: bytes) -> tuple[ColourHeader, bytes]:
        """It, and the rest."""
        if len(data) < _FIELDS.size or data[0] - data[0] % len(DEPTHS) not in (0, _LEARNED, _LEARNED | _GREY):
            raise make_corrupt_error(f"a colour stream begins with the invalid header 0x{data[: _FIELDS.size].hex()}")
        kind, step = _FIELDS.unpack_from(data)
        fields, rest = (kind % len(DEPTHS), step, bool(kind & _LEARNED), bool(kind & _GREY)), data[_FIELDS.size :]
        if ColourHeader(*fields).has_chroma_step:
            return ColourHeader(*fields, int.from_bytes(rest[:1])), rest[1:]
        return ColourHeader(*fields), rest

    def to_values(self, colours: np.ndarray) -> np.ndarray:
        levels = spaces.to_levels(colours, self.depth)
        if self.step == EXACT:
            return spaces.to_differences(levels, with_mean=not self.learned)
        return spaces.to_ycbcr(levels, self.depth, self.chroma_step)

    def to_colours(self, values: np.ndarray) -> np.ndarray:
        if self.step == EXACT:
            return spaces.from_levels(spaces.from_differences(values, with_mean=not self.learned), self.depth)
        return spaces.from_levels(spaces.from_ycbcr(values, self.depth, self.chroma_step), self.depth)


class ColourCoder:
    """For the points with these sorted Morton keys, repeats allowed. Without a model there is only the linear coder.

    importance: how much each point's error counts in lossy colour, as `TreeCoder.code` takes it.
    prediction: the points' colours as other frames predict them. `model` must then be an inter network.
    """

    def __init__(
        self, keys: np.ndarray, model: ColourModel | None, importance: np.ndarray | None = None,
        prediction: ColourPrediction | None = None,
    ) -> None:  # fmt: skip
        self.keys, self.model, self.importance = np.ascontiguousarray(keys, np.int64), model, importance
        self.prediction = prediction

    @cached_property
    def _tree(self) -> list[LevelNeighbourhood]:
        from viewpcgc.codec.colour.learned.frames import build_neighbourhoods

        return build_neighbourhoods(self.keys)

    def encode(
        self, colours: np.ndarray, step: int, progress: Progress = ignore_progress, observer: Observer | None = None
    ) -> tuple[bytes, np.ndarray]:
        """The stream of (N, 3) uint8 or uint16 colours, and the colours that it decodes to."""
        depth = spaces.find_depth(colours)
        if self.model is None or not is_learned(depth, step):
            from viewpcgc.codec.colour.linear.raht import encode_values

            header = ColourHeader(depth, step)
            stream, values = encode_values(self.keys, header.to_values(colours), step)
        else:
            grey = all((part[:, 1:] == part[:, :1]).all() for part in (colours[:64], colours))
            header = ColourHeader(depth, step, True, grey, SAME_STEP if grey else CHROMA_STEP)
            coder = binary.start_encoding(_BYTES_PER_POINT * len(colours) + 4096)
            values = self._run(coder, header, header.to_values(colours), progress, observer)
            stream = binary.finish_encoding(coder)
        return header.pack() + stream, header.to_colours(values)

    def decode(self, data: bytes, progress: Progress = ignore_progress) -> np.ndarray:
        """The colours, in the type that they had."""
        header, stream = ColourHeader.unpack(data)
        if not header.learned:
            from viewpcgc.codec.colour.linear.raht import decode_values

            return header.to_colours(decode_values(self.keys, stream, header.step))
        coder = binary.start_decoding(stream)
        values = self._run(coder, header, None, progress)
        binary.finish_decoding(coder)
        return header.to_colours(values)

    def _run(
        self, coder: binary.BinaryCoder, header: ColourHeader, values: np.ndarray | None, progress: Progress,
        observer: Observer | None = None,
    ) -> np.ndarray:  # fmt: skip
        from viewpcgc.codec.colour.learned.levels import TreeCoder

        if self.model is None:
            raise make_corrupt_error(f"a colour stream has {header}, and the file names no colour model")
        walk = TreeCoder(coder, self.model, header.step, 1 if header.grey else 3, observer)
        importance = None if header.step == EXACT else self.importance
        if self.prediction is None:
            return walk.code(self._tree, values, importance, progress)
        predicted, reference_means = _convert_prediction(self.prediction, header)
        residual = None if values is None else values - predicted
        return walk.code(self._tree, residual, importance, progress, reference_means) + predicted


def _convert_prediction(prediction: ColourPrediction, header: ColourHeader) -> tuple[np.ndarray, np.ndarray]:
    """Return the prediction in the header's colour space, and the inter network's description of it."""
    from viewpcgc.codec.colour.learned.reference import describe_points
    from viewpcgc.codec.colour.learned.stage import FINENESS

    predicted = header.to_values(prediction.colours)
    first = predicted if prediction.first_colours is None else header.to_values(prediction.first_colours)
    if header.grey:
        predicted[:, 1:] = first[:, 1:] = 0
    fineness = 1 if header.step == EXACT else FINENESS
    return predicted, describe_points(predicted, first, prediction.squared_distances, fineness)
