"""Lays a figure out with matplotlib. All lengths are in inches, from the top left corner."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from viewpcgc.app.figure.camera_state import CameraState
from viewpcgc.app.figure.panels import Panel, check_figure_path
from viewpcgc.codec.files.atomic import write_atomically
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.widgets.scene.frame import draw_frame
from viewpcgc.widgets.scene.legend import ClassLegend, Legend, Ramp, interpolate_ramp
from viewpcgc.widgets.scene.region import REGION_COLOURS

DPI, OVERSAMPLING = 300, 2
COLUMN, GAP, MARGIN, TITLE, HEADING, LINE = 2.8, 0.28, 0.18, 0.3, 0.26, 0.17
INSET_GAP, RAMP_HEIGHT = 0.06, 0.36
INK, MUTED = "#1b2230", "#5d687a"


def write_panels(
    path: Path, title: str, rows: Sequence[Sequence[Panel | None]], shot: CameraState, progress: Progress
) -> None:
    sheet = FigureLayout(rows, shot)
    sheet.text(sheet.width / 2, MARGIN, _shortened(title, 30 * len(rows[0])), size=11, weight="bold")
    for number, (row, top) in enumerate(zip(rows, sheet.tops, strict=False)):
        sheet.add_row(row, top, scale_progress(progress, 0.7 * number / len(rows), 0.7 * (number + 1) / len(rows)))
    progress(0.7)
    write_figure(path, sheet.figure, progress)


def write_figure(path: Path, figure: Figure, progress: Progress) -> None:
    check_figure_path(path)
    encoded = io.BytesIO()
    figure.savefig(encoded, format=path.suffix.lower()[1:], dpi=DPI, facecolor="white")
    progress(0.99)
    write_atomically(path, encoded.getvalue())


class FigureLayout:
    def __init__(self, rows: Sequence[Sequence[Panel | None]], shot: CameraState) -> None:
        self.pose = shot.pose
        self.view_height = COLUMN / float(np.clip(shot.aspect, 0.5, 3))
        # An inset is its box, magnified: it is seen along the figure's own line of sight, wherever it was marked from.
        self.regions = {
            index: replace(self.pose, centre=region.pose.centre, half_height=region.radius)
            for index, region in enumerate(shot.regions)
            if self._has_box(region.pose.centre, region.radius)
        }
        self.per_row = 2 if len(self.regions) in (1, 2, 4) else 3
        self.inset = (COLUMN - INSET_GAP * (self.per_row - 1)) / self.per_row
        insets = -(-len(self.regions) // self.per_row) * (self.inset + INSET_GAP)
        self.picture_height = self.view_height + INSET_GAP + insets + 0.05
        self.tops = np.cumsum([MARGIN + TITLE, *(sum(self._heights(row)) + 0.08 for row in rows)]).tolist()
        self.width, self.height = 2 * MARGIN + len(rows[0]) * (COLUMN + GAP) - GAP, self.tops[-1] + 0.06
        self.figure = Figure(figsize=(self.width, self.height), dpi=DPI)

    def text(self, x: float, y: float, words: str, **style: Any) -> None:
        style = {"color": INK, "ha": "center", "va": "top"} | style
        self.figure.text(x / self.width, 1 - y / self.height, words, parse_math=False, usetex=False, **style)

    def add_row(self, row: Sequence[Panel | None], top: float, progress: Progress) -> None:
        heading, picture, lines, _ = self._heights(row)
        lefts: dict[Legend, list[float]] = {}
        for index, panel in enumerate(row):
            progress(index / len(row))
            if panel:
                left = MARGIN + index * (COLUMN + GAP)
                self.text(left + COLUMN / 2, top, _shortened(panel.heading, 34), size=9.5)
                self._add_view(left, top + heading, panel)
                self._add_insets(left, top + heading + self.view_height + INSET_GAP, panel)
                self.text(left + COLUMN / 2, top + heading + picture, "\n".join(panel.lines), size=8, linespacing=1.5)
                if panel.legend:
                    lefts.setdefault(panel.legend, []).append(left)
        # Panels that share a legend have it once, under their middle.
        for legend, places in lefts.items():
            left, foot = float(np.mean(places)), top + heading + picture + lines + 0.06
            if isinstance(legend, Ramp):
                self._add_ramp(left, foot, legend)
            else:
                self._add_classes(left, foot, legend)

    def _heights(self, row: Sequence[Panel | None]) -> tuple[float, float, float, float]:
        """Of a row's headings, pictures, numbers and legends."""
        panels = [panel for panel in row if panel]
        legends = [
            LINE * -(-len(panel.legend.codes) // 2) + 0.1 if isinstance(panel.legend, ClassLegend) else RAMP_HEIGHT
            for panel in panels
            if panel.legend
        ]
        lines = LINE * max(len(panel.lines) for panel in panels)
        return HEADING * any(panel.heading for panel in panels), self.picture_height, lines, max(legends, default=0)

    def _has_box(self, centre: tuple[float, float, float], radius: float) -> bool:
        x, y = self.pose.to_screen(centre, COLUMN, self.view_height)
        return 0 <= x < COLUMN and 0 <= y < self.view_height and radius < 2 * self.pose.half_height

    def _add_view(self, left: float, top: float, panel: Panel) -> None:
        axes = self._axes(left, top, COLUMN, self.view_height)
        width, height = (OVERSAMPLING * round(length * DPI) for length in (COLUMN, self.view_height))
        _show(axes, draw_frame(panel.layer, self.pose, panel.style, width, height).to_image(), (width, height))
        for index, region in self.regions.items():
            x, y = self.pose.to_screen(region.centre, width, height)
            half = region.half_height * self.pose.get_pixels_per_unit(height)
            _mark(axes, index, x - half, y - half, 2 * half)

    def _add_insets(self, left: float, top: float, panel: Panel) -> None:
        side = OVERSAMPLING * round(self.inset * DPI)
        indent = (COLUMN - self.inset) / 2 if len(self.regions) == 1 else 0
        for slot, (index, region) in enumerate(self.regions.items()):
            down, across = (place * (self.inset + INSET_GAP) for place in divmod(slot, self.per_row))
            axes = self._axes(left + indent + across, top + down, self.inset, self.inset)
            _show(axes, draw_frame(panel.layer, region, panel.style, side, side).to_image(), (1, 1))
            _mark(axes, index, 0, 0, 1, inside=True)

    def _add_ramp(self, left: float, top: float, ramp: Ramp) -> None:
        axes = self._axes(left + 0.3, top, COLUMN - 0.6, 0.07)
        axes.imshow(interpolate_ramp(ramp.stops)[None].astype(np.uint8), aspect="auto")
        low, _, high = ramp.format_labels()
        self.text(left + 0.3, top + 0.11, low, size=7)
        self.text(left + COLUMN / 2, top + 0.11, _shortened(ramp.title, 28), size=7, color=MUTED)
        self.text(left + COLUMN - 0.3, top + 0.11, high, size=7)

    def _add_classes(self, left: float, top: float, classes: ClassLegend) -> None:
        for index, code in enumerate(classes.codes):
            x, y = left + 0.1 + index % 2 * COLUMN / 2, top + index // 2 * LINE
            self.text(x, y, "■", size=7, color=code.colour)
            self.text(x + 0.1, y, code.name, size=7, ha="left")

    def _axes(self, left: float, top: float, width: float, height: float) -> Axes:
        place = (
            left / self.width,
            1 - (top + height) / self.height,
            width / self.width,
            height / self.height,
        )
        axes = self.figure.add_axes(place)
        axes.set_axis_off()
        return axes


def _show(axes: Axes, pixels: np.ndarray, size: tuple[float, float]) -> None:
    pixels[pixels[..., 3] == 0] = 255
    smooth = Image.fromarray(pixels).convert("RGB").reduce(OVERSAMPLING)
    axes.imshow(smooth, extent=(0, size[0], size[1], 0), interpolation="none", aspect="auto")
    axes.autoscale(False)


def _mark(axes: Axes, index: int, left: float, top: float, side: float, *, inside: bool = False) -> None:
    colour = REGION_COLOURS[index]
    square = Rectangle((left, top), side, side, fill=False, edgecolor=colour, linewidth=1.1, clip_on=not inside)
    axes.add_patch(square)
    axes.annotate(
        str(index + 1),
        (left, top),
        xytext=(1.5, -1.5) if inside else (1, 1.5),
        textcoords="offset points",
        va="top" if inside else "bottom",
        size=6,
        color="white",
        bbox={"facecolor": colour, "edgecolor": "none", "pad": 1.5},
    )


def _shortened(words: str, length: int) -> str:
    return words if len(words) <= length else f"{words[: length // 2]}…{words[1 - length // 2 :]}"
