"""The frame-level encoder: one cloud and its decoded references to coded contents. decoder/frame.py is the inverse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.container.contents import VoxelTransform
from viewpcgc.codec.container.info import describe_contents
from viewpcgc.codec.decoder.assembly import DecodedFrame
from viewpcgc.codec.encoder.pipeline import encode_geometry
from viewpcgc.codec.encoder.plan import EncodePlan, Mode, resolve_plan
from viewpcgc.codec.encoder.preprocess.source import validate_cloud
from viewpcgc.codec.encoder.sequence.structure import LayerOffset
from viewpcgc.codec.grid.quantise import dequantise
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.codec.settings import Settings
from viewpcgc.codec.sparse.morton import to_voxels

_CELL_SIDE, _SAMPLE_POINTS, _MIN_OVERLAP = 64, 4096, 0.25
"""A reference must occupy this fraction of the frame's cells of this side, in voxels."""


@dataclass(frozen=True)
class BaseQuality:
    """What a group's frames share in place of their own defaults, so that quality does not flicker.

    A field is None until a frame has needed it, and is then that frame's default.
    """

    alpha: float | None = None
    colour_quality: float | None = None


@dataclass(frozen=True)
class QualityOffset:
    """What is added to the base colour quality, for the frame's temporal layer and by rate control."""

    layer: LayerOffset
    rate: float = 0.0


@dataclass(frozen=True)
class EncodedFrame:
    """used_references: the time offsets of the references that decoding needs. An intra frame has none."""

    decoded: DecodedFrame
    used_references: Sequence[int]
    base: BaseQuality
    notes: list[str]
    target_met: bool | None


def encode_frame(
    cloud: PointCloud, settings: Settings, base: BaseQuality, offset: QualityOffset,
    references: Mapping[int, DecodedFrame], progress: Progress,
) -> EncodedFrame:  # fmt: skip
    """Code `cloud` at `base` plus `offset`.

    references: by their frame index less this frame's. They may have another corner, step, mode or set of fields.
    """
    plan = resolve_plan(validate_cloud(cloud), settings)
    if plan.mode == Mode.ALPHA:
        base = replace(base, alpha=settings.alpha or base.alpha or plan.alpha)
        plan = replace(plan, alpha=base.alpha or plan.alpha)
    is_first_of_group = not references
    references = _select_references(plan, references)
    plan = replace(plan, references=references)
    geometry_fraction = 0.5 if plan.colour else 1.0
    writer = encode_geometry(plan, scale_progress(progress, 0, geometry_fraction))
    frame, colour_progress = None, scale_progress(progress, geometry_fraction, 1)
    if plan.colour and not plan.colour.exact and base.colour_quality is None:
        base = replace(base, colour_quality=writer.colour_quality)

    def get_quality(layer_offset: float) -> float | None:
        if plan.colour is None or plan.colour.exact:
            return None
        return round(min(max((base.colour_quality or 0.0) + offset.rate + layer_offset, 0.0), 100.0), 1)

    if references and plan.colour:
        from viewpcgc.codec.encoder.sequence.predicted_colour import encode_predicted_colour

        frame = encode_predicted_colour(writer, get_quality, offset.layer, references, colour_progress)
    if frame is None:
        # A frame that prediction does not serve gains nothing from its layer's offset.
        frame = DecodedFrame(
            *writer.encode_colour(get_quality(offset.layer.quality * is_first_of_group), colour_progress)
        )
    contents = frame.contents
    notes = writer.list_notes(describe_contents(contents, sum(tile.size for tile in contents.tiles)))
    return EncodedFrame(frame, [*references] if contents.transform else [], base, notes, writer.target_met)


def _select_references(plan: EncodePlan, references: Mapping[int, DecodedFrame]) -> dict[int, DecodedFrame]:
    """Return the references that are on a grid and lie where this frame does. There are none after a scene cut."""
    if plan.voxels is None:
        return {}

    def find_cells(points: np.ndarray) -> set[tuple[float, ...]]:
        return {*map(tuple, np.unique(points // (_CELL_SIDE * step), axis=0).tolist())}

    def sample_points(keys: np.ndarray, transform: VoxelTransform) -> np.ndarray:
        return dequantise(to_voxels(keys[:: len(keys) // _SAMPLE_POINTS + 1]), transform)

    step = plan.voxels.transform.step
    cells, selected = find_cells(sample_points(plan.voxels.keys, plan.voxels.transform)), {}
    for time_offset, frame in references.items():
        if (transform := frame.contents.transform) is not None:
            samples = [
                sample_points(part.keys, transform)
                if part.exact is None
                else part.exact[:: len(part.exact) // _SAMPLE_POINTS + 1]
                for part in frame.parts
            ]
            if len(cells & find_cells(np.concatenate(samples))) >= _MIN_OVERLAP * len(cells):
                selected[time_offset] = frame
    return selected
