"""Random access to the frames of a sequence file."""

import operator
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from viewpcgc.codec.container.contents import Contents
from viewpcgc.codec.container.info import FileInfo, describe_contents
from viewpcgc.codec.container.sequence import FrameIndex
from viewpcgc.codec.container.sequence_info import SequenceInfo, describe_sequence, make_frame_error
from viewpcgc.codec.container.source import FileSource, open_source
from viewpcgc.codec.decoder.footprint import check_decoding_fits
from viewpcgc.codec.errors import CorruptFileError
from viewpcgc.codec.results import DecodedCloud
from viewpcgc.codec.runtime.progress import Progress, ignore_progress, scale_progress

if TYPE_CHECKING:
    from viewpcgc.codec.decoder.assembly import DecodedFrame


class SequenceReader:
    """An open sequence file; docs/sequences.md describes its members. Use it from one thread at a time.

    It caches the references of the last frame read, so reading in display order decodes each frame once.
    """

    def __init__(self, source: FileSource, runtime: dict[str, Any]) -> None:
        with ExitStack() as stack:
            self._index = FrameIndex(stack.enter_context(open_source(source)))
            self.close = stack.pop_all().close
        self.fps, self.names = self._index.fps, self._index.names
        self._runtime = runtime
        self._cache: dict[int, DecodedFrame | None] = {}
        self._first_uses, self._last_uses = [*range(len(self))], [*range(len(self))]
        for index, references in enumerate(self._index.references):
            for reference in references:
                self._first_uses[reference] = min(self._first_uses[reference], index)
                self._last_uses[reference] = max(self._last_uses[reference], index)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[DecodedCloud]:
        return map(self.read_frame, range(len(self)))

    def __getitem__(self, index: int) -> DecodedCloud:
        return self.read_frame(index)

    @property
    def references(self) -> list[tuple[int, ...]]:
        return self._index.references

    @property
    def sizes(self) -> list[int]:
        return self._index.sizes

    def describe_frame(self, index: int) -> FileInfo | None:
        """Verify and describe one frame's record. None for an empty frame."""
        contents = self._index.read_contents(index)
        return describe_contents(contents, self.sizes[index]) if contents else None

    @cached_property
    def info(self) -> SequenceInfo:
        """The description of every frame, for which the whole file is verified."""
        return describe_sequence(self._index)

    def read_frame(self, index: int, progress: Progress = ignore_progress) -> DecodedCloud:
        """Decode one frame, reading only its record and those of the frames that it depends on."""
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"frame {index} is out of range: the sequence has {len(self):,} frames")
        frame = self._decode_with_references(index % len(self), progress)
        progress(1.0)
        return frame.build_cloud() if frame else DecodedCloud(np.empty((0, 3)))

    def _decode_with_references(self, target: int, progress: Progress) -> DecodedFrame | None:
        missing = self._find_dependencies(target, stop_at=self._cache.keys())
        order = [index for index in TopologicalSorter(missing).static_order() if index in missing]
        final_positions = {reference: position for position, index in enumerate(order) for reference in missing[index]}
        reusable = {index for index in self._find_dependencies(target) if self._last_uses[index] >= target}
        # A frame that falls back to intra must not evict the references of the frames around it.
        reusable |= {index for index in self._cache if self._first_uses[index] <= target <= self._last_uses[index]}
        records = {index: self._read_record(index) for index in order}  # Refuses a lost frame before any decoding.
        for position in range(len(order) + 1):
            self._cache = {
                index: frame
                for index, frame in self._cache.items()
                if index in reusable or final_positions.get(index, -1) >= position
            }
            if position < len(order):
                step_progress = scale_progress(progress, position / len(order), (position + 1) / len(order))
                index = order[position]
                self._cache[index] = self._decode(index, records.pop(index), step_progress)
        return self._cache[target]

    def _find_dependencies(self, target: int, stop_at: Container[int] = ()) -> dict[int, tuple[int, ...]]:
        """Return the references of `target` and of each frame that it depends on, short of those in `stop_at`."""
        found, pending = {}, [target]
        while pending:
            if (index := pending.pop()) not in found and index not in stop_at:
                found[index] = self.references[index]
                pending += found[index]
        return found

    def _read_record(self, index: int) -> Contents | None:
        with self._name_lost_frames(index):
            return self._index.read_contents(index)

    def _decode(self, index: int, contents: Contents | None, progress: Progress) -> DecodedFrame | None:
        from viewpcgc.codec.decoder.frame import decode_frame  # Loads numba, which opening a file does not need.

        if contents is None:
            return None
        references = {other - index: frame for other in self.references[index] if (frame := self._cache[other])}
        with self._name_lost_frames(index):
            check_decoding_fits(contents)
            return decode_frame(contents, references, progress, **self._runtime)

    @contextmanager
    def _name_lost_frames(self, index: int) -> Iterator[None]:
        try:
            yield
        except CorruptFileError as error:
            raise make_frame_error(self._index, {index: error}) from error
