"""Lossy compression: the paper's Tables 1 and 2 and Fig. 5, and what the optional settings are worth."""

from collections.abc import Iterator
from typing import Any

from viewpcgc.app.anchors import MEASURED, Curve, get_anchor_rows, get_dataset, get_geometry_curves, read_anchor_table
from viewpcgc.app.bench.context import BenchCloud, BenchContext, RatePoint, get_curve
from viewpcgc.app.bench.plots import save_curves
from viewpcgc.app.bench.table import BPP, DECODE, ENCODE, Record, Table, average_known
from viewpcgc.codec.metrics import bd_rate

METRICS = {"D1": "d1_psnr", "D2": "d2_psnr"}
OURS = "ViewPCGC"
PAPER_ANCHOR = "SparsePCGC"


def run_rd(context: BenchContext) -> Iterator[Table]:
    curves = {test_cloud.name: context.measure_curve(test_cloud) for test_cloud in context.clouds}
    for name, points in curves.items():
        panels = {
            label: {OURS: get_curve(points, metric), **get_geometry_curves(name, metric)}
            for label, metric in METRICS.items()
        }
        save_curves(context.output_directory / f"fig5_{name.replace('/', '_')}.png", name, panels)
    yield Table("fig5_curves", "Rate and distortion (the paper's Fig. 5)", _point_rows(curves))
    yield Table(
        "table1_bd_rate", "BD-rate against each anchor, % (the paper's Table 1)", compute_anchor_bd_rates(curves)
    )
    yield Table("table2_times", "Mean seconds over the rate points (the paper's Table 2)", _time_rows(curves))


def run_view(context: BenchContext) -> Iterator[Table]:
    """Default settings are the test here, and the codec without its view is the anchor."""
    rows = []
    for test_cloud in context.reported:
        with_view, without = context.measure_curve(test_cloud), context.measure_curve(test_cloud, view=False)
        shares = [100 * point.view_bytes / point.bytes for point in with_view]
        rows.append(
            {
                "cloud": test_cloud.name,
                **_bd_columns(without, with_view, "BD-rate, %"),
                "mean view bytes": average_known(point.view_bytes for point in with_view),
                "mean share of the file, %": average_known(shares),
            }
        )
    yield Table("view", "The view's net effect, against coding without it", append_mean_row(rows))
    yield _raw_points(context, "view_off", view=False)


def run_offsets(context: BenchContext) -> Iterator[Table]:
    yield from _variant(context, "offsets", "Off-grid offsets, against the defaults", offsets=True)


def run_effort(context: BenchContext) -> Iterator[Table]:
    yield from _variant(context, "high_effort", "High effort, against the defaults", high_effort=True)


def _variant(context: BenchContext, name: str, title: str, **settings: Any) -> Iterator[Table]:
    rows = []
    for test_cloud in context.reported:
        default, varied = context.measure_curve(test_cloud), context.measure_curve(test_cloud, **settings)
        varied_s, default_s = (sum(point.encode_s for point in curve) for curve in (varied, default))
        rows.append(
            {
                "cloud": test_cloud.name,
                **_bd_columns(default, varied, "BD-rate, %"),
                f"D1 BD-rate against {PAPER_ANCHOR}, %": _compare_with_paper_anchor(test_cloud, varied),
                "encode, ratio to the defaults' time": varied_s / default_s,
            }
        )
    yield Table(name, title, append_mean_row(rows))
    yield _raw_points(context, name, **settings)


def _raw_points(context: BenchContext, name: str, **settings: Any) -> Table:
    curves = {test_cloud.name: context.measure_curve(test_cloud, **settings) for test_cloud in context.reported}
    return Table(f"{name}_curves", f"Rate points with {name}", _point_rows(curves), printed=False)


def _percent(anchor: Curve, test: Curve) -> float:
    return 100 * bd_rate(anchor, test)


def _bd_columns(anchor: list[RatePoint], test: list[RatePoint], unit: str) -> Record:
    return {
        f"{label} {unit}": _percent(get_curve(anchor, metric), get_curve(test, metric))
        for label, metric in METRICS.items()
    }


def _compare_with_paper_anchor(test_cloud: BenchCloud, points: list[RatePoint]) -> float:
    return _percent(get_geometry_curves(test_cloud.name, "d1_psnr").get(PAPER_ANCHOR, []), get_curve(points, "d1_psnr"))


def append_mean_row(rows: list[Record]) -> list[Record]:
    if len(rows) < 2:
        return rows
    return [*rows, {"cloud": "mean", **{key: average_known(row.get(key) for row in rows) for key in list(rows[0])[1:]}}]


def _point_rows(curves: dict[str, list[RatePoint]]) -> list[Record]:
    return [
        {
            "cloud": name,
            "α": point.alpha,
            "bytes": point.bytes,
            "the view's bytes": point.view_bytes,
            BPP: point.bpp,
            "D1, dB": point.d1_psnr,
            "D2, dB": point.d2_psnr,
            "points, ratio to the original": point.point_ratio,
            ENCODE: point.encode_s,
            DECODE: point.decode_s,
        }
        for name, points in curves.items()
        for point in points
    ]


def _by_dataset(names: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(get_dataset(name) or "other", []).append(name)
    return groups


def _origin(anchor_name: str) -> Record:
    return {
        "codec": anchor_name.removesuffix(MEASURED),
        "figures": "measured" if MEASURED in anchor_name else "published",
    }


def compute_anchor_bd_rates(curves: dict[str, list[RatePoint]]) -> list[Record]:
    """A row for each anchor. A data set's mean is over the clouds for which that anchor has figures."""
    found = {
        (anchor_name, name, label): _percent(anchor, get_curve(points, metric))
        for name, points in curves.items()
        for label, metric in METRICS.items()
        for anchor_name, anchor in get_geometry_curves(name, metric).items()
    }
    short = {name: name.partition("_vox")[0] for name in curves}
    if len(set(short.values())) < len(short):
        short = {name: name for name in curves}
    rows = []
    for anchor_name in sorted({anchor_name for anchor_name, _, _ in found}):
        row = _origin(anchor_name)
        for dataset, names in _by_dataset(list(curves)).items():
            for name in names:
                row |= {f"{short[name]} {label}": found.get((anchor_name, name, label)) for label in METRICS}
            if len(names) > 1:
                for label in METRICS:
                    row[f"{dataset} mean {label}"] = average_known(
                        found.get((anchor_name, name, label)) for name in names
                    )
        rows.append(row)
    return rows


def build_bd_rows(panels: dict[str, dict[str, dict[str, Curve]]]) -> list[Record]:
    """A row for each anchor, from the curves by cloud, metric and codec."""
    found: dict[str, dict[str, dict[str, float]]] = {}
    for name, metrics in panels.items():
        for metric, curves in metrics.items():
            for anchor_name in curves.keys() - {OURS}:
                found.setdefault(anchor_name, {}).setdefault(metric, {})[name] = _percent(
                    curves[anchor_name], curves[OURS]
                )
    return [
        _origin(anchor_name)
        | {f"{name.partition('_vox')[0]} {metric}": by[name] for metric, by in metrics.items() for name in by}
        | {f"mean {metric}": average_known(by.values()) for metric, by in metrics.items() if len(by) > 1}
        for anchor_name, metrics in sorted(found.items())
    ]


def _time_rows(curves: dict[str, list[RatePoint]]) -> list[Record]:
    rows: dict[tuple[str, str], Record] = {}
    for dataset, names in _by_dataset(list(curves)).items():
        samples: dict[tuple[str, str], list[tuple[float, float]]] = {
            (OURS, "this run"): [(p.encode_s, p.decode_s) for name in names for p in curves[name]]
        }
        for origin, row in _list_anchor_times(dataset, names):
            samples.setdefault((row["codec"], origin), []).append((float(row["enc_s"]), float(row["dec_s"])))
        for (codec, origin), times in samples.items():
            cells = rows.setdefault((codec, origin), {"codec": codec, "figures": origin})
            cells[f"{dataset} {ENCODE}"], cells[f"{dataset} {DECODE}"] = map(average_known, zip(*times))
    return list(rows.values())


def _list_anchor_times(dataset: str, names: list[str]) -> Iterator[tuple[str, dict[str, str]]]:
    for name in names:
        for row in get_anchor_rows("gpcc_speed", name):
            if row["setting"] != "lossless":
                yield "measured: one core, file to file, one rate", row
        for row in get_anchor_rows("published_rd", name):
            if row["enc_s"] and row["dec_s"]:
                yield "published: its authors' hardware", row
    for row in read_anchor_table("paper_times"):
        if row["dataset"] == dataset:
            yield "published: the ViewPCGC paper, whole data set", row
