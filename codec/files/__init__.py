"""Point cloud files in and out, by suffix. A format's library is loaded when that format is first used."""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.atomic import open_atomically

_READERS = {
    ".ply": "ply_reader",
    ".las": "las.reader",
    ".laz": "las.reader",
    ".e57": "e57.reader",
    ".ptx": "ptx_reader",
    ".pcd": "pcd_reader",
    ".obj": "obj_reader",
    ".glb": "glb.reader",
    ".npy": "npy_reader",
    ".bin": "kitti_reader",
    **dict.fromkeys((".xyz", ".csv", ".tsv", ".txt", ".asc", ".pts", ".xyzn", ".xyzrgb"), "text_reader"),
}
_TAKE_COLUMNS = ("text_reader", "npy_reader", "kitti_reader")
_WRITERS = {
    ".ply": "ply_writer",
    ".las": "las.writer",
    ".laz": "las.writer",
    ".e57": "e57.writer",
    ".glb": "glb.writer",
    **dict.fromkeys((".xyz", ".csv", ".txt"), "text_writer"),
}
READ_SUFFIXES = tuple(_READERS)
WRITE_SUFFIXES = tuple(_WRITERS)


def read_cloud(path: str | os.PathLike[str], columns: Sequence[str] = ()) -> PointCloud:
    """The file's points, of which there is at least one. Raises CloudError with the file and the cause.

    `columns` names those of a text, NPY or .bin file, in order. Other formats name their own.
    """
    path = Path(path)
    user_names = (columns if isinstance(columns, str) else ",".join(columns)).split(",")
    user_names = [
        name.strip() for name in (user_names[0].split() if len(user_names) == 1 else user_names) if name.strip()
    ]
    try:
        if path.is_dir():
            raise CloudError("this is a directory, not a point cloud file")
        if path.stat().st_size == 0:
            raise CloudError("the file is empty")
        if (reader := _READERS.get(path.suffix.lower())) is None:
            raise CloudError(f"unknown suffix {path.suffix!r}; these can be read: {' '.join(READ_SUFFIXES)}")
        read = import_module(f"{__name__}.{reader}").read
        return read(path, user_names) if reader in _TAKE_COLUMNS else read(path)
    except CloudError as error:
        raise type(error)(f"{path}: {error}") from error
    except OSError as error:
        raise CloudError(f"{path}: {error.strerror or error}") from error


def check_output_format(path: Path) -> None:
    """Raise CloudError unless `write_cloud` can write the format that `path` names."""
    if path.suffix.lower() not in _WRITERS:
        raise CloudError(f"{path}: the name must end in one of the suffixes that can be written: {' '.join(_WRITERS)}")
    if path.name.lower().endswith(".copc.laz"):
        raise CloudError(f"{path}: COPC cannot be written; for plain LAZ, name it {path.name[:-9]}.laz")


def write_cloud(path: str | os.PathLike[str], cloud: PointCloud, *, overwrite: bool = True) -> list[str]:
    """Writes the whole file or none of it, and returns what its format could not hold."""
    from viewpcgc.codec.files.time_order import sort_by_time

    path = Path(path)
    check_output_format(path)
    suffix = path.suffix.lower()
    if len(cloud) == 0:
        raise CloudError(f"{path}: the cloud has no points")
    try:
        with open_atomically(path, overwrite=overwrite) as stream:
            return import_module(f"{__name__}.{_WRITERS[suffix]}").write(stream, sort_by_time(cloud), suffix)
    except CloudError as error:
        raise CloudError(f"{path}: {error}") from error
