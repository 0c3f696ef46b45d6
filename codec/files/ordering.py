"""The order in which batches, sequences and the window list files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path


def make_natural_sort_key(path: str | os.PathLike[str]) -> list[tuple[list[int | str], str]]:
    """Compare each path component without case, and digit runs by value: frame2 precedes frame10."""
    return [
        ([int(run) if index % 2 else run for index, run in enumerate(re.split(r"([0-9]+)", part.casefold()))], part)
        for part in Path(path).parts
    ]


def sort_naturally(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=make_natural_sort_key)
