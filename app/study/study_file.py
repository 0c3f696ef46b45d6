"""A study as a JSON file. Paths are relative to that file, so a directory of results can be moved."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from viewpcgc.app.study.model import ImportedPoint, Study, StudyCloud
from viewpcgc.app.study.runs import Quality, Run
from viewpcgc.codec.camera import Camera
from viewpcgc.codec.files.atomic import write_atomically
from viewpcgc.codec.settings import Grid, Settings

STUDY_SUFFIX = ".vpcstudy"
VERSION = 1
MAX_FILE_BYTES = 50_000_000


def serialise_study(study: Study, directory: Path) -> bytes:
    """`directory` is where the file will be."""

    def to_relative(path: Path | None) -> str | None:
        return Path(os.path.relpath(path.resolve(), directory.resolve())).as_posix() if path else None

    def serialise_run(run: Run) -> dict[str, Any]:
        fields = {name: getattr(run, name) for name in _RUN_FIELDS}
        return fields | {
            "path": to_relative(run.path),
            "settings": _to_fields(run.settings),
            "quality": asdict(run.quality),
        }

    clouds = [
        {
            "name": cloud.name,
            "path": to_relative(cloud.path),
            "fingerprint": cloud.fingerprint,
            "point_count": cloud.point_count,
            "settings": _to_fields(cloud.settings),
            "runs": [serialise_run(run) for run in cloud.runs if run.codec],
        }
        for cloud in study.list_clouds()
        if cloud.fingerprint
    ]
    header = {"version": VERSION, "anchor": study.anchor, "published": study.published}
    points = [asdict(point) for point in study.points]
    return json.dumps(header | {"clouds": clouds, "points": points}, indent=1).encode() + b"\n"


def write_study(path: Path, study: Study) -> None:
    if path.suffix.lower() != STUDY_SUFFIX:
        raise ValueError(f"{path}: a study's name must end in {STUDY_SUFFIX}")
    write_atomically(path, serialise_study(study, path.parent))


def read_study(path: Path) -> Study:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{path}: has {size:,} bytes, and a study may have {MAX_FILE_BYTES:,}")
    directory = path.resolve().parent
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] != VERSION:
            raise ValueError(f"its version is {fields['version']!r}, and this release reads version {VERSION}")
        clouds = [_parse_cloud(cloud, directory) for cloud in fields["clouds"]]
        points = [_parse_point(point) for point in fields["points"]]
        return Study(clouds, points, str(fields["anchor"] or "") or None, bool(fields["published"]))
    except KeyError as error:
        raise ValueError(f"{path}: is not a valid study: it has no {error}") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path}: is not a valid study: {error}") from error


def _parse_rate(value: Any) -> float:
    if not 0 < float(value) < 1e30:
        raise ValueError(f"the rate {value!r} is not a finite number above 0")
    return float(value)


_RUN_FIELDS: dict[str, Callable[[Any], Any]] = {
    "codec": str,
    "label": str,
    "size": int,
    "property_size": int,
    "bpp": _parse_rate,
    "geometry_bpp": _parse_rate,
    "geometry_only": bool,
    "encode_seconds": float,
    "recoloured": bool,
    "measured": bool,
}


def _parse_cloud(fields: dict[str, Any], directory: Path) -> StudyCloud:
    def to_absolute(text: str | None) -> Path | None:
        return Path(os.path.normpath(directory / text)) if text else None

    def parse_run(run: dict[str, Any]) -> Run:
        values: dict[str, Any] = {
            name: parse(run[name]) for name, parse in _RUN_FIELDS.items() if run.get(name) is not None
        }
        quality = Quality(**{name: float(value) for name, value in run["quality"].items() if value is not None})
        if not 0 <= (property_size := values.get("property_size", 0)) < values.get("size", 1):
            raise ValueError(f"the run {run['label']!r} has property_size {property_size}, outside its size")
        if run["path"] is None and run["settings"] is None:
            raise ValueError(f"the run {run['label']!r} has neither a path nor settings")
        return Run(quality=quality, path=to_absolute(run["path"]), settings=_parse_settings(run["settings"]), **values)

    identity = str(fields["name"]), to_absolute(fields["path"]), str(fields["fingerprint"])
    runs = [parse_run(run) for run in fields["runs"]]
    return StudyCloud(*identity, int(_parse_rate(fields["point_count"])), _parse_settings(fields["settings"]), runs)


def _parse_point(fields: dict[str, Any]) -> ImportedPoint:
    values = {name: (_parse_rate if "bpp" in name else float)(value) for name, value in fields["values"].items()}
    codec, cloud, label = (str(fields[name]) for name in ("codec", "cloud", "label"))
    return ImportedPoint(codec, cloud, label, values, bool(fields["geometry_only"]))


def _to_fields(settings: Settings | None) -> dict[str, Any] | None:
    """The settings that are not defaults. The device and engine do not change a file, and may be absent elsewhere."""
    if settings is None:
        return None
    defaults = asdict(Settings())
    fields = asdict(settings) | {"model": settings.model and str(Path(settings.model).absolute())}
    return {
        name: value for name, value in fields.items() if value != defaults[name] and name not in ("device", "engine")
    }


def _parse_settings(fields: dict[str, Any] | None) -> Settings | None:
    if fields is None:
        return None
    nested: dict[str, Any] = {}
    if camera := fields.get("camera"):
        nested["camera"] = Camera(tuple(camera["direction"]), tuple(camera["up"]))
    if grid := fields.get("grid"):
        nested["grid"] = Grid(tuple(grid["origin"]), grid["step"], grid["automatic"])
    return Settings(**fields | nested)
