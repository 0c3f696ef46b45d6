"""Rate-distortion curves as an image, with no display."""

from itertools import cycle
from pathlib import Path

from matplotlib import colormaps
from matplotlib.figure import Figure

from viewpcgc.app.anchors import Curve
from viewpcgc.app.figure.plot import format_rate_axis
from viewpcgc.codec.files.atomic import open_atomically


def save_curves(
    path: Path, title: str, panels: dict[str, dict[str, Curve]], rate_label: str = "bits per point"
) -> None:
    """A panel for each metric, and a curve for each codec. The first codec stands out."""
    figure = Figure(figsize=(12, 5.6), layout="constrained")
    figure.suptitle(title, parse_math=False)
    ours, *anchors = dict.fromkeys(codec for curves in panels.values() for codec in curves)
    styles: dict[str, dict] = {ours: {"color": "black", "marker": "o", "linewidth": 2.2, "zorder": 3}}
    for index, (anchor, marker) in enumerate(zip(anchors, cycle("s^vD<>"))):
        styles[anchor] = {
            "color": colormaps["tab10"](index % 10),
            "marker": marker,
            "linewidth": 1,
            "markersize": 4,
        }

    lines = {}
    for axes, (metric, curves) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items()):
        for codec, curve in curves.items():
            (lines[codec],) = axes.plot(*zip(*curve), **styles[codec])
        axes.set(xscale="log", xlabel=rate_label, ylabel=f"{metric} PSNR (dB)")
        format_rate_axis(axes)
    figure.legend(lines.values(), list(lines), loc="outside lower center", ncols=5, frameon=False)
    with open_atomically(path) as stream:
        figure.savefig(stream, format="png", dpi=110)
