"""Outputs that appear whole or not at all."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def open_atomically(path: str | os.PathLike[str], *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` when the block ends without an error.

    Without `overwrite`, a file that is there by then stays, and FileExistsError is raised.
    """
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or a pipe must be written to, not replaced.
            with open(path, "wb") as stream:
                yield stream
        else:
            with _open_replacement(Path(os.path.realpath(path)), overwrite) as replacement:
                yield replacement
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


@contextmanager
def create_atomic_path(path: str | os.PathLike[str], *, overwrite: bool = True) -> Iterator[Path]:
    """A temporary path with the same name, for libraries that open the file themselves."""
    with tempfile.TemporaryDirectory(prefix="viewpcgc-") as folder:
        draft = Path(folder) / Path(path).name
        yield draft
        with draft.open("rb") as source, open_atomically(path, overwrite=overwrite) as stream:
            shutil.copyfileobj(source, stream)


def write_atomically(path: str | os.PathLike[str], data: bytes, *, overwrite: bool = True) -> None:
    with open_atomically(path, overwrite=overwrite) as stream:
        stream.write(data)


@contextmanager
def _open_replacement(target: Path, overwrite: bool) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{secrets.token_hex(8)}.partial")
    nameless = _open_anonymous(target.parent)
    try:
        with open(draft if nameless is None else nameless, "w+b") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            if nameless is not None:
                # Python follows the /proc link only when it is given a directory descriptor, unused here.
                os.link(f"/proc/self/fd/{nameless}", draft, src_dir_fd=nameless)
        with suppress(OSError):
            shutil.copymode(target, draft)
        (os.replace if overwrite else _link_exclusively)(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _link_exclusively(draft: Path, target: Path) -> None:
    try:
        os.link(draft, target)  # Unlike renaming, this fails if the name is taken.
    except OSError:
        if target.exists():
            raise FileExistsError(errno.EEXIST, "appeared during the work; use -f to overwrite it") from None
        os.replace(draft, target)  # The file system has no links.


def _open_anonymous(folder: Path) -> int | None:
    """A file that vanishes even if the process is killed. Only Linux has these, on most file systems."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    return None
