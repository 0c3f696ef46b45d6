"""The settings that a sequence has in addition to those of a single cloud."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from viewpcgc.codec.container.sequence import MAX_FPS, MAX_FRAMES, MIN_FPS
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.settings import Settings

DEFAULT_FPS = 30.0
DEFAULT_INTRA_PERIOD = 32
_RATE_SETTINGS = ("alpha", "lossless", "bpp", "psnr", "size")


@dataclass(frozen=True)
class SequenceSettings:
    """docs/sequences.md describes each. frame: applies to each frame, but its size and bpp to the whole file."""

    frame: Settings
    fps: float = DEFAULT_FPS
    mbps: float | None = None
    intra_period: int = DEFAULT_INTRA_PERIOD

    def __post_init__(self) -> None:
        if not (isinstance(self.fps, Real) and MIN_FPS <= self.fps <= MAX_FPS):
            raise SettingsError(f"fps must be from {MIN_FPS:g} to {MAX_FPS:g}, not {self.fps!r}")
        if not (isinstance(self.intra_period, Integral) and 1 <= self.intra_period <= MAX_FRAMES):
            raise SettingsError(f"intra period must be an integer from 1 to {MAX_FRAMES:,}, not {self.intra_period!r}")
        if self.mbps is None:
            return
        if not (isinstance(self.mbps, Real) and 0 < self.mbps < 1e12):
            raise SettingsError(f"mbps must be a number above 0 and below 1e12, not {self.mbps!r}")
        for name in _RATE_SETTINGS:
            if getattr(self.frame, name):
                raise SettingsError(f"mbps and {name} cannot be used together: give one")

    def compute_budget(self, frame_count: int, point_count: int) -> int | None:
        """Return the maximum size of the file in bytes, or None if no setting limits it."""
        if self.mbps:
            return math.floor(self.mbps * 1e6 / 8 * frame_count / self.fps)
        return math.floor(self.frame.bpp * point_count / 8) if self.frame.bpp else self.frame.size

    def format_size(self, size: float, frame_count: int, point_count: int) -> str:
        """Return a file size in the unit of the setting that limits it."""
        if self.mbps:
            return f"{8e-6 * size * self.fps / frame_count:.4g} Mbit/s"
        return f"{8 * size / point_count:.4g} bpp" if self.frame.bpp else f"{size:,.0f} bytes"
