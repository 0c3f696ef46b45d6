"""The pose of the virtual camera."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Camera:
    """An orthographic camera that looks along `direction` and frames the whole cloud."""

    direction: tuple[float, float, float] = (0.0, 0.0, -1.0)
    up: tuple[float, float, float] = (0.0, 1.0, 0.0)
