"""What a caller can ask of the encoder."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from viewpcgc.codec.camera import Camera
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.rate import MAX_ALPHA, MIN_ALPHA
from viewpcgc.codec.units import Length, Unit, parse_length, parse_unit

MAX_GRID_BITS = 32
MIN_NORMAL_ERROR, DEFAULT_NORMAL_ERROR, MAX_NORMAL_ERROR = 0.1, 10.0, 45.0
"""In degrees."""
PRESETS, DEFAULT_PRESET = ("fast", "best"), "best"
ENGINES = ("builtin", "minkowski")
RUNTIME = ("model", "device", "engine")
"""The settings that say what runs a job, which decoding takes too."""
COLOUR = "colour"


@dataclass(frozen=True)
class Grid:
    """Voxel centres at `origin + index * step`. Indices may be negative: a grid has no bounds.

    automatic: nobody asked for this step, so it yields to losslessness and to an error limit.
    """

    origin: tuple[float, float, float]
    step: float
    automatic: bool = field(default=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        _check_positive("a grid's step", self.step)
        if len(self.origin) != 3 or not all(math.isfinite(value) for value in self.origin):
            raise SettingsError(f"a grid's origin must be three finite numbers, not {self.origin}")


@dataclass(frozen=True)
class Settings:
    """The encoder's settings; docs/settings.md describes each. None leaves the choice to the encoder."""

    alpha: float | None = None
    lossless: bool = False
    bpp: float | None = None
    psnr: float | None = None
    voxel_size: float | None = None
    bits: int | None = None
    grid: Grid | None = None
    max_error: float | str | None = None
    colour_quality: float | None = None
    geometry_only: bool = False
    offsets: bool | None = None
    view: bool = True
    camera: Camera = Camera()
    high_effort: bool = False
    model: str | Path | None = None
    device: str | None = None
    engine: str = "builtin"
    size: int | None = None
    favour_view: bool = False
    keep: Collection[str] | None = None
    units: str | None = None
    degrees: bool | None = None
    normal_error: float | None = None
    preset: str | None = None
    keep_order: bool = False

    def __post_init__(self) -> None:
        # One spelling for each meaning, as a batch compares settings by their text.
        if self.keep is not None:
            object.__setattr__(self, "keep", _normalise_names(self.keep))
        if self.units is not None:
            object.__setattr__(self, "units", parse_unit(str(self.units)).name)
        if isinstance(self.max_error, str) and (length := parse_length(self.max_error)).unit is None:
            object.__setattr__(self, "max_error", length.value)
        _check_range("alpha", self.alpha, MIN_ALPHA, MAX_ALPHA)
        _check_range("colour quality", self.colour_quality, 0, 100)
        _check_range("normal error", self.normal_error, MIN_NORMAL_ERROR, MAX_NORMAL_ERROR)
        _check_range("bits", self.bits, 1, MAX_GRID_BITS)
        for name in ("bpp", "psnr", "size", "voxel_size"):
            _check_positive(name.replace("_", " "), getattr(self, name))
        _check_positive("max error", self.error_limit and self.error_limit.value)
        for name in self._list_set_fields("bits", "size"):
            if not isinstance(getattr(self, name), Integral):
                raise SettingsError(f"{name} must be a whole number, not {getattr(self, name)}")
        self._check_exclusive("alpha", "lossless", "bpp", "psnr", "size")
        self._check_exclusive("voxel_size", "bits", "grid")
        self._check_exclusive("lossless", "offsets")
        self._check_exclusive("geometry_only", "keep")
        self._check_exclusive("geometry_only", "normal_error")
        self._check_order()
        self._check_colour()
        if self.preset is not None and self.preset not in PRESETS:
            raise SettingsError(f"the preset must be {' or '.join(PRESETS)}, not {self.preset!r}")
        if self.engine not in ENGINES:
            raise SettingsError(f"the engine must be {' or '.join(ENGINES)}, not {self.engine!r}")
        _check_camera(self.camera)

    @property
    def runtime(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in RUNTIME}

    @property
    def sets_grid(self) -> bool:
        return bool(self._list_set_fields("voxel_size", "bits", "grid"))

    @property
    def sets_step(self) -> bool:
        """Whether the caller chose the grid's step, and with it how much detail is lost."""
        return self.sets_grid and not (self.grid and self.grid.automatic)

    @property
    def sets_rate(self) -> bool:
        return bool(self._list_set_fields("alpha", "bpp", "psnr", "size"))

    @property
    def asks_for_loss(self) -> bool:
        """Whether a setting that only the lossy mode has was given."""
        return self.sets_rate or bool(self._list_set_fields("max_error", "offsets"))

    @property
    def error_limit(self) -> Length | None:
        """`max_error` as a number, and its unit if it names one."""
        if self.max_error is None:
            return None
        return parse_length(self.max_error) if isinstance(self.max_error, str) else Length(self.max_error)

    @property
    def typed_unit(self) -> Unit | None:
        """The unit that `max_error` names, in which lengths are shown to this user."""
        return limit.unit if (limit := self.error_limit) else None

    def _list_set_fields(self, *names: str) -> list[str]:
        return [name for name in names if (value := getattr(self, name)) is not None and value is not False]

    def _check_order(self) -> None:
        for name in self._list_set_fields("alpha", "bpp", "psnr", "size", "offsets") if self.keep_order else ():
            raise SettingsError(
                f"keep order cannot be used with {name} = {getattr(self, name)}, which adds and removes points: "
                "give lossless or a max error"
            )

    def _check_colour(self) -> None:
        for name in self._list_set_fields("colour_quality", "favour_view"):
            self._check_exclusive("geometry_only", name)
            if self.keep is not None and COLOUR not in self.keep:
                raise SettingsError(
                    f"{name.replace('_', ' ')} needs {COLOUR} among the names to keep: {list(self.keep)}"
                )
        if self.favour_view and self.lossless and self.colour_quality is None:
            raise SettingsError("favour view coarsens hidden colour, so with lossless it needs a colour quality")

    def _check_exclusive(self, *names: str) -> None:
        given = [name.replace("_", " ") for name in self._list_set_fields(*names)]
        if len(given) > 1:
            raise SettingsError(f"{' and '.join(given)} cannot be used together: give one")


def _normalise_names(keep: Iterable[str]) -> tuple[str, ...]:
    names = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    if not all(isinstance(name, str) for name in names):
        raise SettingsError(f"keep must be names of properties, or {COLOUR}, not {keep!r}")
    return tuple(sorted({COLOUR if name == "color" else str(name) for name in names}))


def _check_range(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not (isinstance(value, Real) and low <= value <= high):
        raise SettingsError(f"{name} must be from {low:g} to {high:g}, not {value!r}")


def _check_positive(name: str, value: float | None) -> None:
    if value is not None and not (isinstance(value, Real) and 0 < value < math.inf):
        raise SettingsError(f"{name} must be a finite number above 0, not {value!r}")


def _check_camera(camera: Camera) -> None:
    vectors = (camera.direction, camera.up)
    if not all(len(vector) == 3 and 0 < math.hypot(*vector) < math.inf for vector in vectors):
        raise SettingsError(f"the camera's direction and up must each be three finite numbers, not all zero: {vectors}")
