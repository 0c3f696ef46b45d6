"""A PLY header, read with the tolerance that real programs' files need."""

import re
from dataclasses import dataclass, field

import numpy as np

from viewpcgc.codec.errors import CloudError

MAX_HEADER_BYTES = 1 << 22
Y_UP_COMMENT = "up_axis y"
HIGH_WORD_SUFFIX, LOW_WORD_SUFFIX = "_high32", "_low32"
"""PLY has no 64-bit integer type, so such a property is written as two with these suffixes."""
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"half": "f2", "float": "f4", "double": "f8", "float16": "f2", "float32": "f4", "float64": "f8"},
    **{f"{sign}int{bits}": f"{sign or 'i'}{bits // 8}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}


@dataclass
class PlyPropertyHeader:
    name: str
    dtype: np.dtype
    length_dtype: np.dtype | None = None  # Lists only.


@dataclass
class PlyElementHeader:
    name: str
    count: int
    properties: list[PlyPropertyHeader] = field(default_factory=list)

    @property
    def scalars(self) -> list[PlyPropertyHeader]:
        return [each for each in self.properties if each.length_dtype is None]

    @property
    def has_lists(self) -> bool:
        return len(self.scalars) < len(self.properties)


@dataclass
class PlyHeader:
    byte_count: int
    line_count: int
    format: str = ""
    elements: list[PlyElementHeader] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)
    obj_info: list[str] = field(default_factory=list)


def parse_header(start: bytes) -> PlyHeader:
    """The header at the start of these bytes."""
    opening = re.match(rb"(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r\n|\r|\n)", start, re.IGNORECASE)
    if opening is None:
        raise CloudError(f"this is not a PLY file: it begins with {start[:8]!r}, expected 'ply'")
    # A binary body may begin with a line feed, so a lone carriage return takes only itself.
    newline = rb"\r" if opening[1] == b"\r" else rb"\r*\n"
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(?:" + newline + rb"|\Z)", start, re.IGNORECASE)
    if end is None:
        raise CloudError(f"the file is truncated or corrupt: its first {len(start):,} bytes have no end_header line")
    lines = start[: end.end()].splitlines()
    header = PlyHeader(end.end(), len(lines))
    for number, line in enumerate(lines, 1):
        text = line.decode("utf-8", "backslashreplace").strip()
        try:
            _parse_line(header, text)
        except (ValueError, LookupError) as error:
            raise CloudError(f"line {number} of the PLY header is not valid: {text[:60]!r}") from error
    if not header.format:
        raise CloudError(f"the PLY header has no format line among its {len(lines):,} lines")
    return header


def _parse_line(header: PlyHeader, text: str) -> None:
    keyword, *words = text.split() or [""]
    rest = text[len(keyword) :].strip()

    def dtype(name: str) -> np.dtype:
        return np.dtype(_BYTE_ORDERS[header.format] + TYPES[name.lower()])

    match keyword.lower():
        case "format":
            header.format = words[0].lower()
            dtype("float")
        case "element":
            if not words[1].isdecimal():
                raise ValueError
            header.elements.append(PlyElementHeader(words[0], int(words[1])))
        case "property" if words[0] == "list":
            if dtype(words[1]).kind == "f":
                raise ValueError
            header.elements[-1].properties.append(PlyPropertyHeader(words[3], dtype(words[2]), dtype(words[1])))
        case "property":
            name = "_".join([words[1], *words[2:]])
            header.elements[-1].properties.append(PlyPropertyHeader(name, dtype(words[0])))
        case "comment":
            header.comments.append(rest)
        case "obj_info":
            header.obj_info.append(rest)
        case "" | "ply" | "\ufeffply" | "end_header":
            pass
        case _ if not header.elements:
            header.comments.append(text)
        case _:
            # An unknown line here may be a corrupt declaration, and skipping it would shift the data.
            if not text.startswith("#"):
                raise ValueError
