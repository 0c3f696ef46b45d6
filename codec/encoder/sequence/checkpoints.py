"""Finished tasks on disk, from which the sequence file is assembled and an interrupted encode resumes."""

import hashlib
import json
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from viewpcgc.codec.container.contents import VERSION
from viewpcgc.codec.container.layout import unpack_contents
from viewpcgc.codec.container.sequence import FrameRecord
from viewpcgc.codec.encoder.sequence.group import FrameResult, GroupTask
from viewpcgc.codec.files.atomic import open_atomically

_RESULTS_NAME = "results.json"
_SUFFIX = ".group"


class CheckpointStore:
    """One ZIP archive for each task in `directory`, named by the hash of all that determines its result."""

    def __init__(self, directory: Path, model: str | Path | None) -> None:
        self._directory = directory
        self._salt = VERSION, model and hashlib.sha256(Path(model).read_bytes()).hexdigest()

    def load_results(self, task: GroupTask) -> list[FrameResult] | None:
        """Return the results of `task`, or None if its checkpoint is missing or corrupt."""
        errors = OSError, ValueError, TypeError, KeyError, zipfile.BadZipFile
        with suppress(*errors), zipfile.ZipFile(self._get_path(task)) as archive:
            if archive.testzip() is None:
                return [FrameResult(**fields) for fields in json.loads(archive.read(_RESULTS_NAME))]
        return None

    def save_results(self, task: GroupTask, frames: list[tuple[FrameResult, bytes]]) -> None:
        self._directory.mkdir(exist_ok=True)
        with open_atomically(self._get_path(task)) as stream, zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(_RESULTS_NAME, json.dumps([asdict(result) for result, _ in frames]))
            for result, data in frames:
                archive.writestr(str(result.index), data)

    def iterate_records(self, task: GroupTask, results: list[FrameResult]) -> Iterator[tuple[int, FrameRecord]]:
        """Yield the index and the record of each frame of `task`, in display order."""
        with zipfile.ZipFile(self._get_path(task)) as archive:
            for result in sorted(results, key=lambda result: result.index):
                contents = unpack_contents(archive.read(str(result.index)))
                yield result.index, FrameRecord(contents, tuple(result.references))

    def clear(self) -> None:
        for path in self._directory.glob(f"*{_SUFFIX}"):
            path.unlink()
        with suppress(OSError):  # The directory does not exist, or holds a file that is not a checkpoint.
            self._directory.rmdir()

    def _get_path(self, task: GroupTask) -> Path:
        settings = replace(task.settings, model=None, device=None, engine="builtin")
        jobs = [(job.source.index, job.source.digest, job.source.columns, job.references) for job in task.jobs]
        key = self._salt, settings, settings.sets_step, jobs, task.base_quality, task.rate
        return self._directory / (hashlib.sha256(repr(key).encode()).hexdigest()[:32] + _SUFFIX)
