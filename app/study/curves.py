"""Each codec's rate-distortion curve on one cloud of a study, with its BD-rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from viewpcgc.app.anchors import MEASURED, get_geometry_curves, get_whole_file_curves
from viewpcgc.app.study.model import ImportedPoint, Study, StudyCloud, is_on_curve
from viewpcgc.app.study.runs import OURS, Run

METRICS = {
    "d1_psnr": "D1 PSNR",
    "d2_psnr": "D2 PSNR",
    "luma_psnr": "Luma PSNR",
    "yuv_psnr": "YUV PSNR",
    "view_psnr": "View PSNR",
}
COLOUR_METRICS = ("luma_psnr", "yuv_psnr", "view_psnr")
RATES = {"geometry_bpp": "Geometry", "bpp": "Whole file"}
OUR_COLOUR, FAINT_COLOUR = "#4583f5", "#7f8a9b"
ADDED_COLOURS = ("#f2552c", "#12b5e0", "#c9b400", "#c653e0", "#a9744f", "#3aa655")
ANCHOR_COLOURS = {
    "G-PCC v23 octree": "#e5649b",
    "G-PCC v23 trisoup": "#f2a114",
    "PCGCv2": "#22b8a6",
    "SparsePCGC": "#9b7bf0",
    "Unicorn v3": "#7bc043",
    "V-PCC R22 all-intra": "#5cc8f0",
}
"""By the prefix of a name, so that a stored codec has one colour on every cloud. The others are faint."""


@dataclass(frozen=True)
class PlotAxes:
    metric: str = "d1_psnr"
    rate: str = "geometry_bpp"

    def get_point(self, source: Run | ImportedPoint) -> tuple[float, float] | None:
        values = source.values
        return (values[self.rate], values[self.metric]) if self.rate in values and self.metric in values else None


@dataclass(frozen=True)
class BdRate:
    """The change in `codec`'s bits against `anchor`'s at equal PSNR, as a fraction. If NaN, `reason` says why."""

    codec: str
    anchor: str
    value: float = math.nan
    reason: str = ""

    def format_percent(self) -> str:
        return "–" if math.isnan(self.value) else f"{self.value:+.1%}".replace("-", "−")

    def format_change(self) -> str:
        return f"{abs(self.value):.1%} {'fewer' if self.value < 0 else 'more'} bits"

    def format_sentence(self) -> str:
        if math.isnan(self.value):
            return f"No BD-rate of {self.codec} against {self.anchor}: {self.reason}."
        return f"{self.codec} needs {self.format_change()} than {self.anchor}."


@dataclass(frozen=True)
class CodecCurve:
    """`role` is "own", "added", "stored" or "faint". `curve` has (bpp, PSNR) by rising rate, without exact runs."""

    name: str
    role: str
    colour: str
    curve: tuple[tuple[float, float], ...]
    sources: tuple[Run | ImportedPoint, ...] = ()
    geometry_only: bool = False
    bd_rate: BdRate | None = None

    def format_label(self, separator: str = " ") -> str:
        """The name for a legend, with which codec needs fewer bits."""
        if self.bd_rate is None or math.isnan(self.bd_rate.value):
            return self.name
        change = self.bd_rate.format_change()
        if self.bd_rate.codec == self.name:
            return f"{self.name}{separator}({change} than {self.bd_rate.anchor})"
        return f"{self.name}{separator}({self.bd_rate.codec} needs {change})"


def build_curves(study: Study, cloud: StudyCloud, axes: PlotAxes) -> list[CodecCurve]:
    """ViewPCGC's first, then the added codecs', then the stored ones'."""
    sources: list[Run | ImportedPoint] = [*cloud.runs, *study.get_points(cloud)]
    codecs = study.list_codecs()
    curves = [_build_curve(OURS, "own", OUR_COLOUR, sources, cloud, axes)]
    for index, codec in enumerate(codecs):
        curve = _build_curve(codec, "added", ADDED_COLOURS[index % len(ADDED_COLOURS)], sources, cloud, axes)
        if curve.sources:
            curves.append(curve)
    curves += [
        curve
        for curve in _build_stored_curves(cloud, axes)
        if curve.name not in codecs and (study.published or curve.name == study.anchor)
    ]
    anchor = next((curve for curve in curves if curve.name == study.anchor), None)
    for index, curve in enumerate(curves):
        if study.anchor is None and curve.name != OURS:
            curves[index] = replace(curve, bd_rate=compute_bd_rate(curves[0], curve, axes))
        elif study.anchor and curve is not anchor and (curve.sources or curve.curve):
            missing = CodecCurve(study.anchor, "faint", FAINT_COLOUR, ())
            curves[index] = replace(curve, bd_rate=compute_bd_rate(curve, anchor or missing, axes))
    return curves


def compute_bd_rate(test: CodecCurve, anchor: CodecCurve, axes: PlotAxes) -> BdRate:
    unknown = BdRate(test.name, anchor.name)
    geometry_only, other = sorted((test, anchor), key=lambda curve: not curve.geometry_only)
    if axes.rate == "bpp" and geometry_only.geometry_only and (other.curve and not other.geometry_only):
        return replace(unknown, reason=f"{geometry_only.name} codes geometry only")
    for curve in (test, anchor):
        if curve.sources and not any(axes.rate in source.values for source in curve.sources):
            return replace(unknown, reason=f"{curve.name} has no {RATES[axes.rate].lower()} size")
        if len({psnr for _, psnr in curve.curve}) < 2:
            count = "only one lossy rate point" if curve.curve else "no rate point"
            return replace(unknown, reason=f"{curve.name} has {count} on these axes")
    from viewpcgc.codec.metrics import bd_rate

    value = bd_rate(anchor.curve, test.curve)
    return replace(unknown, value=value, reason="their PSNR ranges do not overlap" * math.isnan(value))


def list_stored_codecs(cloud: StudyCloud) -> list[str]:
    all_axes = PlotAxes(), PlotAxes("luma_psnr", "bpp")
    return list(dict.fromkeys(curve.name for axes in all_axes for curve in _build_stored_curves(cloud, axes)))


def _build_curve(
    codec: str, role: str, colour: str, sources: Sequence[Run | ImportedPoint], cloud: StudyCloud, axes: PlotAxes
) -> CodecCurve:
    own = tuple(source for source in sources if source.codec == codec)
    lossy = [
        (point, source.geometry_only)
        for source in own
        if not isinstance(source, Run) or is_on_curve(source, cloud.settings)
        if (point := axes.get_point(source)) and math.isfinite(point[1])
    ]
    geometry_only = any(flag for _, flag in lossy) if lossy else bool(own) and all(each.geometry_only for each in own)
    return CodecCurve(codec, role, colour, tuple(sorted(point for point, _ in lossy)), own, geometry_only)


def _build_stored_curves(cloud: StudyCloud, axes: PlotAxes) -> list[CodecCurve]:
    get_curves = get_geometry_curves if axes.rate == "geometry_bpp" else get_whole_file_curves
    curves = []
    for name, points in get_curves(cloud.name, axes.metric).items():
        colour = next((colour for prefix, colour in ANCHOR_COLOURS.items() if name.startswith(prefix)), None)
        role = "stored" if colour else "faint"
        curves.append(CodecCurve(name.replace(MEASURED, "*"), role, colour or FAINT_COLOUR, tuple(points)))
    return sorted(curves, key=lambda curve: (curve.role == "faint", curve.name))
