"""What commands show: results on standard output, and progress on standard error."""

import io
import json
import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from viewpcgc.codec.container.source import is_sequence
from viewpcgc.codec.runtime.progress import Progress, ignore_progress


def print_json(result: Any) -> None:
    print(format_json(result))


def format_json(result: Any) -> str:
    """JSON has no infinity, which is the PSNR of identical clouds. 1e999 is valid, and reads as one."""
    text = json.dumps(result, indent=2, default=str)
    numbers = {"Infinity": "1e999", "NaN": "null"}
    return re.sub(r'"(?:[^"\\]|\\.)*"|Infinity|NaN', lambda token: numbers.get(token[0], token[0]), text)


def print_fields(fields: Mapping[str, object]) -> None:
    """One aligned line for each field that has a value."""
    shown = {name: value for name, value in fields.items() if value not in (None, "")}
    width = max(map(len, shown))
    for name, value in shown.items():
        print(f"{name:<{width}}  {value}")


def print_table(rows: Sequence[Mapping[str, str]]) -> None:
    """Print right-aligned columns, except those without any text. Control characters are escaped."""
    columns = [
        *dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name, cell in row.items() if cell)
    ]
    lines = [columns, *([_escape_controls(row.get(name, "")) for name in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines)]
    for line in lines:
        print("  ".join(map(str.rjust, line, widths)).rstrip())


def _escape_controls(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]


@contextmanager
def show_progress(label: str) -> Iterator[Progress]:
    """On a terminal, a bar that appears once the work has taken a second, and is cleared at its end."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield ignore_progress
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=1000, desc=label, bar_format=layout, delay=1, leave=False) as bar:

        def advance(share: float) -> None:
            bar.update(round(1000 * share) - bar.n)

        yield advance


@contextmanager
def redirect_report(output: Path | None) -> Iterator[None]:
    """Where the output file is standard output itself, the report goes to standard error, or else nowhere."""
    with ExitStack() as stack:
        if output is not None and _is_stream(output, 1):
            stack.enter_context(redirect_stdout(io.StringIO() if _is_stream(output, 2) else sys.stderr))
        yield


def _is_stream(path: Path, descriptor: int) -> bool:
    with suppress(OSError):
        found = path.stat()
        return os.path.samestat(found, os.fstat(descriptor)) and not stat.S_ISCHR(found.st_mode)
    return False


def is_frame_source(path: Path) -> bool:
    """Return whether `path` is a directory or a sequence file. A pipe is not read."""
    return path.is_dir() or (path.is_file() and is_sequence(path))


def check_output(output: Path, *sources: Path | None, force: bool) -> None:
    """Refuse, before any work, an output that cannot or must not be written."""
    if output.is_dir():
        raise ValueError(f"{output}: is a folder; name the file to write")
    if not output.parent.is_dir():
        raise ValueError(f"{output}: the folder {output.parent} does not exist")
    if not output.exists():
        return
    if any(source is not None and source.exists() and output.samefile(source) for source in sources):
        raise ValueError(f"{output}: is also an input, and inputs are never overwritten")
    if not force:
        raise ValueError(f"{output}: exists; use -f to overwrite it")
