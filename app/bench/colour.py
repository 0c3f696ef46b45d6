"""Colour on exact geometry: against the anchors on the standard clouds, and against the linear coder on scans."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from viewpcgc.app.anchors import Curve, get_anchor_rows
from viewpcgc.app.bench.context import BenchCloud, BenchContext, PartSkipped
from viewpcgc.app.bench.plots import save_curves
from viewpcgc.app.bench.rates import OURS, append_mean_row, build_bd_rows
from viewpcgc.app.bench.table import BPP, Record, Table
from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.colour.learned.levels import ColourModel
from viewpcgc.codec.colour.stream import ColourCoder, compute_colour_step
from viewpcgc.codec.encoder.preprocess.grid_selection import select_grid
from viewpcgc.codec.encoder.preprocess.source import validate_cloud
from viewpcgc.codec.encoder.preprocess.voxelisation import VoxelCloud
from viewpcgc.codec.metrics import bd_rate
from viewpcgc.codec.metrics.colour import ColourPsnr, colour_psnr
from viewpcgc.codec.models.registry import open_colour_weights
from viewpcgc.codec.settings import Settings
from viewpcgc.codec.sparse.morton import to_voxels

QUALITIES = (0, 15, 30, 45, 60)
SCAN_QUALITIES = (15, 37, 60, 80)


def run_colour(context: BenchContext) -> Iterator[Table]:
    test_clouds = [each for each in _coloured(context.clouds) if get_anchor_rows("published_colour", each.name)]
    scans, model = (
        _coloured(context.scans),
        ColourModel.from_weights(open_colour_weights(context.runtime["model"], context.preset)),
    )
    if not test_clouds and not scans:
        raise PartSkipped("it needs a coloured 8iVFB cloud, or a coloured scan")
    points, ratios, panels = [], [], {}
    for test_cloud in test_clouds:
        context.announce(test_cloud.name)
        voxels = _voxelised(test_cloud)
        points += (own := [_point(test_cloud, *voxels, model, quality) for quality in QUALITIES])
        panels[test_cloud.name] = {
            metric: {OURS: _curve(own, metric), **_get_anchor_curves(test_cloud.name, metric)}
            for metric in ("luma", "YUV")
        }
        save_curves(
            context.output_directory / f"colour_{test_cloud.name}.png",
            f"Colour of {test_cloud.name}",
            panels[test_cloud.name],
        )
        ratios += _lossless_rows(test_cloud, _point(test_cloud, *voxels, model, None)[BPP])
    yield Table(
        "colour", "Colour on exact geometry, quality 0 to 60: BD-rate against each anchor, %", build_bd_rows(panels)
    )
    yield Table("colour_lossless", "Exact colour, as a ratio to each anchor", append_mean_row(ratios))
    yield Table("colour_curves", "Colour rate points", points, printed=False)
    yield Table("colour_scans", "Scans' colour, against the linear coder", [_scan_row(each, model) for each in scans])


def _coloured(test_clouds: list[BenchCloud]) -> list[BenchCloud]:
    return [each for each in test_clouds if each.cloud.colours is not None]


def _voxelised(test_cloud: BenchCloud) -> tuple[np.ndarray, np.ndarray]:
    """The keys on the cloud's own grid, and the colour of each voxel's first point."""
    source = validate_cloud(test_cloud.cloud)
    assert source.colours is not None
    cloud = VoxelCloud(source, select_grid(source, Settings()))
    return cloud.keys, source.colours[np.minimum.reduceat(*cloud.find_rows(cloud.keys))]


def _point(
    test_cloud: BenchCloud, keys: np.ndarray, colours: np.ndarray, model: ColourModel | None, quality: Any
) -> Record:
    """The colour stream alone is written and read, which spares coding the same geometry again and again."""
    coder = ColourCoder(keys, model)
    data = coder.encode(colours, compute_colour_step(quality))[0]
    decoded, row = coder.decode(data), {"cloud": test_cloud.name, "quality": quality, BPP: 8 * len(data) / len(keys)}
    if quality is None:
        if not np.array_equal(decoded, colours):
            raise RuntimeError(f"lossless colour of {test_cloud.name} decoded to other colours")
        return row
    points = to_voxels(keys).astype(float)
    found = colour_psnr(PointCloud(points, colours), PointCloud(points, decoded))
    return row | {"luma, dB": found.luma, "YUV, dB": found.yuv}


def _curve(points: list[Record], metric: str) -> Curve:
    return [(point[BPP], point[f"{metric}, dB"]) for point in points]


def _get_anchor_curves(name: str, metric: str) -> dict[str, Curve]:
    curves: dict[str, Curve] = {}
    for row in get_anchor_rows("published_colour", name):
        found = ColourPsnr(*(float(row[f"{channel}_psnr"] or "nan") for channel in "yuv"))
        curves.setdefault(row["codec"], []).append((float(row["bpp"]), found.luma if metric == "luma" else found.yuv))
    return {codec: sorted(curve) for codec, curve in curves.items() if len(curve) > 1}


def _lossless_rows(test_cloud: BenchCloud, bpp: float) -> list[Record]:
    anchors = get_anchor_rows("published_colour_lossless", test_cloud.name)
    return [
        {"cloud": test_cloud.name, BPP: bpp} | {f"ratio to {row['codec']}": bpp / float(row["bpp"]) for row in anchors}
    ]


def _scan_row(test_cloud: BenchCloud, model: ColourModel) -> Record:
    voxels = _voxelised(test_cloud)
    (*old, old_exact), (*new, new_exact) = (
        [_point(test_cloud, *voxels, each, quality) for quality in (*SCAN_QUALITIES, None)] for each in (None, model)
    )
    return {
        "scan": test_cloud.name,
        "luma BD-rate, %": 100 * bd_rate(_curve(old, "luma"), _curve(new, "luma")),
        "exact colour, ratio of sizes": new_exact[BPP] / old_exact[BPP],
    }
