"""The encoder's choice of a frame's motion fields: block matching, and then a fit that weighs bits against error."""

import numpy as np

from viewpcgc.codec.colour.learned.stage import FINENESS
from viewpcgc.codec.colour.learned.trellis import RATE_WEIGHT
from viewpcgc.codec.encoder.motion.fitting import fit_coefficients
from viewpcgc.codec.encoder.motion.matching import match_blocks
from viewpcgc.codec.encoder.motion.volume import LumaPyramid
from viewpcgc.codec.metrics.colour import LUMA
from viewpcgc.codec.motion.compensation import SQUARED_RADII, STEP_UNIT, Reference
from viewpcgc.codec.motion.grid import MotionGrid
from viewpcgc.codec.motion.interpolation import ScatteredSamples

_STEP = 6
_SAMPLE_POINTS, _SAMPLE_RUN = 16_384, 256
_BIT_COST_RATIO, _SECOND_FIELD_RATIO = 4.0, 1.5
"""A bit of motion must save this many times the error that a bit of colour does, as the residual would mend some."""
_MIN_COLOUR_STEP = 16 * FINENESS
"""At finer colour steps, more precise motion follows noise."""


class RateDistortionEstimator:
    """A `MotionEstimator`. colours: those of `grid.points`. peak: their white. colour_step: the colour quantiser's."""

    def __init__(self, grid: MotionGrid, colours: np.ndarray, peak: int, colour_step: int) -> None:
        self.grid = grid
        self._luma_weights = np.array(LUMA, np.float32) * (255 / peak)
        self._luma = self._compute_luma(colours)
        self._pyramid = LumaPyramid(grid.points, self._luma)
        self._bit_cost = _BIT_COST_RATIO * RATE_WEIGHT * (max(colour_step, _MIN_COLOUR_STEP) / FINENESS) ** 2

    def estimate(
        self, reference: Reference, predicted: np.ndarray, first_samples: np.ndarray | None
    ) -> tuple[int, list[np.ndarray]]:
        volumes = LumaPyramid(reference.points, self._compute_luma(np.asarray(reference.colours))).build_volumes()
        matched = match_blocks(self._pyramid, volumes, self.grid, predicted)
        samples, bit_cost = self._pyramid.samples[0], self._bit_cost
        if first_samples is not None:
            # The two predictions are averaged, so the second should cancel the first one's error.
            rows, bit_cost = samples.rows.copy(), bit_cost * _SECOND_FIELD_RATIO
            rows[:, 3] = 2 * rows[:, 3] - self._pyramid.average_cells(self._compute_luma(first_samples))
            samples = samples._replace(rows=rows)
        return _STEP, fit_coefficients(self.grid, samples, volumes[0], predicted, matched, _STEP * STEP_UNIT, bit_cost)

    def prefers_sharp(self, surface: ScatteredSamples, displaced: np.ndarray) -> bool:
        runs = np.arange(len(displaced)) // _SAMPLE_RUN
        rows = np.flatnonzero(runs % (len(displaced) // _SAMPLE_POINTS + 1) == 0)
        smooth_error, sharp_error = (
            np.abs(self._compute_luma(surface.interpolate(displaced[rows], squared_radius)) - self._luma[rows]).sum()
            for squared_radius in SQUARED_RADII
        )
        return bool(sharp_error < smooth_error)

    def _compute_luma(self, colours: np.ndarray) -> np.ndarray:
        red, green, blue = self._luma_weights
        return colours[:, 0] * red + colours[:, 1] * green + colours[:, 2] * blue
