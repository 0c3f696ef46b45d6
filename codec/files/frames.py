"""Which files of a directory are a sequence's frames, and safe file names for decoded frames."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.container.source import is_sequence
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files import READ_SUFFIXES, write_cloud
from viewpcgc.codec.files.atomic import write_atomically
from viewpcgc.codec.files.ordering import sort_naturally

CLOUD_SUFFIXES = (*READ_SUFFIXES, ".vpc")
_EMPTY_PLY = (
    b"ply\nformat ascii 1.0\nelement vertex 0\nproperty float x\nproperty float y\nproperty float z\nend_header\n"
)
_MAX_STEM_BYTES = 230
_RESERVED_CHARACTERS = re.compile(r'[/\\:*?"<>|]|^\.')
_WINDOWS_DEVICE = re.compile(r"(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$))", re.IGNORECASE)


def find_frames(directory: Path) -> tuple[list[Path], list[Path]]:
    """Return the frames in natural order, and the other files whose suffix is that of a cloud.

    Frames are the files with the most frequent suffix, and any others that fill a gap in their numbering pattern.
    """
    paths = sort_naturally(path for path in directory.iterdir() if _is_cloud_file(path))
    if not paths:
        raise CloudError(f"{directory}: holds no point cloud files; viewpcgc batch searches subdirectories")
    counts = Counter(path.suffix.lower() for path in paths)
    # At equal counts a source format wins over .vpc, and a format with a signature over text.
    suffix = max(counts, key=lambda suffix: (counts[suffix], -CLOUD_SUFFIXES.index(suffix)))
    frames = {path for path in paths if path.suffix.lower() == suffix}
    stems, patterns = {path.stem for path in frames}, {_mask_numbers(path) for path in frames}
    for path in paths:
        if path.stem not in stems and _mask_numbers(path) in patterns:
            frames.add(path)
            stems.add(path.stem)
    return [path for path in paths if path in frames], [path for path in paths if path not in frames]


def match_frames(original_names: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the index of each frame's original: by name if all names are found, and otherwise by position."""
    indices = {name: index for index, name in enumerate(original_names)}
    if len(indices) == len(original_names) and all(name in indices for name in names):
        return [indices[name] for name in names]
    if len(names) != len(original_names):
        counts = f"has {len(original_names):,} frames and the other sequence has {len(names):,}"
        raise ValueError(f"{counts}, and their names do not match")
    return [*range(len(names))]


def write_frame(path: Path, cloud: PointCloud, *, overwrite: bool) -> list[str]:
    """Like `write_cloud`, except that an empty frame gives a PLY file without vertices, or else no file."""
    if len(cloud):
        return write_cloud(path, cloud, overwrite=overwrite)
    if path.suffix.lower() != ".ply":
        return [f"the empty frame {path.name}"]
    write_atomically(path, _EMPTY_PLY, overwrite=overwrite)
    return []


def make_file_stems(names: Iterable[str]) -> list[str]:
    """Return a distinct file stem for each name that is valid on every platform and cannot leave its directory."""
    stems, used, attempts = [], set(), Counter[str]()
    for name in names:
        stem = base = _sanitise_name(name)
        while fold_name(stem) in used:
            attempts[fold_name(base)] += 1
            stem = f"{base}_{attempts[fold_name(base)] + 1}"
        used.add(fold_name(stem))
        stems.append(stem)
    return stems


def fold_name(name: str) -> str:
    """Return a key that is equal for names that differ only in case or Unicode form, as on many file systems."""
    return unicodedata.normalize("NFC", name).casefold()


def _sanitise_name(name: str) -> str:
    printable = "".join("_" if unicodedata.category(character)[0] == "C" else character for character in name)
    stem = _RESERVED_CHARACTERS.sub("_", printable).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    return f"_{stem}" if not stem or _WINDOWS_DEVICE.match(stem) else stem


def _is_cloud_file(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix not in CLOUD_SUFFIXES or path.name.startswith(".") or path.is_dir():
        return False
    return not (suffix == ".vpc" and is_sequence(path))


def _mask_numbers(path: Path) -> str:
    return re.sub(r"[0-9]+", "0", path.stem)
