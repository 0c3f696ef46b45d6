"""Which files a batch takes, and where each stands in the mirrored tree."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from viewpcgc.app.batch.report import is_report
from viewpcgc.codec.files import READ_SUFFIXES
from viewpcgc.codec.files.ordering import sort_naturally

_AMBIGUOUS_SUFFIXES = (".txt", ".csv")
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_HEAD_BYTES = 16384


@dataclass(frozen=True)
class Source:
    path: Path
    relative: Path

    @property
    def is_coded(self) -> bool:
        return self.path.suffix.lower() == ".vpc"


def discover_sources(inputs: Sequence[Path], output: Path | None = None) -> tuple[list[Source], list[Path]]:
    """The sources, each once, and the files passed over. A file given by name is always a source."""
    sources: dict[str, Source] = {}
    ignored = []
    for given in inputs:
        if not given.is_dir():
            sources.setdefault(os.path.abspath(given), Source(given, Path(given.name)))
            continue
        root = Path(given.resolve().name if len(inputs) > 1 else "")
        for path in _walk(given, output and output.resolve(), above=frozenset()):
            if _may_be_cloud(path):
                sources.setdefault(os.path.abspath(path), Source(path, root / path.relative_to(given)))
            elif not is_report(path):
                ignored.append(path)
    return list(sources.values()), ignored


def _walk(folder: Path, output: Path | None, above: frozenset[Path]) -> Iterator[Path]:
    """Visible files in order. Links are followed, but never in a circle or into the output folder."""
    above |= {folder.resolve()}
    try:
        entries = sort_naturally(folder.iterdir())
    except OSError:
        yield folder  # becomes a failed row
        return
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            yield entry
        elif entry.resolve() != output and entry.resolve() not in above:
            yield from _walk(entry, output, above)


def _may_be_cloud(path: Path) -> bool:
    """Notes and tables share their suffixes with text clouds, but have no three numbers in a row."""
    suffix = path.suffix.lower()
    if suffix in _AMBIGUOUS_SUFFIXES:
        with suppress(OSError), path.open("rb") as file:
            lines = file.read(_HEAD_BYTES).replace(b"\0", b"").splitlines()
            return not is_report(path) and any(map(_has_point, lines))
    if suffix == ".bin":
        from viewpcgc.codec.files.kitti_reader import has_float_rows

        with suppress(OSError):
            return has_float_rows(path)
    return suffix in (*READ_SUFFIXES, ".vpc") or path.is_dir()


def _has_point(line: bytes) -> bool:
    numeric = [_NUMBER.fullmatch(cell) for cell in re.split(rb'[\s,;|"]+', line)]
    return any(map(all, zip(numeric, numeric[1:], numeric[2:])))
