"""The group coder: frames in coding order, each with its decoded references. A pool runs one `GroupTask` at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from viewpcgc.codec.container.header import pack_header_fields
from viewpcgc.codec.container.layout import pack_contents
from viewpcgc.codec.container.sequence import pack_frame
from viewpcgc.codec.decoder.assembly import DecodedFrame
from viewpcgc.codec.encoder.sequence.frame import BaseQuality, QualityOffset, encode_frame
from viewpcgc.codec.encoder.sequence.rate_control import QUALITY_PER_LEVEL, RateCorrector, RateTarget, clip_alpha
from viewpcgc.codec.encoder.sequence.sources import FrameSource
from viewpcgc.codec.encoder.sequence.structure import LAYER_OFFSETS, LayerOffset, build_coding_order
from viewpcgc.codec.engines.devices import expect_many_jobs
from viewpcgc.codec.grid.native_grid import round_significant
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.codec.settings import Grid, Settings


@dataclass(frozen=True)
class FrameJob:
    """references: indices in the whole sequence. layer: None for a frame that is a group by itself."""

    source: FrameSource
    references: tuple[int, ...]
    layer: int | None


@dataclass(frozen=True)
class FrameResult:
    """references: those that the frame uses. size: of its record. correction: to the task's rate level.

    is_learned: whether the lossy network coded its geometry.
    """

    index: int
    references: Sequence[int]
    size: int
    correction: float
    base_quality: float | None
    notes: list[str]
    target_met: bool | None
    is_learned: bool = True


def plan_group(frames: Sequence[FrameSource]) -> list[FrameJob]:
    """Return a group's frames in coding order."""
    return [
        FrameJob(
            frames[step.index],
            tuple(frames[reference].index for reference in step.references),
            step.layer if len(frames) > 1 else None,
        )
        for step in build_coding_order(len(frames))
    ]


@dataclass(frozen=True)
class GroupTask:
    """jobs: one or more whole groups in coding order.

    base_quality: the colour quality before offsets. None takes the default of the first frame with lossy colour.
    """

    jobs: Sequence[FrameJob]
    settings: Settings
    base_quality: float | None = None
    rate: RateTarget | None = None

    def __call__(self, progress: Progress) -> list[tuple[FrameResult, bytes]]:
        """Return each frame's result and its contents, packed as a still file, in coding order."""
        expect_many_jobs()
        corrector = RateCorrector(self.rate)
        last_uses = {index: position for position, job in enumerate(self.jobs) for index in job.references}
        decoded: dict[int, DecodedFrame] = {}
        results, base, shared_fields = [], BaseQuality(colour_quality=self.base_quality), list[bytes]()
        for position, job in enumerate(self.jobs):
            index, correction = job.source.index, corrector.compute_correction()
            settings, offset = self._derive_settings(job, correction)
            with job.source.annotate_errors():
                encoded = encode_frame(
                    job.source.read_cloud(self.settings.runtime),
                    settings,
                    base,
                    offset,
                    {reference - index: decoded[reference] for reference in job.references},
                    scale_progress(progress, position / len(self.jobs), (position + 1) / len(self.jobs)),
                )
            decoded[index], contents, base = encoded.decoded, encoded.decoded.contents, encoded.base
            decoded = {index: frame for index, frame in decoded.items() if last_uses.get(index, -1) > position}
            shared_fields = shared_fields or pack_header_fields(contents)
            size = len(pack_frame(contents, shared_fields))
            corrector.record_frame(index, size, correction)
            references = [index + time_offset for time_offset in encoded.used_references]
            result = FrameResult(
                index,
                references,
                size,
                correction,
                base.colour_quality,
                encoded.notes,
                encoded.target_met,
                bool(contents.rate),
            )
            results.append((result, pack_contents(contents)))
        return results

    def _derive_settings(self, job: FrameJob, correction: float) -> tuple[Settings, QualityOffset]:
        """Return the frame's settings, and the offset of its layer plus that of the rate level."""
        offset = QualityOffset(LayerOffset(0) if job.layer is None else LAYER_OFFSETS[job.layer])
        if self.rate is None:
            return self.settings, offset
        level = self.rate.level + correction
        if self.settings.colour_quality is None:
            offset = replace(offset, rate=QUALITY_PER_LEVEL * (level - self.rate.anchor_level))
        if self.rate.scales_grid and (grid := self.settings.grid):
            grid = Grid(grid.origin, round_significant(grid.step * math.exp(self.rate.anchor_level - level), 4))
            return replace(self.settings, lossless=True, grid=grid, colour_quality=self.base_quality), offset
        return replace(self.settings, alpha=clip_alpha(round(math.exp(level), 2))), offset
