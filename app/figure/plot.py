"""The rate and distortion plot, for print."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from viewpcgc.app.figure.layout import write_figure
from viewpcgc.app.study.curves import METRICS, RATES, CodecCurve, PlotAxes
from viewpcgc.codec.runtime.progress import Progress

MARKERS = "osD^vP<X>*"


def write_plot(path: Path, title: str, curves: Sequence[CodecCurve], axes: PlotAxes, progress: Progress) -> None:
    if not (drawn := [curve for curve in curves if curve.curve]):
        raise ValueError(f"{path}: no lossy run has {METRICS[axes.metric]} on these axes, so there is nothing to plot")
    with rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure(figsize=(8.2, 4.4), layout="constrained")
        plot, lines = figure.add_subplot(xscale="log", title=title), []
        for index, curve in enumerate(drawn):
            width, order = {"own": (2.2, 5), "added": (1.6, 4), "stored": (1.1, 3)}.get(curve.role, (0.7, 2))
            marks: dict[str, Any] = {"marker": MARKERS[index % len(MARKERS)], "markersize": 2.2 + 1.4 * width}
            lines += plot.plot(*zip(*curve.curve), color=curve.colour, linewidth=width, zorder=order, **marks)
        plot.set(xlabel=f"{RATES[axes.rate]}, bits per point", ylabel=f"{METRICS[axes.metric]}, dB")
        format_rate_axis(plot)
        labels = [curve.format_label("\n") for curve in drawn]
        notes = ["Percentages are BD-rates"] * any("\n" in label for label in labels)
        notes += ["* measured, not published"] * any(curve.name.endswith("*") for curve in drawn)
        heading = {"title": "\n".join(notes), "title_fontsize": 7, "alignment": "left"}
        font_size = 8 if len(drawn) < 10 else 6
        figure.legend(lines, labels, loc="outside right center", frameon=False, fontsize=font_size, **heading)
        write_figure(path, figure, progress)


def format_rate_axis(plot: Axes) -> None:
    """Plain numbers on the logarithmic x axis, as many as its range has room for."""
    low, high = plot.get_xlim()
    plot.xaxis.set_major_locator(LogLocator(subs=(1,) if high / low > 3000 else (1, 2, 5) if high / low > 8 else "all"))
    plot.xaxis.set_major_formatter("{x:g}")
    plot.xaxis.set_minor_formatter(NullFormatter())
    plot.grid(alpha=0.25)
