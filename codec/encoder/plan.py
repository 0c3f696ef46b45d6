"""Resolves settings and a cloud into an `EncodePlan`. No later stage derives any of its values again."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from viewpcgc.codec.camera import Camera
from viewpcgc.codec.decoder.assembly import DecodedFrame
from viewpcgc.codec.encoder.preprocess.attributes import select_attributes
from viewpcgc.codec.encoder.preprocess.axis_units import convert_max_error, unify_axis_units
from viewpcgc.codec.encoder.preprocess.defaults import compute_default_max_error, find_lossless_reason
from viewpcgc.codec.encoder.preprocess.grid_selection import voxelise_lossless, voxelise_lossy
from viewpcgc.codec.encoder.preprocess.property_budget import find_unaffordable_properties
from viewpcgc.codec.encoder.preprocess.source import TILE_VOXELS, Source
from viewpcgc.codec.encoder.preprocess.voxelisation import VoxelCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.grid.native_grid import UNIT_GRID
from viewpcgc.codec.models.registry import Model, load_model, open_colour_weights
from viewpcgc.codec.models.weights import WeightsFile
from viewpcgc.codec.rate import DEFAULT_ALPHA, RatePoint
from viewpcgc.codec.settings import Settings

_TARGET_NORMAL_ERRORS = {4: 15.0, 8: 20.0, 16: 30.0}  # By stride. At 10°, normals alone can exceed the target.
LARGE_SURVEY_POINTS, SURVEY_TILE_VOXELS = 2_400_000, 300_000
_MIN_LEARNED_VOXELS = 64
_MIN_LEARNED_DENSITY = 1.5  # Voxels per cell of side 4, below which the network sees no neighbours.


class Mode(Enum):
    LOSSLESS = auto()
    ALPHA = auto()  # At `alpha`, and within `max_error` if there is one.
    MAX_ERROR = auto()  # The smallest file within `max_error`.
    SIZE = auto()
    BITRATE = auto()
    PSNR = auto()


@dataclass(frozen=True)
class ColourPlan:
    """quality: None lets the encoder allocate one, unless colour is `exact`.

    follows_alpha: whether the file's α limits that allocation. An α that only an error bound chose does not.
    favoured_camera: the camera whose hidden side is coded more coarsely, if any.
    model_path: the user's weights, which may also have the part for predicted frames.
    """

    weights: WeightsFile
    exact: bool
    quality: float | None
    follows_alpha: bool
    favoured_camera: Camera | None
    model_path: str | Path | None


@dataclass(frozen=True)
class EncodePlan:
    """Everything that the encoder decides about one cloud before it codes anything.

    unfiltered_source: with its units resolved. source: the same, with only the attributes that the file keeps.
    voxels: the cloud on its base grid. None where lossless coding takes the coordinates as they are.
    target: bytes in the modes SIZE and BITRATE, and dB in PSNR.
    max_error: the given or the default bound, in the unit of `source.isotropic`.
    is_learnable: whether the lossy network can code the cloud, and keep the bound.
    keeps_grid: whether the output must lie on the base grid. keeps_count: whether it may not lose points either.
    lossless_reason: why the mode is LOSSLESS although the settings name none.
    references: the frames that predict this one, by their index less its own.
    omitted_properties: those that do not fit a size or bitrate target.
    """

    settings: Settings
    unfiltered_source: Source
    source: Source
    model: Model
    mode: Mode
    voxels: VoxelCloud | None
    colour: ColourPlan | None
    tile_voxels: int
    alpha: float = DEFAULT_ALPHA
    target: float = 0.0
    max_error: float | None = None
    is_learnable: bool = False
    keeps_grid: bool = False
    keeps_count: bool = False
    lossless_reason: str | None = None
    references: Mapping[int, DecodedFrame] = field(default_factory=dict)
    omitted_properties: frozenset[str] = frozenset()

    @property
    def has_exact_attributes(self) -> bool:
        """Whether each point's exact attributes or its row rule out the network, which adds and removes points."""
        return self.settings.keep_order or bool(self.source.properties) or self.source.exact_colour

    def get_alpha(self, rate: RatePoint | None) -> float:
        """Return the α that a lossy file states: the plan's, or that of the rate which a search chose."""
        return self.model.profile.get_alpha(rate) if rate and self.mode != Mode.ALPHA else self.alpha

    def get_normal_error(self, rate: RatePoint | None) -> float | None:
        """Return the source's angle, or a wider default where a size target takes a coarse stride."""
        is_default = self.source.normal_error is not None and self.settings.normal_error is None
        if is_default and rate and self.mode in (Mode.SIZE, Mode.BITRATE):
            return _TARGET_NORMAL_ERRORS.get(rate.stride, self.source.normal_error)
        return self.source.normal_error

    def derive_colour_plan(self, settings: Settings) -> EncodePlan | None:
        """Return the plan for settings that differ only in colour, or None if they would change the geometry."""
        own = self.settings
        if replace(settings, colour_quality=own.colour_quality, favour_view=own.favour_view) != own:
            return None
        source = select_attributes(
            self.unfiltered_source, settings, self.mode == Mode.LOSSLESS, self.omitted_properties
        )
        colour = self.colour and _resolve_colour(source, settings, self.mode, self.colour.follows_alpha)
        plan = replace(self, settings=settings, source=source, colour=colour)
        shares_bytes = self.mode in (Mode.SIZE, Mode.BITRATE) and plan.colour != self.colour
        changes_grid = self.mode == Mode.MAX_ERROR and plan.has_exact_attributes != self.has_exact_attributes
        return None if shares_bytes or changes_grid else plan


def resolve_plan(unfiltered: Source, settings: Settings) -> EncodePlan:
    """Return the plan for a source from `validate_cloud`."""
    if settings.keep_order:
        _check_rows_complete(unfiltered)
    unfiltered = unify_axis_units(unfiltered, settings)
    reason = find_lossless_reason(unfiltered, settings)
    mode = Mode.LOSSLESS if reason else _select_mode(settings)
    source = select_attributes(unfiltered, settings, mode == Mode.LOSSLESS)
    max_error, point_count = convert_max_error(source, settings), len(source.points)
    job_size = math.inf if settings.high_effort else point_count
    model = load_model(**settings.runtime, points=job_size, preset=settings.preset)
    colour = _resolve_colour(source, settings, mode, settings.sets_rate)
    plan = EncodePlan(settings, unfiltered, source, model, mode, None, colour, TILE_VOXELS, lossless_reason=reason)
    if mode == Mode.LOSSLESS:
        voxels = voxelise_lossless(source, settings, max_error)
        return replace(plan, voxels=voxels, max_error=max_error, tile_voxels=_select_tile_voxels(point_count, voxels))

    voxels = voxelise_lossy(source, settings, max_error)
    if max_error is None and (max_error := compute_default_max_error(source, settings, voxels)) and settings.grid:
        voxels = voxelise_lossy(source, settings, max_error)
    target, omitted = settings.size or settings.psnr or (settings.bpp or 0) * point_count / 8, frozenset[str]()
    if mode in (Mode.SIZE, Mode.BITRATE) and settings.keep is None and not max_error:
        omitted = find_unaffordable_properties(source, voxels, target)
    alpha = settings.alpha or DEFAULT_ALPHA
    if colour and not settings.sets_rate and not max_error and voxels.is_dense and voxels.on_grid:
        alpha, colour = model.profile.coloured_alpha, replace(colour, follows_alpha=True)
    # A cloud that was voxelised before, other than on the integers, would thin each time that it is coded.
    may_thin = settings.sets_grid or mode in (Mode.SIZE, Mode.BITRATE)
    keeps_count = not may_thin and source.native_grid.lattice and voxels.transform.grid != UNIT_GRID
    return replace(
        plan,
        source=select_attributes(unfiltered, settings, False, omitted) if omitted else source,
        omitted_properties=omitted,
        voxels=voxels,
        colour=colour,
        alpha=float(alpha),
        target=target,
        max_error=max_error,
        tile_voxels=_select_tile_voxels(point_count, voxels) if max_error else TILE_VOXELS,
        is_learnable=_is_learnable(source, voxels, max_error),
        keeps_grid=voxels.on_grid or keeps_count or settings.grid is not None,
        keeps_count=keeps_count,
    )


def _check_rows_complete(source: Source) -> None:
    for entry in source.left_out:
        if "with non-finite coordinates" in entry or "with the no-data value" in entry:
            raise CloudError(f"the order cannot be kept: the cloud has {entry}, and later rows would move up")


def _select_tile_voxels(point_count: int, voxels: VoxelCloud | None) -> int:
    """Return a smaller tile for a large survey, so that a region decodes quickly. It costs about 2% of the geometry."""
    is_voxelised = voxels is not None and voxels.on_grid and voxels.is_dense
    return SURVEY_TILE_VOXELS if point_count > LARGE_SURVEY_POINTS and not is_voxelised else TILE_VOXELS


def _select_mode(settings: Settings) -> Mode:
    modes = {
        Mode.LOSSLESS: settings.lossless or (settings.keep_order and not settings.max_error),
        Mode.SIZE: settings.size,
        Mode.BITRATE: settings.bpp,
        Mode.PSNR: settings.psnr,
        Mode.MAX_ERROR: settings.max_error and not settings.alpha,
    }
    return next((mode for mode, value in modes.items() if value), Mode.ALPHA)


def _resolve_colour(source: Source, settings: Settings, mode: Mode, follows_alpha: bool) -> ColourPlan | None:
    if source.colours is None:
        return None
    exact = source.exact_colour or (mode == Mode.LOSSLESS and settings.colour_quality is None)
    camera = settings.camera if settings.favour_view else None
    weights = open_colour_weights(settings.model, settings.preset)
    return ColourPlan(weights, exact, settings.colour_quality, follows_alpha, camera, settings.model)


def _is_learnable(source: Source, voxels: VoxelCloud, max_error: float | None) -> bool:
    if source.axis_scale or len(voxels.keys) < max(_MIN_LEARNED_VOXELS, len(voxels.outliers)):
        return False
    min_error = max(1.0, voxels.max_displacement * 1.001) * voxels.transform.step
    if max_error and max_error - voxels.rounding_margin < min_error:
        return False
    return voxels.is_dense or voxels.compute_density(2) >= _MIN_LEARNED_DENSITY
