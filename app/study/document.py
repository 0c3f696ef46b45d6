"""A cloud that has been opened to be looked at."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from viewpcgc.app.anchors import get_dataset
from viewpcgc.app.axis_scale import compute_axis_scale, resolve_axis_units
from viewpcgc.app.failures import annotate_errors
from viewpcgc.codec.cloud import COLOUR_NAMES, PointCloud
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.files.crs_units import get_units
from viewpcgc.codec.runtime.progress import Progress
from viewpcgc.codec.settings import COLOUR
from viewpcgc.codec.units import Units
from viewpcgc.widgets.scene.layer import Layer, infer_up_axis, make_layer
from viewpcgc.widgets.scene.point_filter import PointFilter
from viewpcgc.widgets.scene.pose import UP_AXES, Vector

if TYPE_CHECKING:
    from viewpcgc.codec.container.info import FileInfo


@dataclass(frozen=True, eq=False)
class Document:
    """The generated sample and a crop have no path and no size. Only a .vpc file has `info` and `view`.

    parent: the document that a crop was taken from.
    frame_name: of a frame of the sequence file at `path`.
    axis_scale: the factor on each axis that brings it to the unit of z, in which the cloud is drawn and measured.
    """

    cloud: PointCloud
    layer: Layer
    units: Units | None
    axis_scale: np.ndarray
    up: Vector
    path: Path | None = None
    size: int | None = None
    info: FileInfo | None = None
    view: np.ndarray | None = None
    decode_seconds: float | None = None
    parent: Document | None = None
    frame_name: str = ""

    @property
    def name(self) -> str:
        if self.parent:
            return f"{self.parent.name.removesuffix(' (crop)')} (crop)"
        if self.path and self.frame_name:
            return f"{self.path.name}: {self.frame_name}"
        return self.path.name if self.path else "Sample"

    @property
    def source_path(self) -> Path | None:
        """The file that the points came from, also for a crop."""
        return self.parent.source_path if self.parent else self.path

    @property
    def fields(self) -> list[str]:
        """The names that `keep` can choose from."""
        if self.cloud.colours is None:
            return list(self.cloud.properties)
        return [COLOUR, *(name for name in self.cloud.properties if name not in COLOUR_NAMES)]

    @cached_property
    def normals(self) -> np.ndarray:
        """Kept, since estimating them is most of the work of each D2."""
        from viewpcgc.codec.metrics import estimate_normals

        own = self.cloud.normals
        return estimate_normals(self.layer.points) if own is None else own

    def get_unit_name(self, given: str | None = None) -> str:
        """The name of the unit of lengths, or "" if neither the user has `given` one nor the file."""
        return given or (self.units.vertical.name if self.units else "")

    def build_layer(self, other: PointCloud, *, related: bool) -> Layer:
        """Another cloud in this one's coordinates. A `related` one was decoded from it."""
        return _layer(other, self.axis_scale, self.layer if related else None)


def make_document(cloud: PointCloud, path: Path | None = None) -> Document:
    units, axes = get_units(cloud.metadata), resolve_axis_units(cloud)
    axis_scale = compute_axis_scale(cloud, axes)
    layer = _layer(cloud, axis_scale, None)
    is_survey = axes or {"las", "scans"} & set(cloud.metadata) or get_dataset(str(path)) == "MVUB"
    axis = {"y": "Y", "z": "Z"}.get(cloud.metadata.get("up_axis", ""), "Z" if is_survey else None)
    return Document(cloud, layer, units, axis_scale, UP_AXES[axis] if axis else infer_up_axis(layer), path)


def crop_document(document: Document, point_filter: PointFilter) -> Document:
    cloud = replace(document.cloud.select_rows(point_filter.compute_mask(document.layer)), notes=[])
    layer = document.build_layer(cloud, related=False)
    return Document(cloud, layer, document.units, document.axis_scale, document.up, parent=document)


def make_sample_document() -> Document:
    from viewpcgc.app.sample import generate_sample_cloud

    return make_document(generate_sample_cloud())


def open_document(path: Path, runtime: Mapping[str, Any], progress: Progress, columns: Sequence[str] = ()) -> Document:
    """`runtime` has the model, device and engine that decode a .vpc file. `columns` names those of a text file."""
    if path.suffix.lower() != ".vpc":
        return replace(make_document(read_cloud(path, columns), path), size=path.stat().st_size)

    from viewpcgc.codec import decode, inspect

    data = path.read_bytes()
    with annotate_errors(path):
        info = inspect(data)
        start = time.perf_counter()
        decoded = decode(data, progress=progress, **runtime)
    seconds = time.perf_counter() - start
    return replace(make_document(decoded, path), size=len(data), info=info, view=decoded.view, decode_seconds=seconds)


def _layer(cloud: PointCloud, axis_scale: np.ndarray, like: Layer | None) -> Layer:
    from viewpcgc.codec.grid.spacing import count_distinct_points

    points = np.require(cloud.points if (axis_scale == 1).all() else cloud.points * axis_scale, np.float64, ["C", "W"])
    layer = make_layer(points, cloud.colours, like, count_distinct_points(points))
    repeats = COLOUR_NAMES if cloud.colours is not None else ()
    plain = {name: values for name, values in cloud.properties.items() if values.ndim == 1 and name not in repeats}
    return replace(layer, properties={name: values for name, values in plain.items() if values.dtype.kind in "biuf"})
