"""A saved viewpoint: all that is needed to draw the same picture again."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from viewpcgc.codec.files.atomic import write_atomically
from viewpcgc.widgets.scene.point_filter import NO_FILTER, CropBox, PointFilter
from viewpcgc.widgets.scene.pose import Pose, Vector
from viewpcgc.widgets.scene.region import MAX_REGIONS, Region
from viewpcgc.widgets.scene.style import MODES, PROPERTY

MAX_FILE_BYTES = 100_000


@dataclass(frozen=True)
class CameraState:
    """`aspect` is the view's width over its height."""

    pose: Pose
    aspect: float = 1.0
    mode: str = "plain"
    point_scale: float = 1.0
    regions: tuple[Region, ...] = ()
    point_filter: PointFilter = NO_FILTER


def write_camera_state(path: Path, shot: CameraState) -> None:
    fields = asdict(shot.pose) | {"aspect": shot.aspect, "mode": shot.mode, "point_scale": shot.point_scale}
    fields["regions"] = [asdict(region.pose) for region in shot.regions]
    if (box := shot.point_filter.box) != CropBox():
        low, high = ([limit if math.isfinite(limit) else None for limit in side] for side in (box.low, box.high))
        fields["crop"] = {"low": low, "high": high, "axes": box.axes}
    if shot.point_filter.hidden_classes:
        fields["hidden_classes"] = sorted(shot.point_filter.hidden_classes)
    write_atomically(path, json.dumps(fields, indent=2).encode() + b"\n")


def read_camera_state(path: Path) -> CameraState:
    with path.open("rb") as file:
        text = file.read(MAX_FILE_BYTES)
    try:
        fields = json.loads(text)
        pose = _pose(fields)
        regions = tuple(Region(_pose(region)) for region in fields.get("regions", []))
        mode = fields.get("mode", "plain")
        if mode not in MODES and not str(mode).startswith(PROPERTY):
            raise ValueError(f"the mode must be one of {', '.join(MODES)} or {PROPERTY}NAME, not {mode!r}")
        if len(regions) > MAX_REGIONS:
            raise ValueError(f"it has {len(regions)} regions, and may have {MAX_REGIONS}")
        return CameraState(
            pose,
            _positive(fields.get("aspect", 1)),
            mode,
            _positive(fields.get("point_scale", 1)),
            regions,
            _parse_filter(fields),
        )
    except KeyError as error:
        raise ValueError(f"{path}: is not a saved viewpoint: it has no {error}") from error
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path}: is not a saved viewpoint: {error}") from error


def _parse_filter(fields: dict[str, Any]) -> PointFilter:
    box = CropBox()
    if crop := fields.get("crop"):
        first, second, third = map(_vector, crop.get("axes", box.axes))
        box = CropBox(
            _parse_limits(crop["low"], -math.inf), _parse_limits(crop["high"], math.inf), (first, second, third)
        )
    return PointFilter(box, frozenset((str(name), float(value)) for name, value in fields.get("hidden_classes", ())))


def _parse_limits(limits: Any, open_limit: float) -> Vector:
    x, y, z = (open_limit if limit is None else float(limit) for limit in limits)
    return x, y, z


def _pose(fields: dict[str, Any]) -> Pose:
    centre, direction, up = (_vector(fields[name]) for name in ("centre", "direction", "up"))
    pose = Pose(centre, direction, up, _positive(fields["half_height"]))
    if min(math.hypot(*pose.direction), math.hypot(*pose.up)) < 1e-30:
        raise ValueError(f"its direction {pose.direction} and up {pose.up} must not be zero")
    return pose


def _vector(values: Any) -> Vector:
    x, y, z = map(float, values)
    if not math.hypot(x, y, z) < 1e100:
        raise ValueError(f"{values} is out of range")
    return x, y, z


def _positive(value: Any) -> float:
    if not 1e-30 < float(value) < 1e30:
        raise ValueError(f"{value} is not a usable size")
    return float(value)
