"""Errors as the one line that a user reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from viewpcgc.codec.errors import describe_missing_module


def format_error(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif isinstance(error, MemoryError):
        text = "out of memory"
    elif isinstance(error, ModuleNotFoundError):
        text = describe_missing_module(error)
    elif isinstance(error, ValueError | OSError):
        text = str(error)
    else:
        text = f"unexpected {type(error).__name__}: {error}"
    subjects = [subject for subject in getattr(error, "__notes__", [])[:1] if f"{Path(subject).name}:" not in text]
    return " ".join(": ".join([*subjects, text]).splitlines())


@contextmanager
def annotate_errors(path: Path) -> Iterator[None]:
    """Have `format_error` name `path` in any error raised within: the codec sees only bytes and points."""
    try:
        yield
    except Exception as error:
        error.add_note(str(path))
        raise
