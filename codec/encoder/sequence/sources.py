"""A sequence's input frames: listed, named, and scanned once before any of them is coded."""

import hashlib
import os
import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.container.info import inspect
from viewpcgc.codec.container.layout import unpack_contents
from viewpcgc.codec.container.sequence import MAX_FRAMES, MAX_NAME_LENGTH
from viewpcgc.codec.decoder.frame import decode_frame
from viewpcgc.codec.encoder.preprocess.grid_selection import select_shared_grid
from viewpcgc.codec.encoder.preprocess.source import Source, validate_cloud
from viewpcgc.codec.encoder.preprocess.voxelisation import VoxelCloud
from viewpcgc.codec.errors import CloudError, EmptyCloudError, SettingsError
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.files.frames import find_frames
from viewpcgc.codec.runtime.progress import Progress, ignore_progress
from viewpcgc.codec.settings import Grid, Settings

_GRID_SAMPLE_COUNT = 3
_MAX_LISTED_FILES = 5

type FrameInput = str | os.PathLike[str] | PointCloud | ArrayLike
type SequenceInput = str | os.PathLike[str] | Iterable[FrameInput]


@dataclass(frozen=True)
class FrameSource:
    """One input frame, which is in memory (`cloud`) or in a file (`path`).

    spooled: whether `path` is a pickle that `list_frames` wrote.
    digest, point_count, fields: set by `scan_frames`. fields names the colour and the properties.
    """

    index: int
    name: str
    path: Path | None = None
    cloud: PointCloud | None = None
    spooled: bool = False
    columns: tuple[str, ...] = ()
    digest: str = ""
    point_count: int = 0
    fields: frozenset[str] = field(default=frozenset())

    @property
    def is_coded(self) -> bool:
        return self.path is not None and self.path.suffix.lower() == ".vpc"

    def read_cloud(self, runtime: dict[str, Any]) -> PointCloud:
        if self.path is None:
            return cast(PointCloud, self.cloud)
        if self.spooled:
            return pickle.loads(self.path.read_bytes())
        if self.is_coded:
            return decode_frame(unpack_contents(self.path), {}, ignore_progress, **runtime).build_cloud()
        return read_cloud(self.path, self.columns)

    def compute_digest(self) -> str:
        if self.path is None:
            return hashlib.sha256(pickle.dumps(self.cloud)).hexdigest()
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @contextmanager
    def annotate_errors(self) -> Iterator[None]:
        """Prefix the message of any error for bad input with this frame's index and name."""
        try:
            yield
        except ValueError as error:
            label = self.name if self.path is None or self.spooled else self.path.name
            error.args = (f"frame {self.index} ({label!r}): {str(error).removeprefix(f'{self.path}: ')}",)
            raise


def list_frames(
    frames: SequenceInput, names: Sequence[str] | None, columns: Sequence[str], spool_directory: Path
) -> tuple[list[FrameSource], list[str]]:
    """Return the frames and notes on skipped files. Clouds from an iterator are spooled to disk, not held."""
    notes = []
    if isinstance(frames, PointCloud) or (isinstance(frames, np.ndarray) and frames.ndim < 3):
        raise CloudError("frames must be a directory, or an iterable of paths or clouds, not a single cloud")
    if isinstance(frames, str | os.PathLike):
        frames, skipped = find_frames(Path(frames))
        if skipped:
            listed = ", ".join(repr(path.name) for path in skipped[:_MAX_LISTED_FILES])
            notes.append(f"Not taken as frames: {listed}{', ...' * (len(skipped) > _MAX_LISTED_FILES)}.")
    sources: list[FrameSource] = []
    for index, frame in enumerate(frames):
        if index == MAX_FRAMES:
            raise CloudError(f"a sequence may have at most {MAX_FRAMES:,} frames")
        source = _create_source(index, frame, tuple([columns] if isinstance(columns, str) else columns))
        if source.path is None and not isinstance(frames, list | tuple | np.ndarray):
            (path := spool_directory / str(index)).write_bytes(pickle.dumps(source.cloud))
            source = replace(source, path=path, cloud=None, spooled=True)
        sources.append(source)
    if not sources:
        raise CloudError("a sequence needs at least one frame, and frames is empty")
    return sources if names is None else _rename_frames(sources, names), notes


def scan_frames(
    frames: list[FrameSource], settings: Settings, progress: Progress
) -> tuple[list[FrameSource], Grid | None, bool]:
    """Return the validated frames, their grid (None for lossless coding), and whether the first lies on that grid.

    A .vpc frame is slow to decode, so most are only verified, unless `bits` needs every bounding box.
    """
    scanned = []
    samples = set(np.linspace(0, len(frames) - 1, _GRID_SAMPLE_COUNT, dtype=int).tolist())
    needs_grid = settings.sets_step or not settings.lossless

    def iterate_sources() -> Iterator[Source]:
        for frame in frames:
            with frame.annotate_errors():
                verify_only = frame.is_coded and not (needs_grid and (settings.bits or frame.index in samples))
                frame, source = _scan_frame(frame, settings, verify_only)
            scanned.append(frame)
            progress(len(scanned) / len(frames))
            if source and needs_grid:
                yield source

    sources = iterate_sources()
    first = next(sources, None)
    grid = select_shared_grid(chain([first], sources), settings) if first else None
    if not any(frame.point_count for frame in scanned):
        raise EmptyCloudError(f"none of the {len(frames):,} frames has a point")
    return scanned, grid, bool(first and grid and VoxelCloud(first, grid).on_grid)


def _scan_frame(frame: FrameSource, settings: Settings, verify_only: bool) -> tuple[FrameSource, Source | None]:
    source = None
    if frame.is_coded:
        info = inspect(cast(Path, frame.path))
        fields = [name for name in ("colour", "properties") if info.section_bytes[name]]
        frame = replace(frame, point_count=info.points, fields=frozenset(fields))
    if not verify_only:
        with suppress(EmptyCloudError):
            source = validate_cloud(frame.read_cloud(settings.runtime))
    if source and not frame.is_coded:
        fields = [*source.properties, *["colour"] * (source.colours is not None)]
        frame = replace(frame, point_count=len(source.points), fields=frozenset(fields))
    return replace(frame, digest=frame.compute_digest()), source


def _create_source(index: int, frame: FrameInput, columns: tuple[str, ...]) -> FrameSource:
    if isinstance(frame, str | os.PathLike):
        return FrameSource(index, Path(frame).stem, Path(frame).absolute(), columns=columns)
    cloud = frame if isinstance(frame, PointCloud) else PointCloud(cast(np.ndarray, frame))
    return FrameSource(index, f"frame_{index:06}", cloud=cloud)


def _rename_frames(frames: list[FrameSource], names: Sequence[str]) -> list[FrameSource]:
    if isinstance(names, str) or len(names) != len(frames):
        raise SettingsError(f"names must be a list of {len(frames):,} strings, one for each frame, not {len(names):,}")
    for name in names:
        if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH):
            raise SettingsError(f"a frame's name must be a string of 1 to {MAX_NAME_LENGTH} characters, not {name!r}")
    return [replace(frame, name=name) for frame, name in zip(frames, names, strict=True)]
