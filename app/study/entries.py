"""Another codec's results, as a user names them."""

import os
import re
from pathlib import Path

from viewpcgc.app.study.runs import CodecOutput
from viewpcgc.codec.files import READ_SUFFIXES

_SIZE = re.compile(r"(\d{1,3}(?:[, ]\d{3})+|\d+\.?\d*) *(?:([kmg])b?|b|bytes)?", re.IGNORECASE)
_DECODED_ENDING = re.compile(r"[._-]?(dec|decoded|rec|recon|reconstructed|out)$", re.IGNORECASE)


def make_codec_output(
    codec: str, decoded: Path, bitstream: str = "", geometry_bitstream: str = "", directory: Path = Path()
) -> CodecOutput:
    """A bitstream is given as its size, or as its file's name in `directory`. A .vpc file needs none."""
    if not decoded.is_file():
        raise ValueError(f"{decoded}: there is no such file")
    size, geometry_size = (_parse_size(text.strip(), directory) for text in (bitstream, geometry_bitstream))
    if size is None and decoded.suffix.lower() != ".vpc":
        raise ValueError(f"{decoded.name}: needs its compressed file, or that file's size")
    if size and geometry_size and geometry_size > size:
        raise ValueError(f"{decoded.name}: its geometry has {geometry_size:,} bytes, more than the file's {size:,}")
    return CodecOutput(codec, Path(os.path.abspath(decoded)), size, geometry_size)


def find_bitstream(decoded: Path) -> Path | None:
    """The only file in its directory that has its name and is no cloud, as r1.bin is to r1_dec.ply."""
    stems = {decoded.stem, _DECODED_ENDING.sub("", decoded.stem)}
    other_suffixes = {*READ_SUFFIXES, ".log", ".json", ".cfg", ".png"} - {".bin", ".laz"}
    candidates = [
        path
        for path in decoded.parent.iterdir()
        if {path.stem, path.name} & stems and path != decoded and path.suffix.lower() not in other_suffixes
        if path.is_file()
    ]
    return candidates[0] if len(candidates) == 1 else None


def _parse_size(text: str, directory: Path) -> int | None:
    if not text:
        return None
    if (file := directory / text).is_file():
        size = file.stat().st_size
    elif parts := _SIZE.fullmatch(text):
        size = round(float(re.sub("[, ]", "", parts[1])) * 1000 ** " kmg".index((parts[2] or " ").lower()))
    else:
        raise ValueError(f"“{text}” is neither a file nor a size such as 52,310 or 52.3 kB")
    if size < 1:
        raise ValueError(f"“{text}” gives {size} bytes, and a compressed file has at least 1")
    return size
