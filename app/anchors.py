"""Other codecs' figures on the standard clouds. resources/peers gives their sources."""

import csv
import io
import re
from functools import cache
from importlib.resources import files
from pathlib import Path

Curve = list[tuple[float, float]]
"""(bpp, PSNR) pairs, by rising rate."""

MEASURED = " (measured)"
"""Ends the name of a codec that was run for this project. The other figures are published ones."""

VPCC_FRAME_COUNT = 32
"""V-PCC's figures are means over the first frames of each sequence."""
_POINT_COUNTS = {"longdress_vox10_1300": 857_966, "loot_vox10_1200": 805_285, "soldier_vox10_0690": 1_089_091}

_DATASETS = {
    "8iVFB": ("longdress", "loot", "redandblack", "soldier"),
    "MVUB": ("andrew", "david", "phil", "ricardo", "sarah"),
    "Owlii": ("basketball_player", "dancer", "exercise", "model"),
}


@cache
def read_anchor_table(name: str) -> tuple[dict[str, str], ...]:
    """The rows of resources/peers/NAME.csv."""
    text = (files("viewpcgc.resources") / "peers" / f"{name}.csv").read_text(encoding="utf-8")
    return tuple(csv.DictReader(io.StringIO(text)))


def get_anchor_rows(name: str, cloud_name: str) -> list[dict[str, str]]:
    """The rows of one table that concern a cloud, given by name or by path."""
    cloud = get_standard_name(cloud_name)
    return [row for row in read_anchor_table(name) if row["cloud"] == cloud]


def get_standard_name(path: str | Path) -> str:
    """The name that papers use. MVUB ships its frames as andrew9/ply/frame0000.ply."""
    if mvub := re.search(r"([a-z]+)(9|10)/(?:ply/)?(frame\d{4})\.ply$", Path(path).as_posix()):
        return f"{mvub[1]}_vox{mvub[2]}_{mvub[3]}"
    return Path(path).stem


def get_dataset(cloud_name: str) -> str | None:
    subject, is_voxelised, _ = get_standard_name(cloud_name).partition("_vox")
    return next((name for name, subjects in _DATASETS.items() if is_voxelised and subject in subjects), None)


def get_geometry_curves(cloud_name: str, metric: str) -> dict[str, Curve]:
    """The curves of "d1_psnr" or "d2_psnr". GeoCNNv2 reports the two from different streams."""
    curves: dict[str, Curve] = {}
    for codec, row in _lossy_rows(cloud_name, metric):
        curves.setdefault(codec, []).append((float(row["bpp"]), float(row[metric])))
    return curves


def get_whole_file_curves(cloud_name: str, metric: str) -> dict[str, Curve]:
    """Against the bits of geometry and colour together. Empty for a cloud that is not a standard one.

    V-PCC's rate is its mean all-intra frame of the same sequence, over this frame's points.
    """
    curves: dict[str, Curve] = {}
    for row in get_anchor_rows("gpcc_whole", cloud_name):
        if metric in row:
            curves.setdefault(row["codec"] + MEASURED, []).append((float(row["bpp"]), float(row[metric])))
    if point_count := _POINT_COUNTS.get(name := get_standard_name(cloud_name)):
        frame_curves = _get_frame_size_curves(name.partition("_vox")[0], metric, geometry_only=False)
        for codec, curve in frame_curves.items():
            if "all-intra" in codec:
                curves[codec] = [(8 * size / point_count, psnr) for size, psnr in curve]
    return curves


def get_sequence_curves(sequence: str, metric: str, fps: float, *, geometry_only: bool) -> dict[str, Curve]:
    """V-PCC's (Mbit/s, PSNR) pairs on a standard sequence, such as "longdress"."""
    frame_curves = _get_frame_size_curves(sequence, metric, geometry_only=geometry_only)
    return {codec: [(8e-6 * fps * size, psnr) for size, psnr in curve] for codec, curve in frame_curves.items()}


def _get_frame_size_curves(sequence: str, metric: str, *, geometry_only: bool) -> dict[str, Curve]:
    """V-PCC's (bytes per frame, PSNR) pairs."""
    curves: dict[str, Curve] = {}
    for row in read_anchor_table("vpcc_sequences"):
        if metric == "yuv_psnr":
            row = row | {metric: str((6 * float(row["luma_psnr"]) + float(row["u_psnr"]) + float(row["v_psnr"])) / 8)}
        if row["sequence"] == sequence and metric in row:
            size = int(row["bytes_per_frame"]) - geometry_only * int(row["colour_bytes_per_frame"])
            curves.setdefault(row["codec"], []).append((size, float(row[metric])))
    return curves


def get_lossless_rates(cloud_name: str) -> dict[str, float]:
    """Bits per point, by codec."""
    published = {row["codec"]: float(row["bpp"]) for row in get_anchor_rows("published_lossless", cloud_name)}
    measured = [row for row in get_anchor_rows("gpcc_geometry", cloud_name) if row["setting"] == "lossless"]
    return published | {row["codec"] + MEASURED: float(row["bpp"]) for row in measured}


def _lossy_rows(cloud_name: str, metric: str) -> list[tuple[str, dict[str, str]]]:
    rows = [(row["codec"], row) for row in get_anchor_rows("published_rd", cloud_name)]
    rows += [(row["codec"] + MEASURED, row) for row in get_anchor_rows("gpcc_geometry", cloud_name)]
    lossy = [(codec, row) for codec, row in rows if row.get(metric) and row.get("setting") != "lossless"]
    return sorted(lossy, key=lambda item: float(item[1]["bpp"]))
