"""The geometry of the virtual camera's gizmo: its view volume, and the handle that aims it."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from viewpcgc.widgets.scene.pose import Pose, Vector, normalise, to_vector

MAX_SAMPLE_POINTS = 4000
ORBIT_PER_RADIUS = 1.15


@dataclass(frozen=True)
class CameraGizmo:
    """The handle lies on a sphere of `orbit_radius` around `centre`, opposite to `direction`.

    corners: the orthographic view volume. The first four are the image plane, and bit 2 of an index is depth.
    """

    centre: Vector
    orbit_radius: float
    direction: Vector
    corners: tuple[Vector, ...]

    @property
    def handle(self) -> Vector:
        return to_vector(self.centre - self.orbit_radius * normalise(self.direction))

    @property
    def orbit_points(self) -> np.ndarray:
        """26 points on the handle's sphere. A view that frames them shows the handle in any direction."""
        steps = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)])
        return self.centre + self.orbit_radius * steps / np.linalg.norm(steps, axis=1, keepdims=True)

    def faces(self, viewer: Pose) -> bool:
        """Whether the handle is on the viewer's hemisphere."""
        return bool(np.dot(self.direction, viewer.direction) >= 0)

    def compute_direction(self, viewer: Pose, right: float, up: float, *, near_side: bool) -> Vector:
        """Return the direction that puts the handle at (`right`, `up`), in half heights from the view's centre."""
        axes = viewer.get_axes()
        offset = np.array([right, up]) * viewer.half_height + (axes @ np.subtract(viewer.centre, self.centre))[:2]
        offset /= max(self.orbit_radius, math.hypot(*offset))
        depth = math.sqrt(max(1 - offset @ offset, 0))
        return to_vector(np.array([*-offset, depth if near_side else -depth]) @ axes)


def make_camera_gizmo(points: np.ndarray, direction: Vector, up: Vector) -> CameraGizmo:
    sample = points[:: 1 + len(points) // MAX_SAMPLE_POINTS]
    centre = (sample.min(axis=0) + sample.max(axis=0)) / 2
    orbit_radius = ORBIT_PER_RADIUS * float(np.linalg.norm(sample - centre, axis=1).max()) or 1.0
    axes = Pose(direction=direction, up=up).get_axes()[::-1]
    projected = (sample - centre) @ axes.T
    low, high = projected.min(axis=0), projected.max(axis=0)
    low[0] = -orbit_radius
    corners = tuple(to_vector(centre + np.array(corner) @ axes) for corner in itertools.product(*zip(low, high)))
    return CameraGizmo(to_vector(centre), orbit_radius, direction, corners)
