"""A study's tables: the BD-rates for every cloud and metric, and the rate points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from viewpcgc.app.spreadsheet import write_csv
from viewpcgc.app.study.curves import METRICS, RATES, BdRate, CodecCurve, PlotAxes, build_curves
from viewpcgc.app.study.model import Study, StudyCloud, is_on_curve
from viewpcgc.app.study.runs import Run

MEAN = "mean"
BD_COLUMNS = {
    PlotAxes("d1_psnr", "geometry_bpp"): "D1",
    PlotAxes("d2_psnr", "geometry_bpp"): "D2",
    PlotAxes("d1_psnr", "bpp"): "D1 whole",
    PlotAxes("d2_psnr", "bpp"): "D2 whole",
    PlotAxes("luma_psnr", "bpp"): "Luma",
    PlotAxes("yuv_psnr", "bpp"): "YUV",
    PlotAxes("view_psnr", "bpp"): "View",
}
LEGEND = (
    "A negative BD-rate means that the codec needs fewer bits than the anchor at equal PSNR. "
    "D1 and D2 count geometry's bits, and the other columns the whole file's, "
    "without a .vpc file's normals and properties."
)


@dataclass(frozen=True)
class BdRow:
    """`cloud` is None in a mean, which is over the clouds that have a value in that column."""

    codec: str
    anchor: str
    cloud: StudyCloud | None
    rates: dict[PlotAxes, BdRate]

    def get_labels(self) -> list[str]:
        return [self.codec, self.anchor, self.cloud.name if self.cloud else MEAN]

    def get_rate(self, axes: PlotAxes) -> BdRate:
        return self.rates.get(axes) or BdRate(self.codec, self.anchor, reason="neither has this metric")


@dataclass(frozen=True)
class BdTable:
    columns: list[PlotAxes]
    rows: list[BdRow]

    def to_records(self) -> list[dict[str, str | float | None]]:
        """BD-rates in percent, under keys such as d1, d1_whole and luma."""
        return [
            dict(zip(("codec", "anchor", "cloud"), row.get_labels(), strict=True))
            | {
                format_column_key(axes): None if math.isnan(value := row.get_rate(axes).value) else 100 * value
                for axes in self.columns
            }
            for row in self.rows
        ]

    def list_gaps(self) -> list[str]:
        """Why cells are empty, once for each cause."""
        clouds_by_cause: dict[str, dict[str, dict[str, None]]] = {}
        for row in self.rows:
            for axes in self.columns or list(BD_COLUMNS)[:1]:
                if row.cloud and (rate := row.rates.get(axes)) and rate.reason:
                    cause = clouds_by_cause.setdefault(rate.format_sentence(), {"columns": {}, "clouds": {}})
                    cause["columns"][BD_COLUMNS[axes]] = cause["clouds"][row.cloud.name] = None
        return [
            f"{sentence} ({', '.join(cause['columns'])} on {', '.join(cause['clouds'])})"
            for sentence, cause in clouds_by_cause.items()
        ]


def format_column_key(axes: PlotAxes) -> str:
    return BD_COLUMNS[axes].lower().replace(" ", "_")


def is_informative(curves: Sequence[CodecCurve], axes: PlotAxes) -> bool:
    """Whether any curve has points, and the axes do not just repeat those of geometry."""
    return any(curve.curve and (axes.rate != "bpp" or not curve.geometry_only) for curve in curves)


def build_bd_table(study: Study) -> BdTable:
    rates: dict[tuple[str, str], dict[StudyCloud, dict[PlotAxes, BdRate]]] = {}
    for cloud in study.list_clouds():
        for axes in BD_COLUMNS:
            curves = build_curves(study, cloud, axes)
            for rate in filter(None, (curve.bd_rate for curve in curves)):
                cells = rates.setdefault((rate.codec, rate.anchor), {}).setdefault(cloud, {})
                pair = [curve for curve in curves if curve.name in (rate.codec, rate.anchor)]
                if is_informative(pair, axes):
                    cells[axes] = rate
    rows = []
    for (codec, anchor), cells_by_cloud in rates.items():
        rows += [BdRow(codec, anchor, cloud, cells) for cloud, cells in cells_by_cloud.items()]
        if sum(any(not rate.reason for rate in cells.values()) for cells in cells_by_cloud.values()) > 1:
            means = {}
            for axes in BD_COLUMNS:
                known = [
                    cells[axes].value for cells in cells_by_cloud.values() if axes in cells and not cells[axes].reason
                ]
                means[axes] = (
                    BdRate(codec, anchor, fmean(known)) if known else BdRate(codec, anchor, reason="no cloud has one")
                )
            rows.append(BdRow(codec, anchor, None, means))
    return BdTable([axes for axes in BD_COLUMNS if any(not row.get_rate(axes).reason for row in rows)], rows)


def write_bd_table(path: Path, table: BdTable) -> None:
    columns = ["codec", "anchor", "cloud", *(f"{format_column_key(axes)}_bd_rate_percent" for axes in table.columns)]
    write_csv(path, columns, (record.values() for record in table.to_records()))


def write_points(path: Path, study: Study, clouds: Sequence[StudyCloud]) -> None:
    """A row for each point of each curve, in the form that `read_curve_rows` reads back."""
    value_names = ("bytes", *RATES, *METRICS, "max_error", "rms_error", "p99_error", "peak")
    rows: list[dict[str, object]] = []
    for cloud in clouds:
        stored: dict[tuple[str, str, float], dict[str, object]] = {}
        for axes in BD_COLUMNS:
            for curve in build_curves(study, cloud, axes):
                for bpp, psnr in () if curve.sources else curve.curve:
                    origin = "measured" if curve.name.endswith("*") else "published"
                    row = {"cloud": cloud.name, "codec": curve.name.rstrip("*"), "run": origin, axes.rate: bpp}
                    stored.setdefault((curve.name, axes.rate, bpp), row)[axes.metric] = psnr
        for curve in build_curves(study, cloud, PlotAxes()):
            for source in sorted(curve.sources, key=lambda source: source.values.get("bpp", 0)):
                if not isinstance(source, Run) or is_on_curve(source, cloud.settings):
                    rows.append({"cloud": cloud.name, "codec": curve.name, "run": source.label, **source.values})
        rows += stored.values()
    columns = ("cloud", "codec", "run", *value_names)
    write_csv(path, columns, ([row.get(name) for name in columns] for row in rows))
