"""One job, as a worker runs it: in a thread, in a process or on a cluster."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from viewpcgc import codec
from viewpcgc.app.batch.journal import JournalEntry, format_source_label, hash_file, hash_job_inputs
from viewpcgc.app.batch.naming import Job
from viewpcgc.app.batch.request import Status
from viewpcgc.app.failures import annotate_errors, format_error
from viewpcgc.codec.engines.devices import expect_many_jobs
from viewpcgc.codec.files import read_cloud, write_cloud
from viewpcgc.codec.files.atomic import create_atomic_path, write_atomically
from viewpcgc.codec.files.crs_units import get_length_unit
from viewpcgc.codec.runtime.pools import Cancelled
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.codec.settings import Settings

Writer = Callable[[Path, bool], list[str] | None]
"""Writes one output, whole or not at all, and may name what it left out. The flag lets it overwrite."""


@dataclass(frozen=True)
class Task:
    """A job with all that it needs. Paths are absolute, as a cluster's workers have other folders."""

    job: Job
    source: Path
    output_directory: Path
    settings: Settings
    weights: str
    journal_entries: dict[str, JournalEntry]
    overwrite: bool
    columns: tuple[str, ...] = ()


@dataclass
class TaskResult:
    """`figures` are fields of the report's row."""

    status: Status
    metrics: dict[str, Any] = field(default_factory=dict)
    journal_entries: list[JournalEntry] = field(default_factory=list)


def run_task(task: Task, progress: Progress) -> TaskResult:
    """Never raises: one bad file must not end the batch."""
    expect_many_jobs()
    try:
        with annotate_errors(task.job.source.path):
            progress(0)
            return _bring_up_to_date(task, progress)
    except Cancelled:
        return TaskResult("cancelled")
    except Exception as error:
        return TaskResult("failed", {"message": format_error(error)})


def _bring_up_to_date(task: Task, progress: Progress) -> TaskResult:
    started, decoding = time.perf_counter(), task.job.source.is_coded
    recipe = hash_job_inputs(task.source, None if decoding else task.settings, task.weights, task.columns)
    due = {kind: name for kind, name in task.job.outputs.items() if not _is_current(task, name, recipe)}
    if not due:
        return TaskResult("skipped", next(iter(task.journal_entries.values())).figures)

    figures, writers = (_decode if decoding else _encode)(task, progress)
    progress(0.95)
    in_the_way = (
        [] if task.overwrite else [kind for kind, name in due.items() if (task.output_directory / name).exists()]
    )
    left_out = [_confirm_same(task.output_directory / due[kind], writers[kind]) for kind in in_the_way]
    fresh = {kind: task.output_directory / name for kind, name in due.items() if kind not in in_the_way}
    left_out += [_write(path, writers[kind], task.overwrite) for kind, path in fresh.items()]

    remarks = [figures["message"], *(f"left out: {item}" for items in left_out for item in items)]
    figures |= {
        "source_bytes": task.source.stat().st_size,
        "seconds": time.perf_counter() - started,
        "message": _join_remarks(remarks),
    }
    label = format_source_label(task.source, task.output_directory)
    receipts = [
        JournalEntry(name, label, recipe, hash_file(task.output_directory / name), figures) for name in due.values()
    ]
    return TaskResult("done", figures, receipts)


def _is_current(task: Task, name: str, recipe: str) -> bool:
    """Also refuses, before any work, to replace what is known to be another result."""
    path, receipt = task.output_directory / name, task.journal_entries.get(name)
    if receipt is None or not path.exists():
        return False
    if receipt.recipe != recipe:
        cause = "was made from other settings or another version of the source"
    elif receipt.content != hash_file(path):
        cause = "has changed since it was written"
    else:
        return True
    if task.overwrite:
        return False
    raise FileExistsError(f"{path} {cause}; overwrite it (-f) or choose another folder")


def _confirm_same(path: Path, writer: Writer) -> list[str]:
    """A kill can come between an output and its receipt. Such a file is just what would be written now."""
    with tempfile.TemporaryDirectory() as folder:
        fresh = Path(folder, path.name)
        left_out = _write(fresh, writer)
        if hash_file(fresh) != hash_file(path):
            raise FileExistsError(f"{path} exists; overwrite it (-f) or choose another folder")
    return left_out


def _write(path: Path, writer: Writer, overwrite: bool = False) -> list[str]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return writer(path, overwrite) or []


def _encode(task: Task, progress: Progress) -> tuple[dict[str, Any], dict[str, Writer]]:
    cloud = read_cloud(task.source, task.columns)
    result = codec.compress(cloud, task.settings, scale_progress(progress, 0.05, 0.8))
    figures = _figures(result.info, result.notes, result.decoded) | _quality(cloud, result.decoded)

    def write_figure(path: Path, overwrite: bool) -> None:
        from viewpcgc.app.figure import save_figure

        with create_atomic_path(path, overwrite=overwrite) as draft:
            save_figure(draft, cloud, result, title=task.source.name)

    return figures, {
        "vpc": lambda path, overwrite: write_atomically(path, result.data, overwrite=overwrite),
        "ply": lambda path, overwrite: write_cloud(path, result.decoded, overwrite=overwrite),
        "figure": write_figure,
    }


def _decode(task: Task, progress: Progress) -> tuple[dict[str, Any], dict[str, Writer]]:
    data, settings = task.source.read_bytes(), task.settings
    cloud = codec.decode(data, progress=scale_progress(progress, 0, 0.9), **settings.runtime)
    figures = _figures(codec.inspect(data), [], cloud)
    return figures, {"ply": lambda path, overwrite: write_cloud(path, cloud, overwrite=overwrite)}


def _quality(source: codec.PointCloud, decoded: codec.PointCloud) -> dict[str, float | None]:
    from viewpcgc.codec.metrics import compare, luma_psnr, view_psnr

    geometry = compare(source.points, decoded.points, normals=source.normals)
    figures = {"d1_psnr": geometry.d1_psnr, "d2_psnr": geometry.d2_psnr}
    if decoded.colours is not None:
        figures |= {"luma_psnr": luma_psnr(source, decoded), "view_psnr": view_psnr(source, decoded)}
    return figures


def _figures(info: codec.FileInfo, notes: list[str], decoded: codec.PointCloud) -> dict[str, Any]:
    shared = ("alpha", "points", "bpp", "geometry_bpp", "voxel_size", "error_bound")
    message = _join_remarks([*notes, *(f"left out: {item}" for item in info.left_out)])
    unit = get_length_unit(decoded.metadata)
    fields = {"bytes": info.size, "message": message, "decoded_points": len(decoded), "length_unit": unit and unit.name}
    return {name: getattr(info, name) for name in shared} | fields


def _join_remarks(remarks: list[str]) -> str:
    """Separate the remarks by a semicolon, or by a space after one that is a sentence."""
    return "; ".join(filter(None, remarks)).replace(".; ", ". ")
