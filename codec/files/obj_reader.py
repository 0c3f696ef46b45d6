"""The vertices of a Wavefront OBJ, as they stand. trimesh repeats those on seams and drops those without a face."""

from array import array
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from viewpcgc.codec.cloud import AXIS_NAMES, COLOUR_NAMES, NORMAL_NAMES, PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.column_inference import complete_names
from viewpcgc.codec.files.columns import Columns, assemble_cloud, format_count
from viewpcgc.codec.files.crs_units import parse_unit_comments
from viewpcgc.codec.files.table import TableReader

_NAMES_AFTER_AXES = {1: ("w",), 3: COLOUR_NAMES, 4: (*COLOUR_NAMES, "alpha")}
_POLYPAINT = "#MRGB"  # ZBrush's vertex colours: mask, red, green and blue, as two hex digits each.
_MAX_COMMENT_COUNT = 100
_DESCRIPTIONS = {"vt": "the texture", "vn": "the faces' normals", "usemtl": "the materials", "mtllib": "the materials"}


class _StatementScanner:
    """Selects the lines that begin with `keyword`. It counts the other statements, and collects comments."""

    def __init__(self, keyword: str) -> None:
        self.keyword = keyword
        self.line_numbers = array("q")
        self.counts = Counter[str]()
        self.comments: list[str] = []
        self.polypaint: list[str] = []

    def select_rows(self, lines: Iterator[str]) -> Iterator[str]:
        for number, line in enumerate(lines, 1):
            words = line.split(None, 1)
            if not words:
                continue
            if words[0] == self.keyword:
                self.line_numbers.append(number)
                yield words[1].partition("#")[0] if len(words) > 1 else "?"
            elif words[0] == _POLYPAINT:
                self.polypaint += words[1:]
            elif not words[0].startswith("#"):
                self.counts[words[0]] += 1
            elif not self.line_numbers and len(self.comments) < _MAX_COMMENT_COUNT and (text := line.strip("# \t\n")):
                self.comments.append(text)


def read(path: Path) -> PointCloud:
    left_out: list[str] = []
    columns, scanner = _read_statements(path, "v", AXIS_NAMES, left_out)
    vertex_count, counts = len(scanner.line_numbers), scanner.counts
    if not vertex_count:
        raise CloudError("the file has no points: no line begins with 'v', as an OBJ's vertices do")
    if "w" in columns and (columns["w"] == 1).all():
        del columns["w"]
    if scanner.polypaint:
        columns |= _parse_polypaint("".join(scanner.polypaint), columns, left_out)
    # Faces pair normals with vertices by indices of their own.
    if counts["vn"] == vertex_count and not counts["f"]:
        columns |= _read_statements(path, "vn", NORMAL_NAMES, left_out)[0]
        del counts["vn"]
    metadata = {"comments": scanner.comments} | parse_unit_comments(scanner.comments) if scanner.comments else {}
    return assemble_cloud(columns, metadata, left_out + _describe_unread_statements(counts))


def _read_statements(
    path: Path, keyword: str, axes: tuple[str, ...], left_out: list[str]
) -> tuple[Columns, _StatementScanner]:
    """The numbers after each `keyword`, in as many columns as the longest statement has."""

    def name_columns(width: int) -> list[str]:
        return complete_names([*axes, *(_NAMES_AFTER_AXES.get(width - 3, ()) if keyword == "v" else ())], width)

    scanner = _StatementScanner(keyword)
    table = TableReader(
        list(axes), axes=list(axes), line_of=scanner.line_numbers.__getitem__, name_columns=name_columns
    )
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        columns = table.read(scanner.select_rows(stream), 0)
    left_out += table.left_out
    if keyword != "v":
        columns = {name if name in axes else f"{keyword}_{name}": values for name, values in columns.items()}
    return columns, scanner


def _parse_polypaint(digits: str, columns: Columns, left_out: list[str]) -> Columns:
    try:
        mask, *channels = np.frombuffer(bytes.fromhex(digits), np.uint8).reshape(len(columns["x"]), 4).T
    except ValueError:
        left_out.append(
            f"the {_POLYPAINT} colours, which are not 8 hex digits for each of {len(columns['x']):,} vertices"
        )
        return {}
    names = [f"polypaint_{name}" for name in COLOUR_NAMES] if "red" in columns else COLOUR_NAMES
    return dict(zip(names, channels, strict=True)) | ({"mask": mask} if (mask != 255).any() else {})


def _describe_unread_statements(counts: Counter[str]) -> list[str]:
    descriptions = []
    for keyword, count in counts.items():
        if keyword == "f":
            descriptions.append(format_count(count, "face"))
        elif keyword in ("o", "g"):
            descriptions += ["the division into objects or groups"] * (count > 1)
        elif keyword != "s":  # Smoothing groups belong to the faces.
            descriptions.append(_DESCRIPTIONS.get(keyword, format_count(count, f"{keyword[:20]!r} statement")))
    descriptions = list(dict.fromkeys(descriptions))
    return descriptions if len(descriptions) <= 10 else [*descriptions[:9], f"{len(descriptions) - 9:,} other keywords"]
