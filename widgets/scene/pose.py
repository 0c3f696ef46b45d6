"""Where an orthographic camera stands, and how a hand moves it."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

Vector = tuple[float, float, float]
UP_AXES: dict[str, Vector] = {"X": (1.0, 0.0, 0.0), "Y": (0.0, 1.0, 0.0), "Z": (0.0, 0.0, 1.0)}
MAX_TILT = math.radians(89)
FIT_MARGIN = 1.2


def to_vector(values: np.ndarray) -> Vector:
    return float(values[0]), float(values[1]), float(values[2])


def normalise(values: np.ndarray | Vector) -> np.ndarray:
    return np.asarray(values) / np.linalg.norm(values)


@dataclass(frozen=True)
class Pose:
    """Looks at `centre` along `direction`. `up` is the world's up axis. Lengths are in the file's units."""

    centre: Vector = (0.0, 0.0, 0.0)
    direction: Vector = (0.0, 0.0, -1.0)
    up: Vector = (0.0, 1.0, 0.0)
    half_height: float = 1.0

    def get_axes(self) -> np.ndarray:
        """Rows: the screen's right, the screen's up, and away from the viewer."""
        return _axes(self.direction, self.up)

    def get_pixels_per_unit(self, height: float) -> float:
        return height / (2 * self.half_height)

    def to_screen(self, point: Vector, width: float, height: float) -> tuple[float, float]:
        x, y, _ = self.get_axes() @ np.subtract(point, self.centre) * self.get_pixels_per_unit(height)
        return width / 2 + x, height / 2 - y

    def orbit(self, turn: float, tilt: float) -> Pose:
        """A turntable, in radians: the up axis stays upright."""
        up = normalise(self.up)
        right, _, forward = self.get_axes()
        level = np.cross(up, right) * math.cos(turn) + right * math.sin(turn)
        pitch = np.clip(math.asin(np.clip(forward @ up, -1, 1)) - tilt, -MAX_TILT, MAX_TILT)
        return replace(self, direction=to_vector(level * math.cos(pitch) + up * math.sin(pitch)))

    def pan(self, right: float, up: float) -> Pose:
        """Moves the camera by shares of half the view's height."""
        return replace(
            self, centre=to_vector(self.centre + np.array([right, up, 0]) @ self.get_axes() * self.half_height)
        )

    def zoom(self, factor: float, right: float = 0.0, up: float = 0.0) -> Pose:
        """Magnifies about the spot at (`right`, `up`), which stays where it is on the screen."""
        moved = self.pan(right * (1 - 1 / factor), up * (1 - 1 / factor))
        return replace(moved, half_height=self.half_height / factor)

    def pivot_at(self, point: Vector) -> Pose:
        """The same picture, turning about the depth of `point`."""
        forward = normalise(self.direction)
        return replace(self, centre=to_vector(self.centre + forward * (np.subtract(point, self.centre) @ forward)))

    def fit_points(self, points: np.ndarray, aspect: float) -> Pose:
        axes = self.get_axes()
        seen = (points - points[0]) @ axes.T
        low, high = seen.min(axis=0), seen.max(axis=0)
        width, height, depth = high - low
        reach = max(height, width / aspect, depth / 4) or 1.0
        return replace(
            self,
            centre=to_vector(points[0] + (low + high) / 2 @ axes),
            half_height=float(FIT_MARGIN * reach / 2),
        )


def make_home_pose(points: np.ndarray, up: Vector, aspect: float) -> Pose:
    """From the front, or from above at an angle where z is up, as in surveys."""
    direction = (-0.35, 0.75, -0.56 * up[2]) if abs(up[2]) > 0.5 else _front(up)
    return Pose(direction=direction, up=up).fit_points(points, aspect)


def make_side_pose(side: str, points: np.ndarray, up: Vector, aspect: float) -> Pose:
    """Squarely from the "top", "front" or "side"."""
    front = np.array(_front(up))
    # A trace of the front keeps the far edge at the top of a plan, as north is on a map.
    directions = {"top": 1e-5 * front - up, "front": front, "side": np.cross(up, front)}
    return Pose(direction=to_vector(directions[side]), up=up).fit_points(points, aspect)


def _front(up: Vector) -> Vector:
    """Where y is down, that is the depth camera's own view."""
    return (0.0, 1.0, 0.0) if abs(up[2]) > 0.5 else (0.0, 0.0, 1.0 if up[1] < -0.5 else -1.0)


@lru_cache(64)
def _axes(direction: Vector, up: Vector) -> np.ndarray:
    forward = normalise(direction)
    right = np.cross(forward, normalise(up))
    if np.linalg.norm(right) < 1e-6:
        right = np.cross(forward, np.eye(3)[np.argmin(np.abs(forward))])
    right = normalise(right)
    axes = np.array([right, np.cross(right, forward), forward])
    axes.flags.writeable = False
    return axes
