"""Reads rate-distortion points from CSV files, as scripts and spreadsheets write them."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MAX_FILE_BYTES = 20_000_000
MAX_HEADER_LINE = 50

_PSNR = "(sym)?(psnr)?(?:{})(psnr)?(db)?"
_BPP = "(bpp|bpip|bitsper(input)?point)"
_BYTES = "((file)?size(in)?)?bytes"
_COLUMN_PATTERNS = {
    "codec": "codec|method|algorithm|codecname",
    "cloud": "(point)?cloud(name)?|sequence|seq|content|file(name)?|filedir",
    "label": "run|label|setting|ratepoint",
    "rate": f"((bit)?rate)?{_BPP}",
    "bpp": f"(total|whole(file)?|all){_BPP}|{_BPP}(total|all)",
    "geometry_bpp": f"(geo|geom|geometry){_BPP}|{_BPP}(geo|geom|geometry)",
    "colour_bpp": f"(colou?r|attr|attributes?){_BPP}|{_BPP}(colou?r|attr|attributes?)",
    "bytes": f"(total)?{_BYTES}",
    "geometry_bytes": f"(geo|geom|geometry){_BYTES}",
    "points": "points|num(berof)?points(input)?|pointcount|inputpoints",
    "d1_psnr": _PSNR.format("d1|psnrp2point|p2pointpsnr|msefpsnrp2point"),
    "d2_psnr": _PSNR.format("d2|psnrp2plane|p2planepsnr|msefpsnrp2plane"),
    "luma_psnr": _PSNR.format("luma|ypsnr|psnry|c0psnrf"),
    "u_psnr": _PSNR.format("upsnr|psnru|cbpsnr|psnrcb|c1psnrf"),
    "v_psnr": _PSNR.format("vpsnr|psnrv|crpsnr|psnrcr|c2psnrf"),
    "yuv_psnr": _PSNR.format("yuv"),
    "view_psnr": _PSNR.format("view"),
    "decoded": "decoded(cloud|file)?|reconstruction",
    "bitstream": "bitstream|compressed(file)?",
}
"""Each matches a whole header, in lower case and without spaces or punctuation."""
_TEXT_COLUMNS = {"codec", "cloud", "label", "decoded", "bitstream"}
_COUNT_COLUMNS = {"bytes", "geometry_bytes", "points"}
_RATE_COLUMNS = {"rate", "bpp", "geometry_bpp", "bytes", "geometry_bytes"}
_COLOUR_COLUMNS = {"luma_psnr", "yuv_psnr", "view_psnr"}
_QUALITY_COLUMNS = {"d1_psnr", "d2_psnr", *_COLOUR_COLUMNS}
_MISSING = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null"}
_SUMMARY_ROW = re.compile(r"(mean|average|avg|total|sum)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class CurveRow:
    """One rate point. `values` has PSNRs, and rates as bpp, geometry_bpp, bytes or geometry_bytes.

    cloud: empty if the file has no such column.
    decoded, bitstream: the codec's files, for a row that is to be measured.
    """

    location: str
    codec: str
    cloud: str
    label: str
    values: dict[str, float]
    geometry_only: bool
    decoded: str = ""
    bitstream: str = ""


def read_curve_rows(path: Path) -> list[CurveRow]:
    """A file with no codec column is named after its stem. Raises ValueError with the line and value at fault."""
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{path}: has {size:,} bytes, and a file of curves may have {MAX_FILE_BYTES:,}")
    try:
        records = list(_read_records(path, unicodedata.normalize("NFKC", path.read_text("utf-8-sig"))))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: byte {error.start} is not UTF-8; save the file as CSV UTF-8") from error
    except csv.Error as error:
        raise ValueError(f"{path}: is not valid CSV: {error}") from error
    if not records:
        raise ValueError(f"{path}: has a header but no rate point")
    coloured_curves = {
        (texts["codec"], texts["cloud"])
        for _, texts, numbers in records
        if numbers.keys() & {*_COLOUR_COLUMNS, "colour_bpp"}
    }
    return [
        _build_row(location, texts, numbers, (texts["codec"], texts["cloud"]) in coloured_curves)
        for location, texts, numbers in records
    ]


def _read_records(path: Path, text: str) -> Iterator[tuple[str, dict[str, str], dict[str, float]]]:
    """Each data row's location, text cells and numeric cells. An empty codec or cloud repeats the one above."""
    delimiter, header_index, columns = _find_header(path, text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    header, names = rows[header_index][1], {"codec": path.stem, "cloud": ""}
    codec_spellings: dict[str, str] = {}
    for line, cells in rows[header_index + 1 :]:
        if cells == header or (cells and cells[0].startswith("#")):
            continue
        location = f"{path}: line {line}"
        if any(cells[len(header) :]):
            raise ValueError(f"{location}: has {len(cells)} cells, and the header has {len(header)}")
        record = {name: cells[index] for name, index in columns.items() if index < len(cells) and cells[index]}
        texts = {name: _unescape(record[name]) for name in record.keys() & _TEXT_COLUMNS}
        if codec := texts.get("codec"):
            texts["codec"] = codec_spellings.setdefault(codec.casefold().rstrip(".\0"), codec)
        if sum(map(bool, cells)) < 2 or any(
            _SUMMARY_ROW.fullmatch(cell) for cell in (cells[0], texts.get("cloud", ""))
        ):
            # A footnote or a summary. A cloud or codec on a line of its own heads the rows below it.
            if not any(map(_SUMMARY_ROW.fullmatch, cells)):
                names |= {name: texts[name] for name in names.keys() & texts.keys()}
            continue
        names |= {name: texts[name] for name in names.keys() & texts.keys()}
        numbers = {
            name: _parse_number(cell, name, f"{location}, column {header[columns[name]]!r}")
            for name, cell in record.items()
            if name not in _TEXT_COLUMNS and cell.casefold() not in _MISSING
        }
        if "decoded" in texts or numbers.keys() & _QUALITY_COLUMNS:
            yield location, texts | names, numbers


def _find_header(path: Path, text: str) -> tuple[str, int, dict[str, int]]:
    """The delimiter, the header's row index, and each known column's index."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for row_index, cells in zip(range(MAX_HEADER_LINE), reader):
            matches = [(name, index) for index, cell in enumerate(cells) if (name := _identify_column(cell))]
            columns = dict(matches)
            if len(columns) > 1 and (
                "decoded" in columns or (columns.keys() & _RATE_COLUMNS and columns.keys() & _QUALITY_COLUMNS)
            ):
                for name, index in matches:
                    if columns[name] != index:
                        raise ValueError(
                            f"{path}: the columns {cells[index]!r} and {cells[columns[name]]!r} mean the same; "
                            "remove one, or give each rate point a row of its own"
                        )
                return delimiter, row_index, columns
    first_line = next((line for line in text.splitlines() if line.strip()), "")
    raise ValueError(
        f"{path}: no header names both a rate (bpp, geometry_bpp or bytes) and a PSNR (d1_psnr, d2_psnr, luma_psnr, "
        f"yuv_psnr or view_psnr); the first line is {first_line[:100]!r}"
    )


def _identify_column(title: str) -> str | None:
    key = re.sub(r"[^a-z0-9]", "", title.casefold())
    return next((name for name, pattern in _COLUMN_PATTERNS.items() if re.fullmatch(pattern, key)), None)


def _unescape(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from evaluating a cell, and with single spaces."""
    return " ".join(re.sub(r"^'(?=[-=+@\s])", "", text).split())


def _parse_number(cell: str, column: str, location: str) -> float:
    """No PSNR or bpp reaches a thousand, so a comma there is decimal. In a count it may group thousands."""
    text = re.sub(r"(db|bpp|bytes|b)$|[\s'’]", "", cell.casefold()).replace("−", "-").replace("∞", "inf")
    if column in _COUNT_COLUMNS and (groups := re.fullmatch(r"(\d{1,3}([,.])\d{3}(?:\2\d{3})*)((?!\2)[,.]\d+)?", text)):
        text = groups[1].replace(groups[2], "") + (groups[3] or "")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{location}: {cell!r} is not a number") from None
    is_psnr = column.endswith("psnr")
    if not (value >= 0 and (is_psnr or value < math.inf)) or (value == 0 and column != "colour_bpp"):
        raise ValueError(f"{location}: {cell!r} must be a {'PSNR' if is_psnr else 'finite number'} above 0")
    return value


def _build_row(location: str, texts: dict[str, str], numbers: dict[str, float], has_colour: bool) -> CurveRow:
    """On a curve with no colour PSNR, a plain bpp or size is that of geometry, as papers on geometry give it."""
    values = {name: value for name, value in numbers.items() if name in _QUALITY_COLUMNS | _RATE_COLUMNS - {"rate"}}
    if "decoded" in texts and not values.keys() & _QUALITY_COLUMNS:
        files = texts["decoded"], texts.get("bitstream", "")
        return CurveRow(location, texts["codec"], texts["cloud"], "", values, False, *files)
    if not numbers.keys() & _RATE_COLUMNS:
        raise ValueError(f"{location}: has a PSNR but no rate")
    if {"luma_psnr", "u_psnr", "v_psnr"} <= numbers.keys():
        values.setdefault("yuv_psnr", (6 * numbers["luma_psnr"] + numbers["u_psnr"] + numbers["v_psnr"]) / 8)
    if "rate" in numbers:
        values.setdefault("bpp", numbers["rate"])
    if "points" in numbers:
        values |= convert_sizes_to_bpp(values, numbers["points"])
    if "colour_bpp" in numbers and "geometry_bpp" in values:
        values.setdefault("bpp", values["geometry_bpp"] + numbers["colour_bpp"])
    elif values.get("bpp", 0) > numbers.get("colour_bpp", math.inf):
        values["geometry_bpp"] = values["bpp"] - numbers["colour_bpp"]
    rate_pairs = ("bpp", "geometry_bpp"), ("bytes", "geometry_bytes")
    has_attributes = any(values.get(whole, 0) > values.get(part, math.inf) for whole, part in rate_pairs)
    geometry_only = not (has_colour or has_attributes or ("bpp" in numbers and "geometry_bpp" not in numbers))
    for whole, part in rate_pairs if geometry_only else ():
        if rate := values.get(whole) or values.get(part):
            values[whole] = values[part] = rate
    return CurveRow(location, texts["codec"], texts["cloud"], texts.get("label", ""), values, geometry_only)


def convert_sizes_to_bpp(values: dict[str, float], point_count: float) -> dict[str, float]:
    """The bitrates that `values` gives only in bytes."""
    pairs = ("bytes", "bpp"), ("geometry_bytes", "geometry_bpp")
    return {rate: 8 * values[size] / point_count for size, rate in pairs if size in values and rate not in values}
