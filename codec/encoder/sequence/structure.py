"""The prediction structure of a group of frames, and the quality of each temporal layer."""

from typing import NamedTuple


class CodingStep(NamedTuple):
    """index and references count from the group's first frame. layer: an index of LAYER_OFFSETS."""

    index: int  # type: ignore[assignment]
    references: tuple[int, ...]
    layer: int


class LayerOffset(NamedTuple):
    """What a layer adds to the colour quality.

    size_ratios: of predicted colour to intra colour. The offset is whole up to the first, and zero from the second.
    """

    quality: float
    size_ratios: tuple[float, float] = (0.0, 1.0)


_INTRA_LAYER, _FIRST_P_LAYER, _P_LAYER, _B_LAYER = range(4)
LAYER_OFFSETS = (LayerOffset(6), LayerOffset(12, (0.2, 0.35)), LayerOffset(0), LayerOffset(-7, (0.4, 0.9)))
"""A frame is worth more bits if others inherit its quality. In a still scene, the whole group does."""
_MIN_INHERITING_FRAMES = 8


def build_coding_order(frame_count: int) -> list[CodingStep]:
    """Return every second frame as a P frame from the previous such frame, each followed by the B frame before it.

    Longer hierarchies cost more bits on moving people, whose cloth and lighting change within four frames.
    """
    steps = [CodingStep(0, (), _INTRA_LAYER)]
    for index in range(2, frame_count, 2):
        layer = _FIRST_P_LAYER if index == 2 and frame_count >= _MIN_INHERITING_FRAMES else _P_LAYER
        steps += CodingStep(index, (index - 2,), layer), CodingStep(index - 1, (index - 2, index), _B_LAYER)
    if frame_count % 2 == 0:
        steps.append(CodingStep(frame_count - 1, (frame_count - 2,), _B_LAYER))
    return steps
