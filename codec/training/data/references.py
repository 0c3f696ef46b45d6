"""Generated inter prediction: a crop's reference frames, as capture, coding and imperfect motion would leave them."""

from collections.abc import Callable

import numpy as np

from viewpcgc.codec.colour.prediction import ColourPrediction, blend_references
from viewpcgc.codec.motion.compensation import SQUARED_RADII
from viewpcgc.codec.motion.interpolation import ScatteredSamples
from viewpcgc.codec.sparse.morton import to_keys, to_voxels
from viewpcgc.codec.training.data.surfaces import sample_log_uniform, sample_rotation, sample_waves

_STILL_FRACTION, _TWO_REFERENCE_FRACTION, _OCCLUDED_FRACTION = 0.15, 0.6, 0.3
_MARGIN = 512

CodeColours = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From sorted keys and their uint8 colours to those colours as they decode."""


def generate_prediction(
    rng: np.random.Generator, keys: np.ndarray, colours: np.ndarray, code_colours: CodeColours
) -> tuple[np.ndarray, ColourPrediction]:
    """Return the uint8 colours of a new capture of the points with these sorted keys, and their prediction."""
    scene = _Scene(rng, to_voxels(keys).astype(np.float64), colours)
    reference_count = 1 + (rng.random() < _TWO_REFERENCE_FRACTION)
    samples = [scene.sample_reference(code_colours) for _ in range(reference_count)]
    return scene.capture(scene.points), blend_references(samples, np.dtype(np.uint8))


class _Scene:
    """A coloured surface, and how much its captures differ from each other."""

    def __init__(self, rng: np.random.Generator, points: np.ndarray, colours: np.ndarray) -> None:
        self.rng, self.points, self.surface = rng, points, ScatteredSamples(points, colours)
        self.is_still = rng.random() < _STILL_FRACTION
        is_clean = self.is_still and rng.random() < 0.4
        self.is_sharp = rng.random() < (0.7 if self.is_still else 0.05)
        self.noise = sample_log_uniform(rng, 0.1, 10 if self.is_still else 3) * (rng.random() > 0.5 * is_clean)
        self.relighting = 0 if is_clean else sample_log_uniform(rng, 0.004, 0.05)
        self.jitter = 0 if is_clean else sample_log_uniform(rng, 0.05, 0.45)
        self.motion_error = 0 if self.is_still else sample_log_uniform(rng, 0.12, 1.3)

    def capture(self, positions: np.ndarray) -> np.ndarray:
        """Return the uint8 colours that one frame has at these positions of the surface."""
        rng = self.rng
        shifted = positions + self.jitter * self._sample_vectors(positions, 4, 14)
        colours = self.surface.interpolate(shifted, rng.uniform(0.6, 2.5) if self.jitter else 0.5)[:, :3]
        gain = self._sample_field(positions, 30, 300) + 0.6 * self._sample_field(positions, 4, 30)
        colours = colours * np.exp(self.relighting * gain)[:, None]
        colours += self.noise * (rng.normal(size=(len(colours), 1)) + 0.4 * rng.normal(size=colours.shape))
        return np.rint(colours).clip(0, 255).astype(np.uint8)

    def sample_reference(self, code_colours: CodeColours) -> np.ndarray:
        """Return what `ScatteredSamples.interpolate` gives for the points, on a moved and coded capture."""
        rng = self.rng
        rotation, shift = np.eye(3), np.full(3, float(_MARGIN))
        if not self.is_still:
            rotation, shift = sample_rotation(rng), shift + rng.random(3)
        moved = self.points @ rotation + shift
        # Rounding a rotated surface once would leave holes in it.
        spread = 0.15 * (not self.is_still)
        visible = np.concatenate([moved + rng.normal(0, spread, moved.shape) for _ in range(2)])
        if rng.random() < _OCCLUDED_FRACTION and not self.is_still:
            depth = self._sample_field(visible, 25, 90)
            visible = visible[depth <= np.quantile(depth, rng.uniform(0.85, 1))]
        keys = np.unique(to_keys(np.rint(visible)))
        voxels = to_voxels(keys).astype(np.float64)
        reference = ScatteredSamples(voxels, code_colours(keys, self.capture((voxels - shift) @ rotation.T)))
        # Motion is good in most regions, and fails in a few.
        size = self.motion_error * np.exp(rng.uniform(0.3, 1.1) * self._sample_field(moved, 40, 160))
        displaced = moved + size[:, None] * self._sample_vectors(moved, 16, 80)
        return reference.interpolate(displaced, SQUARED_RADII[self.is_sharp])

    def _sample_field(self, positions: np.ndarray, shortest: float, longest: float) -> np.ndarray:
        return sample_waves(self.rng, positions.astype(np.float32), sample_log_uniform(self.rng, shortest, longest))

    def _sample_vectors(self, positions: np.ndarray, shortest: float, longest: float) -> np.ndarray:
        return np.stack([self._sample_field(positions, shortest, longest) for _ in range(3)], axis=1)
