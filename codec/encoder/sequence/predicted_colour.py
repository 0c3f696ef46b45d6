"""A frame's colour with inter prediction, wherever that is better than intra coding."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from viewpcgc.codec.colour.learned.stage import FINENESS
from viewpcgc.codec.colour.learned.trellis import RATE_WEIGHT
from viewpcgc.codec.colour.spaces import DEPTHS, find_depth, to_levels, to_ycbcr
from viewpcgc.codec.colour.stream import CHROMA_STEP, compute_colour_step, is_learned
from viewpcgc.codec.decoder.assembly import DecodedFrame
from viewpcgc.codec.decoder.inter import FramePrediction, FramePredictor, get_colour_types, select_coloured
from viewpcgc.codec.encoder.colour.coder import ColourEncoder
from viewpcgc.codec.encoder.motion.estimator import RateDistortionEstimator
from viewpcgc.codec.encoder.sequence.structure import LayerOffset
from viewpcgc.codec.encoder.writer import FileWriter
from viewpcgc.codec.entropy import binary
from viewpcgc.codec.runtime.progress import Progress, scale_progress

_CERTAIN_GAIN_BELOW, _CERTAIN_LOSS_ABOVE = 0.9, 1.5
"""Estimated sizes of motion and residual, as ratios to intra coding. Between the two, both are coded and compared."""
_MOTION_BYTES_PER_VERTEX = 32
_MOTION_PROGRESS = 0.4


@dataclass(frozen=True)
class _Motion:
    """size_ratio: the estimated size of the motion and the residual, over that of intra colour."""

    stream: bytes
    prediction: FramePrediction
    size_ratio: float


def encode_predicted_colour(
    writer: FileWriter, get_quality: Callable[[float], float | None], layer: LayerOffset,
    references: Mapping[int, DecodedFrame], progress: Progress,
) -> DecodedFrame | None:  # fmt: skip
    """Return the frame with predicted colour, or None if intra is better.

    get_quality: from an offset to the colour quality, which is None for exact colour.
    references: by time offset, which is their frame index less this frame's.
    """
    encoder, quality = writer.colour_encoder, get_quality(min(layer.quality, 0))
    step = compute_colour_step(quality)
    if encoder is None or writer.contents.transform is None:
        return None
    references = select_coloured(references)
    has_same_type = get_colour_types(references) == {encoder.colours[0].dtype.name}
    if not has_same_type or not all(is_learned(find_depth(tile), step) for tile in encoder.colours):
        return None
    motion = _estimate_motion(writer, encoder, quality, references)
    progress(_MOTION_PROGRESS)
    if motion.size_ratio > _CERTAIN_LOSS_ABOVE:
        return None
    quality = get_quality(float(np.interp(motion.size_ratio, layer.size_ratios, (layer.quality, 0))))
    step = compute_colour_step(quality)
    contents, parts = writer.encode_colour(
        quality, scale_progress(progress, _MOTION_PROGRESS, 1), motion.prediction.tiles
    )
    tiles = (replace(contents.tiles[0], motion=motion.stream), *contents.tiles[1:])
    frame = DecodedFrame(replace(contents, tiles=tiles), parts, motion.prediction.fields)
    if motion.size_ratio > _CERTAIN_GAIN_BELOW:
        intra_frame = DecodedFrame(*writer.encode_colour(quality))
        if _measure_cost(intra_frame, encoder, step) <= _measure_cost(frame, encoder, step):
            return None
    return frame


def _estimate_motion(
    writer: FileWriter, encoder: ColourEncoder, quality: float | None, references: Mapping[int, DecodedFrame]
) -> _Motion:
    assert writer.contents.transform is not None
    predictor = FramePredictor(writer.contents.transform, writer.parts)
    colours = predictor.sort_rows(np.concatenate(encoder.colours))
    _, factor, largest = DEPTHS[find_depth(colours)]
    step = compute_colour_step(quality)
    estimator = RateDistortionEstimator(predictor.grid, colours, factor * largest, step)
    vertex_count = sum(len(level.vertices) for level in predictor.grid.levels)
    coder = binary.start_encoding(_MOTION_BYTES_PER_VERTEX * len(references) * vertex_count)
    prediction = predictor.code(coder, references, estimator)
    stream = binary.finish_encoding(coder)
    residual_size = encoder.estimate_size(quality, [tile.colours for tile in prediction.tiles])
    return _Motion(stream, prediction, (len(stream) + residual_size) / encoder.estimate_size(quality))


def _measure_cost(frame: DecodedFrame, encoder: ColourEncoder, step: int) -> float:
    """Return the frame's colour bits, plus its squared error at the quantiser's own exchange rate."""
    bits, squared_error = 8.0 * sum(len(tile.colour) + len(tile.motion) for tile in frame.contents.tiles), 0.0
    for part, target in zip(frame.parts, encoder.colours, strict=True) if step else ():
        depth = find_depth(target)
        errors = to_ycbcr(to_levels(np.asarray(part.colours), depth) - to_levels(target, depth), depth, CHROMA_STEP)
        squared_error += float(np.square(errors, dtype=np.float32).sum(dtype=np.float64))
    return bits + squared_error / (RATE_WEIGHT * (step or FINENESS) ** 2)
