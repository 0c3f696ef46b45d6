"""A candidate's colours: transferred to its points, allocated a part of the file, and coded at any quality."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from viewpcgc.codec.camera import Camera
from viewpcgc.codec.cloud import find_byte_factor
from viewpcgc.codec.colour.learned.levels import ColourModel
from viewpcgc.codec.colour.prediction import ColourPrediction
from viewpcgc.codec.colour.stream import ColourCoder, compute_colour_step
from viewpcgc.codec.container.contents import (
    MAX_DIRECTION,
    MAX_STEP,
    MODEL_HASH_BYTES,
    Contents,
    FavouredView,
    VoxelTransform,
)
from viewpcgc.codec.decoder.assembly import TilePoints, compute_tile_importance
from viewpcgc.codec.encoder.colour.rate_estimate import QUALITIES, build_coefficient_histogram, estimate_colour_bytes
from viewpcgc.codec.encoder.colour.transfer import transfer_colours
from viewpcgc.codec.encoder.colour.white_level import clip_outliers, find_white_level, scale_step
from viewpcgc.codec.encoder.geometry.candidates import Candidate, CandidateTile
from viewpcgc.codec.encoder.plan import ColourPlan, EncodePlan, Mode
from viewpcgc.codec.encoder.preprocess.source import Source
from viewpcgc.codec.grid.native_grid import round_significant
from viewpcgc.codec.grid.spacing import SMALLEST, estimate_point_spacing, sample_inliers
from viewpcgc.codec.models.profiles import COLOUR_PROFILES, find_profile
from viewpcgc.codec.models.registry import open_inter_weights
from viewpcgc.codec.models.weights import WeightsFile
from viewpcgc.codec.rate import DEFAULT_ALPHA, MAX_ALPHA, MIN_ALPHA, RatePoint
from viewpcgc.codec.runtime.progress import Progress, ignore_progress
from viewpcgc.codec.runtime.tile_scheduling import map_tiles

_DEFAULT_MIN_QUALITY = 37.5
_DETAILED_SPAN = 8  # Of qualities above the minimum. Only smooth textures are allocated more.
_HIDDEN_IMPORTANCE = 12
# The learned coder stores a tile's mean colour too coarsely for a finer step. The linear one matches its error
# at this ratio of steps.
_MIN_LEARNED_STEP, _LINEAR_STEP_RATIO = compute_colour_step(100), 0.85
_PIXEL_SPACINGS = 2  # Narrower pixels would leave holes in a slanted surface.


def transfer_candidate_colours(source: Source, candidate: Candidate) -> list[np.ndarray]:
    """Return each tile's target colours, on its decoded points."""
    sizes = [len(tile.part.keys) for tile in candidate.tiles]
    return map_tiles(lambda tile, _: _transfer_tile(source, candidate, tile), candidate.tiles, sizes, ignore_progress)


def _transfer_tile(source: Source, candidate: Candidate, tile: CandidateTile) -> np.ndarray:
    assert source.colours is not None
    if source.exact_colour:
        return source.colours.take(candidate.find_source_rows(tile), axis=0)
    rows, starts = tile.find_rows()
    colours = source.colours.take(rows, axis=0)
    if tile.original_keys is not None:
        means = transfer_colours(tile.original_keys.repeat(np.diff(starts, append=len(rows))), colours, tile.part.keys)
    else:
        means = average_colours(colours, starts)
    if colours.dtype == np.uint16 and (factor := find_byte_factor(colours)):
        # Means of scaled-up bytes stay multiples of the factor, so that they can be written as bytes again.
        return np.rint(means / factor).astype(np.uint16) * np.uint16(factor)
    return means


def average_colours(colours: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the mean of each run of colours."""
    if len(starts) == len(colours):
        return colours
    sums = np.add.reduceat(colours, starts, axis=0, dtype=np.int64)
    return np.rint(sums / np.diff(starts, append=len(colours))[:, None]).astype(colours.dtype)


def get_quality_range(alpha: float | None) -> tuple[float, float]:
    """Return the qualities that the allocation may choose from, at an α that the user asked for or at none.

    The minimum applies to a detailed texture with few geometry bytes, and the maximum to a sparse scan with many.
    """
    low = _DEFAULT_MIN_QUALITY if alpha is None else max(45 * (alpha - 1) / (MAX_ALPHA - 1), 0)
    return low, 30 + 50 * math.log((alpha or DEFAULT_ALPHA) / MIN_ALPHA, MAX_ALPHA / MIN_ALPHA)


class ColourEncoder:
    """colours: each part's target colours."""

    def __init__(self, weights: WeightsFile, parts: list[TilePoints], colours: list[np.ndarray]) -> None:
        self.weights, self.parts, self.colours = weights, parts, colours
        self._white_level = find_white_level(colours)

    @cached_property
    def _log_sizes(self) -> np.ndarray:
        return self._estimate_log_sizes([None] * len(self.parts))

    def _estimate_log_sizes(self, predicted: Sequence[np.ndarray | None]) -> np.ndarray:
        colours = (clip_outliers(tile, self._white_level) for tile in self.colours)
        histograms = map(build_coefficient_histogram, (part.keys for part in self.parts), colours, predicted)
        return np.log(estimate_colour_bytes(np.sum([*histograms], 0), find_profile(COLOUR_PROFILES, self.weights.hash)))

    def estimate_sizes(self, qualities: np.ndarray) -> np.ndarray:
        return np.exp(np.interp(qualities, QUALITIES, self._log_sizes))

    def estimate_size(self, quality: float | None, predicted: Sequence[np.ndarray] | None = None) -> float:
        """Return about how many bytes colour takes, or its residual from each part's `predicted` colours.

        Exact colour counts as the highest quality.
        """
        log_sizes = self._log_sizes if predicted is None else self._estimate_log_sizes(predicted)
        return math.exp(np.interp(QUALITIES[-1] if quality is None else quality, QUALITIES, log_sizes))

    def find_quality(self, size: float) -> float:
        return float(np.interp(math.log(max(size, 1)), self._log_sizes, QUALITIES))

    def select_quality(self, plan: EncodePlan, geometry_size: float, rate: RatePoint | None) -> float | None:
        """Return the plan's colour quality, or else allocate one beside this geometry. None is exact."""
        assert plan.colour is not None
        if plan.colour.exact or plan.colour.quality is not None:
            return plan.colour.quality
        profile = plan.model.profile
        quality = self.find_quality(
            (profile.learned_colour_ratio if rate else profile.grid_colour_ratio) * geometry_size
        )
        if plan.mode in (Mode.SIZE, Mode.BITRATE) and not rate:  # A target's grid has no α to follow.
            return min(quality, get_quality_range(MAX_ALPHA)[1])
        low, high = get_quality_range(plan.get_alpha(rate) if plan.colour.follows_alpha else None)
        # A smooth texture gets half of its surplus, since geometry errors are more visible on it.
        quality -= max(quality - low - _DETAILED_SPAN, 0) / 2
        return round(min(max(quality, low), high), 1)

    def encode(
        self, colour_plan: ColourPlan, contents: Contents, progress: Progress,
        predictions: Sequence[ColourPrediction] | None = None,
    ) -> tuple[Contents, list[TilePoints]]:  # fmt: skip
        """Return `contents` with colour at its `colour_quality`, and the parts with their decoded colours.

        predictions: each part's, for an inter frame.
        """
        if colour_plan.favoured_camera and contents.colour_quality is not None:
            view = self._build_favoured_view(colour_plan.favoured_camera, contents.transform)
            contents = replace(contents, favoured_view=view)
        weights = open_inter_weights(colour_plan.model_path) if predictions else self.weights
        network = ColourModel.from_weights(weights, inter=bool(predictions))
        importance = compute_tile_importance(contents, self.parts)
        step = compute_colour_step(contents.colour_quality)

        def encode_tile(index: int, progress: Progress) -> tuple[bytes, np.ndarray]:
            tile_step, prediction = scale_step(step, self.colours[index], self._white_level), None
            if predictions:
                prediction = predictions[index]
            elif 0 < tile_step < _MIN_LEARNED_STEP:
                linear = ColourCoder(self.parts[index].keys, None)
                return linear.encode(self.colours[index], math.ceil(_LINEAR_STEP_RATIO * tile_step))
            coder = ColourCoder(self.parts[index].keys, network, importance[index], prediction)
            return coder.encode(self.colours[index], tile_step, progress)

        coded = map_tiles(encode_tile, range(len(self.parts)), list(map(len, self.colours)), progress)
        tiles = tuple(replace(tile, colour=stream) for tile, (stream, _) in zip(contents.tiles, coded, strict=True))
        parts = [replace(part, colours=decoded) for part, (_, decoded) in zip(self.parts, coded, strict=True)]
        return replace(contents, tiles=tiles, colour_model=weights.hash[:MODEL_HASH_BYTES]), parts

    def _build_favoured_view(self, camera: Camera, transform: VoxelTransform | None) -> FavouredView:
        points = max(self.parts, key=lambda part: len(part.keys)).compute_points(transform)
        spacing = max(transform.step if transform else SMALLEST, estimate_point_spacing(points, sample_inliers(points)))
        direction = np.array(camera.direction, float)
        x, y, z = np.rint(MAX_DIRECTION * (direction / np.abs(direction).max())).astype(int).tolist()
        return FavouredView((x, y, z), round_significant(min(_PIXEL_SPACINGS * spacing, MAX_STEP)), _HIDDEN_IMPORTANCE)
