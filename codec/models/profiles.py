"""The encoder's calibration for each shipped model. A new model is a weights file and a row in this module.

No value here is part of the format. Weights without a row, such as a user's own, take the first row.
"""

import math
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from viewpcgc.codec.rate import MAX_ALPHA, MAX_QUALITY_INDEX, MIN_ALPHA, RatePoint

SHIPPED_MODELS = Path(str(files("viewpcgc.resources") / "models"))

type Span = tuple[float, float]


@dataclass(frozen=True)
class StrideProfile:
    """One stride's part of the α range. It ends about where the next stride is as good for its size.

    alphas, qualities: the first and last α, and their quality indices. The index is linear in log α.
    monotonic_alphas: an α that the user gives is clamped to these, as the rates of adjacent strides overlap.
    fallback_alpha: used where an error bound makes the encoder move to this stride from a coarser one.
    bits_per_voxel, squared_errors: typical at `alphas`, on meshes of the training set. They start a search.
    """

    stride: int
    alphas: Span
    qualities: Span
    monotonic_alphas: Span
    fallback_alpha: float
    bits_per_voxel: Span
    squared_errors: Span

    def get_rate(self, alpha: float) -> RatePoint:
        """Return the rate point of `alpha`, extrapolating beyond `alphas` as far as the quality index goes."""
        (first, last), (lowest, highest) = self.alphas, self.qualities
        quality = round(lowest + (highest - lowest) * math.log(alpha / first, last / first))
        return RatePoint(self.stride, min(max(quality, 0), MAX_QUALITY_INDEX))

    def interpolate(self, span: Span, quality: float) -> float:
        """Return the value at a quality index of a quantity that runs geometrically over `span`."""
        lowest, highest = self.qualities
        return span[0] * (span[1] / span[0]) ** ((quality - lowest) / (highest - lowest))


@dataclass(frozen=True)
class GeometryProfile:
    """hash: the start of the weights file's SHA-256, as a .vpc file stores it. strides: from coarse to fine.

    coloured_alpha: the default α of a voxelised cloud with colour, whose bytes a coarser shape would waste.
    lossless_bits_per_voxel: typical of the training set's meshes.
    learned_colour_ratio, grid_colour_ratio: colour's default bytes per byte of learned, or losslessly coded, geometry.
        A model that spends 1.2 times the bytes at equal quality divides its ratio by 1.2, to leave colour as it is.
    """

    file_name: str
    hash: str
    strides: tuple[StrideProfile, ...]
    coloured_alpha: float
    lossless_bits_per_voxel: float
    learned_colour_ratio: float
    grid_colour_ratio: float

    def get_rate(self, alpha: float) -> RatePoint:
        """Return the rate point for an α that the user gives."""
        profile = next((profile for profile in self.strides if alpha < profile.alphas[1]), self.strides[-1])
        low, high = profile.monotonic_alphas
        return profile.get_rate(min(max(alpha, low), high))

    def get_alpha(self, rate: RatePoint) -> float:
        """Return the α, to three digits, that a file states for a rate point that a search chose."""
        profile = next(profile for profile in self.strides if profile.stride == rate.stride)
        return min(max(float(f"{profile.interpolate(profile.alphas, rate.quality):.3g}"), MIN_ALPHA), MAX_ALPHA)


@dataclass(frozen=True)
class ColourProfile:
    """bits_per_octave: what a transform coefficient costs more each time that it doubles, for rate estimates."""

    file_name: str
    hash: str
    bits_per_octave: float


class Preset(NamedTuple):
    geometry: GeometryProfile
    colour: ColourProfile


GEOMETRY_PROFILES = (
    GeometryProfile(
        file_name="viewpcgc-1.safetensors",
        hash="2d1f5e30",
        strides=(
            StrideProfile(16, (0.5, 0.7), (116, 190), (0.5, 0.55), 0.5, (0.0114, 0.0162), (1.3, 0.73)),
            StrideProfile(8, (0.7, 3.4), (0, 240), (0.85, 3.0), 2.0, (0.016, 0.053), (0.69, 0.153)),
            StrideProfile(4, (3.4, 8.0), (45, 230), (3.5, 7.0), 5.5, (0.055, 0.132), (0.156, 0.079)),
            StrideProfile(2, (8.0, 10.0), (10, 145), (8.5, 10.0), 8.5, (0.141, 0.188), (0.078, 0.061)),
        ),
        coloured_alpha=8.5,
        lossless_bits_per_voxel=0.42,
        # Luma PSNR alone would starve the geometry, and view PSNR the colour. Both do well at this ratio.
        learned_colour_ratio=4.0,
        grid_colour_ratio=4.0,
    ),
    # Its quality indices give about model 1's D1 at each α on soldier 536. The rest is model 1's, scaled on that cloud.
    GeometryProfile(
        file_name="viewpcgc-fast-1.safetensors",
        hash="9273fe3a",
        strides=(
            StrideProfile(16, (0.5, 0.7), (138, 230), (0.5, 0.55), 0.5, (0.0136, 0.0207), (1.3, 0.76)),
            StrideProfile(8, (0.7, 3.4), (30, 255), (0.85, 3.0), 2.0, (0.0183, 0.055), (0.71, 0.183)),
            StrideProfile(4, (3.4, 8.0), (58, 255), (3.5, 7.0), 5.5, (0.064, 0.142), (0.154, 0.089)),
            StrideProfile(2, (8.0, 10.0), (47, 205), (8.5, 10.0), 8.5, (0.164, 0.229), (0.077, 0.061)),
        ),
        coloured_alpha=8.5,
        lossless_bits_per_voxel=0.44,
        learned_colour_ratio=3.4,
        grid_colour_ratio=3.8,
    ),
)
COLOUR_PROFILES = (ColourProfile("viewpcgc-colour-1.safetensors", "9a56ebbd", bits_per_octave=1.14),)
INTER_MODEL_NAME = "viewpcgc-inter-1.safetensors"
"""The colour networks of predicted frames, in every preset."""
PRESET_PROFILES = {
    "fast": Preset(GEOMETRY_PROFILES[1], COLOUR_PROFILES[0]),
    "best": Preset(GEOMETRY_PROFILES[0], COLOUR_PROFILES[0]),
}


def find_profile[Profile: (GeometryProfile, ColourProfile)](profiles: tuple[Profile, ...], hash: bytes) -> Profile:
    """Return the row of the weights with this hash, or else the first row."""
    return next((profile for profile in profiles if hash.hex().startswith(profile.hash)), profiles[0])
