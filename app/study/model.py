"""A study: the rate points of several codecs on several clouds, and the anchor that they are compared with."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from viewpcgc.app.anchors import get_standard_name
from viewpcgc.app.study.curve_csv import convert_sizes_to_bpp, read_curve_rows
from viewpcgc.app.study.directory import CLOUD_SUFFIXES
from viewpcgc.app.study.document import Document, make_sample_document, open_document
from viewpcgc.app.study.entries import make_codec_output
from viewpcgc.app.study.runs import OURS, CodecOutput, Run
from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.runtime.progress import ignore_progress
from viewpcgc.codec.settings import Settings

MAX_FINGERPRINT_ROWS = 2_000_000


@dataclass(frozen=True)
class ImportedPoint:
    """A rate point from a CSV file. `values` has the keys of `Run.values`."""

    codec: str
    cloud: str
    label: str
    values: dict[str, float]
    geometry_only: bool


@dataclass(eq=False)
class StudyCloud:
    """One cloud's runs. A cloud that only a CSV file names has no path and no fingerprint.

    settings: ViewPCGC's curve goes through the runs that differ from these only in their rate.
    """

    name: str
    path: Path | None = None
    fingerprint: str = ""
    point_count: int = 0
    settings: Settings | None = None
    runs: list[Run] = field(default_factory=list)

    def open_document(self, runtime: Mapping[str, Any], columns: Sequence[str] = ()) -> Document:
        document = open_document(self.path, runtime, ignore_progress, columns) if self.path else make_sample_document()
        if compute_fingerprint(document.cloud) != self.fingerprint:
            raise ValueError(f"{self.path}: has changed since the study measured it")
        return document

    def add_run(self, run: Run) -> None:
        """`run` replaces an earlier run of the same settings or file."""
        keys = [_get_run_key(each) for each in self.runs]
        if (key := _get_run_key(run)) in keys:
            self.runs[keys.index(key)] = run
        else:
            self.runs.append(run)


@dataclass
class Study:
    """With no `anchor`, ViewPCGC is compared with each other codec. `published` includes the stored curves."""

    clouds: list[StudyCloud] = field(default_factory=list)
    points: list[ImportedPoint] = field(default_factory=list)
    anchor: str | None = None
    published: bool = True

    def add_cloud(self, document: Document) -> StudyCloud:
        """The entry for this content. A file that has moved keeps its runs, and one that has changed has none."""
        fingerprint = compute_fingerprint(document.cloud)
        if (cloud := next((each for each in self.clouds if each.fingerprint == fingerprint), None)) is None:
            self.clouds.append(cloud := StudyCloud("", None, fingerprint, len(document.cloud)))
        if not cloud.name or cloud.path != document.path:
            name = get_standard_name(document.path) if document.path else document.name
            taken = {each.name for each in self.clouds if each is not cloud}
            candidates = (name, *(f"{name} ({number})" for number in range(2, len(taken) + 2)))
            cloud.name, cloud.path = next(each for each in candidates if each not in taken), document.path
        cloud.runs[:] = [run for run in cloud.runs if run.codec]  # A plain comparison of two files ends here.
        return cloud

    def list_clouds(self) -> list[StudyCloud]:
        """The clouds that have something to compare, then those that only CSV files name."""
        names = dict.fromkeys(point.cloud for point in self.points)
        unmatched = {_normalise_name(name): name for name in reversed(names) if not self.find_cloud(name)}
        compared = [
            cloud
            for cloud in self.clouds
            if sum(bool(run.codec) for run in cloud.runs) > 1
            or any(run.codec and not run.settings for run in cloud.runs)
            or self.get_points(cloud)
        ]
        return compared + [StudyCloud(name) for name in names if name in unmatched.values()]

    def list_codecs(self) -> list[str]:
        """The codecs that the user added, in the order that gives each its colour."""
        names = [run.codec for cloud in self.clouds for run in cloud.runs] + [point.codec for point in self.points]
        return [name for name in dict.fromkeys(names) if name not in ("", OURS)]

    def find_cloud(self, name: str) -> StudyCloud | None:
        """The cloud of that name, or the only one whose name starts with it, as longdress_vox10_1300 does."""
        key, names = _normalise_name(name), [_normalise_name(cloud.name) for cloud in self.clouds]
        exact = [cloud for cloud, own in zip(self.clouds, names, strict=True) if own == key]
        longer = [cloud for cloud, own in zip(self.clouds, names, strict=True) if own.startswith(f"{key}_")]
        return exact[0] if exact else longer[0] if len(longer) == 1 else None

    def get_points(self, cloud: StudyCloud) -> list[ImportedPoint]:
        names = {
            name
            for name in {point.cloud for point in self.points}
            if _normalise_name(name) == _normalise_name(cloud.name) or self.find_cloud(name) is cloud
        }
        return [point for point in self.points if point.cloud in names]

    def import_curves(self, path: Path, default_cloud: StudyCloud | None) -> list[tuple[StudyCloud, CodecOutput]]:
        """Adds a CSV file's points, and returns the decoded clouds that it lists for measuring.

        The file's curves replace imported ones of the same codec, cloud and metrics. After an error nothing is added.
        """
        points, outputs = [], []
        for row in read_curve_rows(path):
            cloud = self.find_cloud(row.cloud) if row.cloud else default_cloud
            if not row.cloud and cloud is None:
                raise ValueError(f"{row.location}: needs a cloud column, as the study has {len(self.clouds)} clouds")
            if cloud is None and not row.values.keys() & {"bpp", "geometry_bpp"}:
                raise ValueError(f"{row.location}: needs the cloud {row.cloud!r}, which is not in the study")
            if row.decoded and cloud:
                size, geometry_size = (f"{row.values[name]:.0f}" if name in row.values else "" for name in _SIZES)
                decoded = path.absolute().parent / row.decoded
                outputs.append(
                    (cloud, make_codec_output(row.codec, decoded, row.bitstream or size, geometry_size, path.parent))
                )
                continue
            values = row.values | (convert_sizes_to_bpp(row.values, cloud.point_count) if cloud else {})
            points.append(
                ImportedPoint(row.codec, cloud.name if cloud else row.cloud, row.label, values, row.geometry_only)
            )
        replaced = set(map(_get_curve_key, points))
        self.points = [point for point in self.points if _get_curve_key(point) not in replaced] + points
        return outputs

    def remove_codec(self, codec: str) -> None:
        self.points = [point for point in self.points if point.codec != codec]
        for cloud in self.clouds:
            cloud.runs[:] = [run for run in cloud.runs if run.codec != codec]
        if self.anchor == codec:
            self.anchor = None


_SIZES = ("bytes", "geometry_bytes")


def _get_run_key(run: Run) -> tuple[object, ...]:
    return run.settings and replace(run.settings, device=None, engine="builtin"), run.path, run.codec


def _get_curve_key(point: ImportedPoint) -> tuple[str, str, frozenset[str]]:
    return point.codec, _normalise_name(point.cloud), frozenset(point.values)


def strip_rate(settings: Settings) -> Settings:
    """What the runs of one curve have in common. An error bound given by itself is a rate too."""
    bound = settings.max_error if settings.sets_rate else None
    rate: dict[str, Any] = {
        "alpha": None,
        "bpp": None,
        "psnr": None,
        "size": None,
        "max_error": bound,
        "lossless": False,
    }
    return replace(settings, **rate, device=None, engine="builtin")


def is_on_curve(run: Run, settings: Settings | None) -> bool:
    return not (run.settings and settings) or strip_rate(run.settings) == strip_rate(settings)


def compute_fingerprint(cloud: PointCloud) -> str:
    """A CRC of the points, colours and properties. Above MAX_FINGERPRINT_ROWS it covers evenly spaced rows."""
    checksum, step = 0, 1 + len(cloud) // MAX_FINGERPRINT_ROWS
    for values in (cloud.points, cloud.colours, *cloud.properties.values()):
        if values is not None:
            checksum = zlib.crc32(np.ascontiguousarray(values[::step]).data, checksum)
    return f"{len(cloud)}-{checksum:08x}"


def _normalise_name(name: str) -> str:
    key = name.casefold().replace("\\", "/")
    if key.endswith(CLOUD_SUFFIXES):
        key = get_standard_name(key)
    return re.sub(r"[\W_]+", "_", key).strip("_")
