"""A sequence's frames: which are in memory, which to load next, and each one's size and PSNR."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from viewpcgc.app.study.runs import Quality
from viewpcgc.app.study.sequence_file import SequenceFile, SequenceFrame

MAX_CACHE_BYTES = 4_000_000_000
FREE_MEMORY_FRACTION = 1 / 3


class FrameCache:
    """Holds frames from the playhead on, wrapping round, within a memory budget.

    A sequence has source `paths`, a coded `file`, or both. With both, every frame is also measured once.
    skipped: the frames that are empty or cannot be read.
    """

    def __init__(self, paths: Sequence[Path] = (), file: SequenceFile | None = None) -> None:
        import psutil

        self.paths, self.source_sizes = list(paths), [path.stat().st_size for path in paths]
        self.file, self.playhead = file, 0
        self.frames: dict[int, SequenceFrame] = {}
        self.qualities: dict[int, Quality] = {}
        self.skipped: set[int] = set()
        self._budget = min(MAX_CACHE_BYTES, FREE_MEMORY_FRACTION * psutil.virtual_memory().available)
        self._memory: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self.file.reader) if self.file else len(self.paths)

    @property
    def is_paired(self) -> bool:
        return bool(self.paths and self.file)

    @property
    def sizes(self) -> Sequence[int]:
        """Each frame's coded bytes, or else those of its source file."""
        return self.file.reader.sizes if self.file else self.source_sizes

    def set_file(self, file: SequenceFile) -> None:
        """Replaces the reconstructions. The originals stay in memory."""
        self.file, self.qualities, self.skipped = file, {}, set()
        self.frames = {index: SequenceFrame(frame.document) for index, frame in self.frames.items()}

    def is_ready(self, index: int) -> bool:
        return index in self.frames and not (self.is_paired and self.frames[index].result is None)

    def find_next_readable(self, index: int, step: int = 1) -> int:
        others = ((index + step * count) % len(self) for count in range(1, len(self)))
        return next((other for other in others if other not in self.skipped), index)

    def find_next_missing(self) -> int | None:
        """The frame to load next: for playback first, then for its PSNR."""
        missing = [index for index in self._list_cacheable() if not self.is_ready(index)]
        if self.is_paired and not missing:
            missing = [index for index in self._list_in_play_order() if index not in self.qualities]
        return next(iter(missing), None)

    def store_frame(self, index: int, frame: SequenceFrame) -> None:
        if frame.result:
            self.qualities[index] = frame.result.run.quality
        self._memory[index] = frame.memory
        self.frames[index] = frame
        self.frames = {index: self.frames[index] for index in self._list_cacheable() if index in self.frames}

    def list_psnrs(self, metric: str) -> np.ndarray:
        """By frame, and NaN where it is not measured."""
        psnrs = np.full(len(self), math.nan)
        psnrs[list(self.qualities)] = [getattr(quality, metric) or math.nan for quality in self.qualities.values()]
        return psnrs

    def _list_in_play_order(self) -> list[int]:
        indices = (*range(self.playhead, len(self)), *range(self.playhead))
        return [index for index in indices if index not in self.skipped]

    def _list_cacheable(self) -> list[int]:
        """At least the playhead's frame. One that was never loaded counts as the largest so far."""
        order, largest = self._list_in_play_order(), max(self._memory.values(), default=0)
        totals = np.cumsum([self._memory.get(index, largest) for index in order])
        return order[: max(1, int(np.searchsorted(totals, self._budget, "right")))]
