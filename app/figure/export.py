"""From a cloud and its runs to a figure's file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from viewpcgc.app.figure.camera_state import CameraState
from viewpcgc.app.figure.panels import Column, build_panel_rows
from viewpcgc.app.study.document import Document, make_document
from viewpcgc.app.study.render_styles import choose_initial_mode
from viewpcgc.app.study.runs import build_run_result, complete_metrics, find_colour_errors
from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.runtime.progress import Progress, ignore_progress, scale_progress
from viewpcgc.widgets.scene.pose import make_home_pose
from viewpcgc.widgets.scene.region import Region, find_worst_region

if TYPE_CHECKING:
    from viewpcgc.codec.results import Compressed

AUTOMATIC_REGIONS = 2
TIGHTER_FIT = 1.13
"""The window leaves room for captions, which a figure has outside its views."""


def save_figure(path: str | Path, original: PointCloud, compressed: Compressed, *, title: str) -> None:
    """Draws the original, the reconstruction and its error. `title` is the original's file name."""
    subject = make_document(original, Path(title))
    outcome = build_run_result(subject, compressed)
    columns = [(outcome.run.name, outcome)]
    state = replace(_choose_camera_state(subject, columns), mode=choose_initial_mode(subject))
    draw_figure(Path(path), title, subject, columns, state, subject.get_unit_name(), ignore_progress)


def draw_figure(
    path: Path,
    title: str,
    subject: Document,
    columns: Sequence[Column],
    shot: CameraState | None,
    unit: str,
    progress: Progress,
) -> None:
    """Completes each run's quality on the way."""
    from viewpcgc.app.figure.layout import write_panels

    for index, (_, outcome) in enumerate(columns):
        complete_metrics(
            subject, outcome, scale_progress(progress, 0.3 * index / len(columns), 0.3 * (index + 1) / len(columns))
        )
        if shot and shot.mode == "colour error":
            find_colour_errors(outcome, ignore_progress)
    shot = shot or _choose_camera_state(subject, columns)
    write_panels(path, title, build_panel_rows(subject, columns, shot, unit), shot, scale_progress(progress, 0.3, 1))


def _choose_camera_state(subject: Document, columns: Sequence[Column]) -> CameraState:
    """The whole cloud, with insets on the worst regions in sight. Plain, to show the geometry."""
    outline, up = subject.layer.outline, subject.up
    width, height, _ = np.ptp(outline @ make_home_pose(outline, up, 1).get_axes().T, axis=0)
    aspect = float(np.clip(width / height, 0.75, 1.5)) if height else 1.0
    pose = make_home_pose(outline, up, aspect).zoom(TIGHTER_FIT)
    layers = [layer for _, outcome in columns for layer in (outcome.original, outcome.layer)]
    regions: list[Region] = []
    for _ in range(AUTOMATIC_REGIONS):
        if layers and (region := find_worst_region(layers, pose, regions, seen_only=True)):
            regions.append(region)
    return CameraState(pose, aspect, regions=tuple(regions))
