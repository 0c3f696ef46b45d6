"""What goes into a figure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from viewpcgc.app.figure.camera_state import CameraState
from viewpcgc.app.study.document import Document
from viewpcgc.app.study.formatting import format_length, format_number, format_point_count, format_psnr, format_size
from viewpcgc.app.study.render_styles import build_render_style
from viewpcgc.app.study.runs import Run, RunResult
from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.scene.legend import Legend
from viewpcgc.widgets.scene.style import ERROR_MODES, RenderStyle

FIGURE_SUFFIXES = (".png", ".pdf", ".svg", ".jpg")

Column = tuple[str, RunResult]
"""A run with its label."""


@dataclass(frozen=True)
class Panel:
    layer: Layer
    style: RenderStyle
    heading: str
    lines: tuple[str, ...]

    @property
    def legend(self) -> Legend | None:
        return self.style.legend if self.style.applies_to(self.layer) else None


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise ValueError(f"{path}: a figure's name must end in one of {', '.join(FIGURE_SUFFIXES)}")


def build_panel_rows(
    subject: Document, columns: Sequence[Column], shot: CameraState, unit: str
) -> list[list[Panel | None]]:
    """One run stands beside its error map. Several stand over theirs, or in an error mode show only those."""
    outcomes = [outcome for _, outcome in columns]

    def look(mode: str) -> RenderStyle:
        return replace(
            build_render_style(mode, subject, outcomes, shot.pose.up, unit),
            point_scale=shot.point_scale,
            point_filter=shot.point_filter,
        )

    in_error = shot.mode in ERROR_MODES
    surface, error = look(shot.mode), look(shot.mode if in_error else "error")
    if in_error:
        surface = look("colour" if shot.mode == "colour error" else "plain")
    count = format_point_count(len(subject.cloud))
    if not columns:
        info = subject.info
        sizes = _sizes(info.size, info.bpp, info.geometry_bpp) if info else ()
        return [[Panel(subject.layer, surface, "Reconstruction" if info else "", (*sizes, count))]]
    original = Panel(subject.layer, surface, "Original" if outcomes[0].run.codec else subject.name, (count,))
    shapes, errors = [], []
    for label, outcome in columns:
        run = outcome.run
        sizes = _sizes(run.size, run.bpp, run.geometry_bpp)
        shapes.append(Panel(outcome.layer, surface, label, (*sizes, format_point_count(len(outcome.cloud)))))
        errors.append(Panel(outcome.layer, error, "", _quality(run, unit)))
    if len(columns) == 1:
        return [[original, shapes[0], replace(errors[0], heading=error.mode.capitalize())]]
    if in_error:
        both = [
            replace(under, heading=over.heading, lines=over.lines + under.lines) for over, under in zip(shapes, errors)
        ]
        return [[original, *both]]
    return [[original, *shapes], [None, *errors]]


def _sizes(size: int | None, bpp: float | None, geometry_bpp: float | None) -> tuple[str, ...]:
    if size is None or bpp is None:
        return ()
    total, geometry = format_number(bpp), format_number(geometry_bpp or bpp)
    return (f"{format_size(size)}, {total} bpp" + ("" if total == geometry else f" (geometry {geometry})"),)


def _quality(run: Run, unit: str) -> tuple[str, ...]:
    quality, typed_unit = run.quality, run.settings.typed_unit if run.settings else None
    pairs = ({"D1": quality.d1_psnr, "D2": quality.d2_psnr}, {"luma": quality.luma_psnr, "view": quality.view_psnr})
    lines = [
        ", ".join(f"{name} {format_psnr(psnr)}" for name, psnr in pair.items() if psnr is not None) for pair in pairs
    ]
    return *filter(
        None, lines
    ), f"peak {format_number(quality.peak, 5)}, largest error {format_length(quality.max_error, unit, typed_unit)}"
