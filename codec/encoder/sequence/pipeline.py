"""From input frames to a sequence file: scan, group, run the passes on a pool, and assemble."""

import heapq
import os
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import batched, chain
from pathlib import Path
from typing import BinaryIO

from viewpcgc.codec.container.sequence import FrameIndex, FrameRecord, write_sequence
from viewpcgc.codec.container.sequence_info import SequenceInfo, describe_sequence, format_frames
from viewpcgc.codec.container.source import ByteSource
from viewpcgc.codec.encoder.sequence.checkpoints import CheckpointStore
from viewpcgc.codec.encoder.sequence.group import FrameResult, GroupTask, plan_group
from viewpcgc.codec.encoder.sequence.passes import SIZE_TOLERANCE, BudgetError, BudgetSearch, CodedPass
from viewpcgc.codec.encoder.sequence.settings import SequenceSettings
from viewpcgc.codec.encoder.sequence.sources import FrameSource, scan_frames
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.files.atomic import open_atomically
from viewpcgc.codec.results import CompressedSequence
from viewpcgc.codec.runtime.pools import Pool, map_tasks
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.codec.runtime.sequence_pool import create_sequence_pool

_SCAN_PROGRESS = 0.02
_MAX_NAME_PREFIX = 50


def check_sequence_output(output: Path, frames: list[FrameSource], overwrite: bool) -> None:
    """Refuse, before any work, an output that cannot or must not be written."""
    if output.is_dir() or not output.parent.is_dir():
        raise SettingsError(f"{output}: the output must be a file in a directory that exists")
    if not output.exists():
        return
    if any(frame.path and frame.path.exists() and output.samefile(frame.path) for frame in frames):
        raise SettingsError(f"{output}: is also a frame, and inputs are never overwritten")
    if not overwrite:
        raise FileExistsError(f"{output}: exists, and overwrite is false")


class SequenceEncoder:
    """Encodes `frames` to `output`. Finished groups are checkpointed beside it, or else in `scratch_directory`."""

    def __init__(
        self, frames: list[FrameSource], output: Path, settings: SequenceSettings, scratch_directory: Path,
        progress: Progress,
    ) -> None:  # fmt: skip
        self._output, self._settings, self._progress = output, settings, progress
        self._finished_fraction = _SCAN_PROGRESS
        model = settings.frame.model and Path(settings.frame.model).absolute()
        parent = output.parent if output.is_file() or not output.exists() else scratch_directory
        self._checkpoints = CheckpointStore(parent / f".{output.name[:_MAX_NAME_PREFIX]}.groups", model)
        self._frames, grid, on_grid = scan_frames(frames, settings.frame, scale_progress(progress, 0, _SCAN_PROGRESS))
        self._frame_settings = replace(
            settings.frame, grid=grid, voxel_size=None, bits=None, size=None, bpp=None, model=model
        )
        self._may_scale_grid = not (
            on_grid or settings.frame.sets_step or settings.frame.max_error or settings.frame.offsets
        )
        periods = batched(self._frames, settings.intra_period, strict=False)
        occupied = ([frame for frame in period if frame.point_count] for period in periods)
        self._groups = [plan_group(group) for group in occupied if group]
        self._counts = len(self._frames), sum(frame.point_count for frame in self._frames)

    def encode(self, jobs: int | None, scheduler: str | None, overwrite: bool) -> CompressedSequence:
        budget = self._settings.compute_budget(*self._counts)
        with closing(create_sequence_pool(jobs, scheduler, len(self._groups), len(self._frames))) as pool:
            coded = self._encode_groups(pool, budget)
        info = self._write_output(coded, overwrite)
        self._checkpoints.clear()
        notes = self._collect_notes(coded.frames)
        targets = [frame.target_met for frame in coded.frames if frame.target_met is not None]
        if budget is not None:
            within_tolerance = info.size >= (1 - SIZE_TOLERANCE) * budget
            targets = [within_tolerance or not self._settings.frame.bpp]
            if not within_tolerance:
                notes.append(f"The nearest file within {self._format(budget)} takes {self._format(info.size)}.")
        return CompressedSequence(info, notes, all(targets) if targets else None)

    def _encode_groups(self, pool: Pool, budget: int | None) -> CodedPass:
        if budget is None:
            return self._run_pass(pool, [GroupTask(group, self._frame_settings) for group in self._groups], 1.0)
        search = BudgetSearch(
            self._groups,
            self._frame_settings,
            budget,
            partial(self._run_pass, pool),
            self._measure,
            self._may_scale_grid,
        )
        try:
            return search.find_pass()
        except BudgetError as error:
            self._checkpoints.clear()
            raise SettingsError(
                f"a ceiling of {self._format(budget)} is too low: with these settings the sequence takes at least "
                f"about {self._format(error.min_size)}. A larger voxel size or fewer kept properties lower that."
            ) from None

    def _run_pass(self, pool: Pool, tasks: list[GroupTask], fraction: float) -> CodedPass:
        start = self._finished_fraction
        self._finished_fraction += fraction * (1 - start)
        results = [self._checkpoints.load_results(task) or [] for task in tasks]
        pending = [position for position, frames in enumerate(results) if not frames]
        progress = scale_progress(self._progress, start, self._finished_fraction)
        with closing(map_tasks(pool, [tasks[position] for position in pending], progress)) as finished:
            for number, frames in finished:
                self._checkpoints.save_results(tasks[pending[number]], frames)
                results[pending[number]] = [result for result, _ in frames]
        return CodedPass(tasks, results)

    def _write_frames(self, stream: BinaryIO, coded: CodedPass) -> int:
        records = chain.from_iterable(map(self._checkpoints.iterate_records, coded.tasks, coded.results))
        empty = ((frame.index, FrameRecord(None)) for frame in self._frames if not frame.point_count)
        frames = (record for _, record in heapq.merge(records, empty, key=lambda pair: pair[0]))
        return write_sequence(stream, frames, [frame.name for frame in self._frames], self._settings.fps)

    def _measure(self, coded: CodedPass) -> int:
        with open(os.devnull, "wb") as stream:
            return self._write_frames(stream, coded)

    def _write_output(self, coded: CodedPass, overwrite: bool) -> SequenceInfo:
        with tempfile.TemporaryFile() as file:
            self._write_frames(file, coded)
            info = describe_sequence(FrameIndex(ByteSource(file)))
            file.seek(0)
            with open_atomically(self._output, overwrite=overwrite) as stream:
                shutil.copyfileobj(file, stream)
        return info

    def _format(self, size: float) -> str:
        return self._settings.format_size(size, *self._counts)

    def _collect_notes(self, results: list[FrameResult]) -> list[str]:
        """Return each kind of note once, with the frames that it applies to. Numbers are those of the first."""
        notes = [(result.index, note) for result in results for note in result.notes]
        usual_fields = Counter(frame.fields for frame in self._frames if frame.point_count).most_common(1)[0][0]
        for frame in self._frames:
            if not frame.point_count:
                notes.append((frame.index, "There are no points, so an empty frame is stored."))
            elif fields := frame.fields ^ usual_fields:
                notes.append((frame.index, f"These fields differ from most frames': {', '.join(sorted(fields))}."))
        kinds = defaultdict[str, dict[int, str]](dict)
        for index, note in sorted(notes, key=lambda pair: pair[0]):
            kinds[re.sub(r"[0-9][0-9.,e+-]*", "", note)][index] = note
        names = [frame.name for frame in self._frames]
        return [
            ("" if len(texts) == len(names) else f"In {format_frames(texts, names)}: ") + texts[min(texts)]
            for texts in kinds.values()
        ]
