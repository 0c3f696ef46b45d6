"""The clouds of a directory, in natural order."""

from pathlib import Path

from viewpcgc.codec.files.frames import CLOUD_SUFFIXES, find_frames
from viewpcgc.codec.files.ordering import make_natural_sort_key


def find_adjacent_cloud(path: Path, step: int) -> Path | None:
    """The next (1) or previous (-1) cloud, with frame 9 before frame 10. None at either end."""
    clouds = {file for file in path.parent.iterdir() if file.suffix.lower() in CLOUD_SUFFIXES and file.name[0] != "."}
    ordered = sorted(clouds | {path}, key=make_natural_sort_key)
    index = ordered.index(path) + step
    return ordered[index] if 0 <= index < len(ordered) else None


def list_frames(directory: Path, member: Path | None = None) -> list[Path]:
    """The frames that `viewpcgc encode` would take. If `member` is not one of them, the files with its suffix."""
    frames, others = find_frames(directory)
    if member and member in others:
        frames = [path for path in others if path.suffix.lower() == member.suffix.lower()]
    if len(frames) < 2:
        raise ValueError(f"{directory}: a sequence needs two or more clouds of one kind, and this has {len(frames)}")
    return frames
