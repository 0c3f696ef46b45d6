"""A size, bitrate or PSNR target, and how far an estimate or a coded file lies from it, in tolerances."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from viewpcgc.codec.container.layout import pack_contents
from viewpcgc.codec.encoder.attribute_sizes import AttributeSizes
from viewpcgc.codec.encoder.plan import EncodePlan, Mode
from viewpcgc.codec.encoder.preprocess.voxelisation import VoxelCloud
from viewpcgc.codec.encoder.rate_control.curve import compute_cost
from viewpcgc.codec.encoder.writer import FileWriter
from viewpcgc.codec.metrics.geometry import compute_psnr, get_default_peak
from viewpcgc.codec.rate import RatePoint

SIZE_TOLERANCE, PSNR_TOLERANCE = 0.03, 0.1
_ALLOCATION_TOLERANCE = 0.3  # Where colour fills the remaining bytes, geometry need only be near its allocation.
_NOISE_BYTES = 8
_EXACT_SURPLUS = 20  # In dB. Exact geometry is thus preferred only to a file far below the target.


class RateSample(NamedTuple):
    """A coded candidate with colour at `quality`. size: the file's bytes, without colour under a PSNR target."""

    writer: FileWriter
    quality: float | None
    size: float
    error: float


@dataclass(frozen=True)
class Target:
    """quality: the colour's. allocates: whether colour instead counts as what the allocation would give it."""

    plan: EncodePlan
    base: VoxelCloud
    attribute_sizes: AttributeSizes
    quality: float | None
    allocates: bool

    @property
    def is_psnr(self) -> bool:
        return self.plan.mode == Mode.PSNR

    @property
    def is_capped(self) -> bool:
        return self.plan.mode == Mode.SIZE and not self.allocates

    @cached_property
    def peak(self) -> float:
        return get_default_peak(self.plan.source.points)

    def compare_size(self, size: float, flexible_size: float = 0) -> float:
        """flexible_size: the geometry and colour of a file whose colour is still to be fitted."""
        # A size's range ends at the limit, and a bitrate's has the target in its middle.
        tolerance = -math.log(1 - SIZE_TOLERANCE) / 2 if self.plan.mode == Mode.SIZE else math.log(1 + SIZE_TOLERANCE)
        excess = math.log(size / self.plan.target) + tolerance * (self.plan.mode == Mode.SIZE)
        return excess / max(tolerance, _ALLOCATION_TOLERANCE * flexible_size / size)

    def compare_error(self, squared_error: float) -> float:
        psnr = compute_psnr(3 * self.peak**2, squared_error)
        return (psnr - self.plan.target if math.isfinite(psnr) else _EXACT_SURPLUS) / PSNR_TOLERANCE

    def predict(self, size: float, count_ratio: float, rate: RatePoint | None) -> float:
        """Return the error of a file whose geometry takes `size` bytes, with `count_ratio` times the base's points."""
        if colour := self.attribute_sizes.colour:
            quality = colour.select_quality(self.plan, size / count_ratio, rate) if self.allocates else self.quality
            size += colour.estimate_size(quality) * count_ratio
        overhead = self.attribute_sizes.estimate_overhead(count_ratio, rate)
        return self.compare_size(size + overhead, size * self.allocates)

    def measure(self, writer: FileWriter) -> RateSample:
        if self.is_psnr:
            candidate = writer.candidate
            overhead = self.attribute_sizes.estimate_overhead(candidate.output_count / self.base.count, candidate.rate)
            return RateSample(writer, None, candidate.size + overhead, self.compare_error(candidate.squared_error))
        if self.allocates and writer.colour_encoder:
            colour_size = writer.colour_encoder.estimate_size(writer.colour_quality)
            size = len(pack_contents(writer.contents)) + colour_size
            return RateSample(writer, None, size, self.compare_size(size, writer.candidate.size + colour_size))
        size = len(pack_contents(writer.encode_colour(self.quality)[0]))
        return RateSample(writer, self.quality, size, self.compare_size(size))

    def get_cost(self, sample: RateSample) -> float:
        return compute_cost(sample.error, self.is_capped)

    def select_best(self, samples: list[RateSample]) -> RateSample:
        """Return the nearest sample, unless another is both smaller and better.

        A met PSNR target is abandoned only for a gain beyond the size tolerance, as a few bytes are noise.
        """
        best = min(samples, key=self.get_cost)
        margin = max(SIZE_TOLERANCE * best.size, _NOISE_BYTES) if self.is_psnr and abs(best.error) <= 1 else 0
        max_size = best.size - margin
        for sample in sorted(samples, key=lambda sample: -sample.size):
            if sample.size < max_size and sample.writer.candidate.squared_error <= best.writer.candidate.squared_error:
                best = sample
        return best
