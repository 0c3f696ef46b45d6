"""The session's numbers, in the words of the side bar."""

import re
from typing import TYPE_CHECKING

from viewpcgc.app.study.document import Document
from viewpcgc.app.study.formatting import (
    format_duration,
    format_length,
    format_number,
    format_psnr,
    format_rate,
    format_size,
)
from viewpcgc.app.study.probe import KeyValuePairs
from viewpcgc.app.study.render_styles import build_error_ramp
from viewpcgc.app.study.runs import RunResult
from viewpcgc.app.window.central_widget import CentralWidget
from viewpcgc.app.window.session import Session
from viewpcgc.app.window.settings_controller import SettingsController
from viewpcgc.widgets.panels.result_panel import MetricCell, ResultSummary
from viewpcgc.widgets.panels.sections import Section

if TYPE_CHECKING:
    from viewpcgc.codec.container.info import FileInfo

RAW_POINT_BYTES, RAW_COLOUR_BYTES = 12, 3
SECTIONS = {
    "header": ("Header", "#7f8a9b"),
    "coordinates": ("Basic shape", "#4583f5"),
    "features": ("Surface detail", "#22b8a6"),
    "view": ("Camera's depth image", "#f2b134"),
    "refinement": ("Corrections to points", "#7bc043"),
    "colour": ("Colour", "#e5649b"),
    "properties": ("Other fields", "#9b7bf0"),
}


def show_sidebar_values(central: CentralWidget, session: Session, controls: SettingsController, *, stale: bool) -> None:
    document, outcome = session.document, session.outcome
    assert document is not None
    info = outcome.run.info if outcome else document.info
    missing = "…" if session.checker.current else "–"
    central.result.show_summary(_build_summary(session, document, missing, controls), stale=stale)
    central.sections.show_sections(_list_sections(info) if info else [])
    central.file_facts.show_items(_describe_file(document, outcome, info, missing, controls))
    central.accuracy.histogram.setVisible(bool(outcome and outcome.run.quality.max_error))
    if outcome:
        central.accuracy.histogram.show_counts(outcome.histogram, build_error_ramp([outcome], controls.unit))
    central.source_facts.show_items(_describe_source(session))

    central.enable_tabs(plot=document.info is None, sizes=info is not None, errors=outcome is not None)


def _list_sections(info: FileInfo) -> list[Section]:
    """Without learned geometry, the coordinates and refinement sections are together the points' positions."""
    sizes, labels = dict(info.section_bytes), SECTIONS
    if not sizes["features"]:
        sizes["coordinates"] += sizes.pop("refinement")
        labels = SECTIONS | {"coordinates": ("Point positions", SECTIONS["coordinates"][1])}
    return [Section(*labels[name], size, format_size(size)) for name, size in sizes.items() if size]


def _build_summary(session: Session, document: Document, missing: str, controls: SettingsController) -> ResultSummary:
    outcome, info, offer = session.outcome, document.info, ""
    if session.waiting_seconds:
        offer = f"Compress with these settings, in about {format_duration(session.waiting_seconds)}"
    elif outcome and session.measuring_seconds and not outcome.run.measured:
        offer = f"Measure the other metrics, in about {format_duration(session.measuring_seconds)}"
    if outcome is None and info:
        cells = [*_build_rate_cells(info.bpp, info.geometry_bpp), MetricCell("Original points", f"{info.points:,}")]
        return ResultSummary(format_size(info.size), format_rate(info), cells, _format_left_out(info.left_out))
    if outcome is None:
        source = f"from {format_size(document.size)}" if document.size else ""
        return ResultSummary(
            "…" if session.is_compressing else "–", source, [], _format_left_out(document.cloud.left_out), offer
        )
    run = outcome.run
    cells = _build_quality_cells(outcome, missing, controls)
    left_out = _format_left_out(run.info.left_out if run.info else document.cloud.left_out + outcome.cloud.left_out)
    if run.size is None:
        return ResultSummary("A against B", "", cells, left_out, offer)
    raw = len(document.cloud) * (RAW_POINT_BYTES + RAW_COLOUR_BYTES * (document.cloud.colours is not None))
    before, basis = document.size or raw, "the source file" if document.size else "float32 coordinates and 8-bit colour"
    ratio = MetricCell("Ratio", f"{format_number(before / run.size)} : 1", f"Against {basis}: {format_size(before)}")
    badge = (
        f"from {format_size(before)}{'' if document.size else ' raw'}"
        if run.settings or not run.codec
        else run.codec[:20]
    )
    cells = [*_build_rate_cells(run.bpp, run.geometry_bpp), ratio, *cells]
    return ResultSummary(format_size(run.size), badge, cells, left_out, offer)


def _build_rate_cells(bpp: float | None, geometry_bpp: float | None) -> list[MetricCell]:
    whole, geometry = (format_number(rate) if rate else "–" for rate in (bpp, geometry_bpp))
    return [
        MetricCell("Bits per point", whole, "The whole file, over the original's points"),
        MetricCell("Geometry bpp", geometry, "Bits per point without colour and properties"),
    ]


def _build_quality_cells(outcome: RunResult, missing: str, controls: SettingsController) -> list[MetricCell]:
    quality = outcome.run.quality
    peak = f"{format_number(quality.peak, 5)} {controls.unit}".strip()
    max_error = format_length(quality.max_error, controls.unit, controls.typed_unit)

    def build_psnr_cell(name: str, value: float | None, meaning: str) -> MetricCell:
        return MetricCell(name, missing if value is None else format_psnr(value), f"{meaning}. Higher is better.")

    cells = [
        build_psnr_cell("D1 PSNR", quality.d1_psnr, f"Point to point, with a peak of {peak}"),
        build_psnr_cell("D2 PSNR", quality.d2_psnr, "Point to plane"),
        MetricCell("Largest error", max_error, "The farthest point from the other cloud"),
    ]
    if outcome.has_colour:
        cells.append(build_psnr_cell("Luma PSNR", quality.luma_psnr, "Each point's brightness against its nearest"))
        cells.append(
            build_psnr_cell("View PSNR", quality.view_psnr, "Six pictures of each cloud, which show shape and colour")
        )
    return cells


def _describe_file(
    document: Document, outcome: RunResult | None, info: FileInfo | None, missing: str, controls: SettingsController
) -> KeyValuePairs:
    if info is None:
        return []
    units = controls.grid_unit, controls.typed_unit
    items = [
        ("Size", f"{info.size:,} bytes"),
        (
            "Voxel size",
            "none: exact coordinates" if info.voxel_size is None else format_length(info.voxel_size, *units),
        ),
        ("Error bound", format_length(info.error_bound, *units)),
        ("Normals", f"within {info.normal_error:g}°" if info.normal_error else ""),
    ]
    if outcome and outcome.compressed:
        run = outcome.run
        decoding = missing if run.decode_seconds is None else f"{run.decode_seconds:.2f} s"
        items.append(
            ("Recolour" if run.recoloured else "Encode", f"{run.encode_seconds:.2f} s on {run.device.upper()}")
        )
        items += [("Decode", decoding), ("Note", " ".join(outcome.compressed.notes))]
    else:
        items.append(("Made by", f"model {info.model}, format {info.version}"))
        items.append(("Decode", "" if outcome else f"{document.decode_seconds:.2f} s"))
    return [item for item in (*items, ("Left out", "; ".join(info.left_out))) if item[1]]


def _describe_source(session: Session) -> KeyValuePairs:
    if session.summary is None:
        return [("Points", f"{len(session.document.cloud):,}")] if session.document else []
    items = session.summary.as_text() | {"fields": ", ".join(session.summary.fields) or "none"}
    return [(name if name in "xyz" else name[0].upper() + name[1:], words) for name, words in items.items() if words]


def _format_left_out(parts: list[str]) -> tuple[str, str]:
    """A long list of names is cut to its first few."""

    def shorten_names(names: re.Match[str]) -> str:
        return f"{names[1]} and {names[2].count(',')} more"

    brief = [
        re.sub(r"^properties: ", "", re.sub(r"^([^,]+,[^,]+)((?:,[^,]+){3,})$", shorten_names, part)) for part in parts
    ]
    return (f"Left out: {'; '.join(brief)}", "\n".join(parts)) if parts else ("", "")
