"""The range of α, and the rate point that a lossy file stores. A model's profile maps one to the other."""

from dataclasses import dataclass

MIN_ALPHA, DEFAULT_ALPHA, MAX_ALPHA = 0.5, 3.0, 10.0
STRIDES = (16, 8, 4, 2)
MAX_QUALITY_INDEX = 255


@dataclass(frozen=True)
class RatePoint:
    """The octree is exact down to `stride`; `quality`, 0 to 255, sets what the latents spend on the rest."""

    stride: int
    quality: int
