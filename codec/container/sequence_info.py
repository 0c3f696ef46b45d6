"""The description of a sequence file, read without a model, and errors that name its frames."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from viewpcgc.codec.container.info import FileInfo, describe_contents
from viewpcgc.codec.container.sequence import FrameIndex
from viewpcgc.codec.errors import CorruptFileError

_MAX_LISTED_RANGES = 8


@dataclass(frozen=True)
class FrameInfo:
    """size: of its record, in bytes. references: the frames that predict it. info: None for an empty frame."""

    index: int
    name: str
    size: int
    references: tuple[int, ...]
    info: FileInfo | None

    def as_dict(self) -> dict[str, Any]:
        fields = self.info.as_dict() if self.info else {"points": 0, "size": 0}
        return {"index": self.index, "name": self.name, "references": [*self.references], **fields}


@dataclass(frozen=True)
class SequenceInfo:
    """docs/sequences.md describes each member. size: of the whole file, in bytes."""

    version: int
    fps: float
    size: int
    frames: list[FrameInfo]
    metadata: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The first frame's that has any."""

    @property
    def seconds(self) -> float:
        return len(self.frames) / self.fps

    @property
    def mbps(self) -> float:
        return 8e-6 * self.size / self.seconds

    @property
    def points(self) -> int:
        return sum(info.points for info in self._frame_infos)

    @property
    def bpp(self) -> float:
        return 8 * self.size / max(self.points, 1)

    @property
    def geometry_bpp(self) -> float:
        sections = self.section_bytes
        return 8 * (self.size - sections.get("colour", 0) - sections.get("properties", 0)) / max(self.points, 1)

    @property
    def lossless(self) -> bool:
        return all(info.lossless for info in self._frame_infos)

    @property
    def error_bound(self) -> float:
        return max((info.error_bound for info in self._frame_infos), default=0.0)

    @property
    def section_bytes(self) -> dict[str, int]:
        """The sums over all frames. The header section includes the frame index."""
        totals = {"header": self.size - sum(frame.size for frame in self.frames)}
        for info in self._frame_infos:
            totals |= {name: totals.get(name, 0) + size for name, size in info.section_bytes.items()}
        return totals

    @property
    def left_out(self) -> list[str]:
        return [*dict.fromkeys(item for info in self._frame_infos for item in info.left_out)]

    @property
    def _frame_infos(self) -> list[FileInfo]:
        return [frame.info for frame in self.frames if frame.info]

    def as_dict(self) -> dict[str, Any]:
        names = ("version", "fps", "size", "mbps", "points", "bpp", "geometry_bpp", "lossless", "error_bound")
        fields = {name: getattr(self, name) for name in (*names, "section_bytes", "left_out")}
        return {"frame_count": len(self.frames), **fields, "frames": [frame.as_dict() for frame in self.frames]}


def describe_sequence(index: FrameIndex) -> SequenceInfo:
    """Verify every record. Raises one CorruptFileError that names all frames that cannot be decoded."""
    frames, errors, metadata = [], {}, dict[str, Any]()
    for number, (name, size, references) in enumerate(zip(index.names, index.sizes, index.references, strict=True)):
        try:
            contents = index.read_contents(number)
            info = describe_contents(contents, size) if contents else None
            metadata = metadata or (contents.metadata if contents else {})
            frames.append(FrameInfo(number, name, size, references, info))
        except CorruptFileError as error:
            errors[number] = CorruptFileError(str(error))
    if errors:
        raise make_frame_error(index, errors)
    return SequenceInfo(index.file.version, index.fps, index.file.size, frames, metadata)


def make_frame_error(index: FrameIndex, errors: Mapping[int, CorruptFileError]) -> CorruptFileError:
    """Return an error that names the corrupt frames, which are the keys of `errors`, and their dependents."""
    first = min(errors)
    lost = format_frames(index.find_dependents(errors), index.names)
    return CorruptFileError(f"{lost} cannot be decoded; frame {first}: {errors[first]}")


def format_frames(indices: Iterable[int], names: list[str]) -> str:
    """Return text such as "frames 8-15, 17 ('a08' to 'a17')" for ascending `indices`."""
    indices = [*indices]
    if len(indices) == 1:
        return f"frame {indices[0]} ({names[indices[0]]!r})"
    runs = [[index for _, index in run] for _, run in groupby(enumerate(indices), lambda pair: pair[1] - pair[0])]
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    if len(ranges) > _MAX_LISTED_RANGES:
        ranges[_MAX_LISTED_RANGES - 1 : -1] = ["..."]
    return f"frames {', '.join(ranges)} ({names[indices[0]]!r} to {names[indices[-1]]!r})"
