"""A decoded cloud's horizontal and vertical errors, checked against a tolerance. docs/surveys.md defines them."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from viewpcgc.app.spreadsheet import write_csv
from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.files.atomic import write_atomically
from viewpcgc.codec.settings import Settings
from viewpcgc.codec.units import Length, parse_length

REPORT_SUFFIXES = (".txt", ".csv", ".json")
_METHOD = "each point against its nearest in the other cloud, in the worse direction; z is vertical"
_DEGREES_NOTE = "x and y were taken for degrees. If they are lengths, give --no-degrees (degrees=False)."
_MAX_LATITUDE = 90
_VERDICTS = {True: "pass", False: "FAIL", None: ""}


@dataclass(frozen=True)
class ErrorStatistics:
    """Each value is the larger of source to decoded and decoded to source. p95: the 95th percentile."""

    max: float
    rms: float
    p95: float
    tolerance: float | None = None
    exceeding_count: int | None = None

    @property
    def passed(self) -> bool | None:
        return None if self.tolerance is None else self.exceeding_count == 0


@dataclass(frozen=True)
class AccuracyReport:
    """unit: of every length here, or None where the source does not declare one."""

    horizontal: ErrorStatistics
    vertical: ErrorStatistics
    total: ErrorStatistics
    unit: str | None
    source_count: int
    decoded_count: int
    note: str | None = None

    @property
    def components(self) -> dict[str, ErrorStatistics]:
        return {"horizontal": self.horizontal, "vertical": self.vertical, "total": self.total}

    @property
    def passed(self) -> bool | None:
        """None without a tolerance."""
        verdicts = [errors.passed for errors in self.components.values() if errors.passed is not None]
        return all(verdicts) if verdicts else None

    def as_dict(self) -> dict[str, Any]:
        components = {name: asdict(errors) | {"passed": errors.passed} for name, errors in self.components.items()}
        return asdict(self) | components | {"passed": self.passed}

    def format_fields(self) -> dict[str, str]:
        """Return a line of text for each component, and the verdict if there is a tolerance."""
        fields, unit = {}, f" {self.unit}" if self.unit else ""
        for name, errors in self.components.items():
            text = f"max {errors.max:.4g}{unit}, RMS {errors.rms:.4g}{unit}, 95% within {errors.p95:.4g}{unit}"
            if errors.tolerance is not None:
                exceeding = f"{errors.exceeding_count:,} over" if errors.exceeding_count else "all within"
                text += f"; {_VERDICTS[errors.passed]}, {exceeding} {errors.tolerance:.6g}{unit}"
            fields[f"{'3D' if name == 'total' else name} error"] = text
        return fields | {
            name: text for name, text in (("result", _VERDICTS[self.passed]), ("units", self.note)) if text
        }


def measure_accuracy(
    source: PointCloud,
    decoded: PointCloud,
    tolerance: float | str | None = None,
    *,
    vertical_tolerance: float | str | None = None,
    units: str | None = None,
    degrees: bool | None = None,
) -> AccuracyReport:
    """Measure `decoded` against `source`. A tolerance is a length such as "2cm", or a number in the source's unit.

    `tolerance` bounds all three components, or only the horizontal one where `vertical_tolerance` is given.
    units, degrees: as in `Settings`. Lengths mean what they do for the encoder's `max_error`.
    """
    from viewpcgc.codec.encoder.preprocess.axis_units import unify_axis_units
    from viewpcgc.codec.encoder.preprocess.source import validate_cloud
    from viewpcgc.codec.metrics.neighbours import compute_nearest_offsets

    lengths = parse_tolerance(tolerance), parse_tolerance(vertical_tolerance)
    validated = validate_cloud(PointCloud(source.points, metadata=source.metadata))
    resolved = unify_axis_units(validated, Settings(max_error=1, units=units, degrees=degrees))
    if resolved.degrees == "inferred" and not (units or any(lengths)):
        resolved = validated  # Nothing is checked, so the plain numbers need no guess.
    source_unit = resolved.length_unit
    unit = next((length.unit for length in lengths if length and length.unit), source_unit)
    scale, limits = np.array(resolved.axis_scale or (1.0, 1.0, 1.0)), [length and length.value for length in lengths]
    if unit:
        if source_unit is None:
            raise SettingsError(
                f"the tolerance is in {unit.name}, but the source does not say what its coordinates are in: "
                "give that with --units (units=), such as m or ft, or give a bare number"
            )
        scale *= source_unit.metres / unit.metres
        limits = [length and length.value * (length.unit or source_unit).metres / unit.metres for length in lengths]
    if resolved.degrees == "declared" and (latitudes := np.abs(source.points[:, 1])).max() <= _MAX_LATITUDE:
        scale[0] *= math.cos(math.radians(latitudes.min()))
    source_points = source.points * scale
    offsets = compute_nearest_offsets(source_points, decoded.points * scale)
    # An error of exactly the tolerance, as on a LAS lattice, must not fail by the rounding of large coordinates.
    slack = 4 * math.ulp(max(source_points.max(), -source_points.min()))

    def summarise(axes: slice, limit: float | None) -> ErrorStatistics:
        squared = [np.einsum("ij,ij->i", direction[:, axes], direction[:, axes]) for direction in offsets]
        statistics = np.sqrt([(values.max(), values.mean(), np.quantile(values, 0.95)) for values in squared])
        exceeding = None if limit is None else max(int((values > (limit + slack) ** 2).sum()) for values in squared)
        maximum, rms, p95 = statistics.max(axis=0).tolist()
        return ErrorStatistics(maximum, rms, p95, limit, exceeding)

    limit, vertical_limit = limits
    return AccuracyReport(
        horizontal=summarise(slice(0, 2), limit),
        vertical=summarise(slice(2, 3), vertical_limit or limit),
        total=summarise(slice(0, 3), None if vertical_limit else limit),
        unit=unit and unit.name,
        source_count=len(source),
        decoded_count=len(decoded),
        note=_DEGREES_NOTE if resolved.degrees == "inferred" else None,
    )


def parse_tolerance(tolerance: float | str | None) -> Length | None:
    if tolerance is None:
        return None
    length = parse_length(tolerance) if isinstance(tolerance, str) else Length(tolerance)
    if not 0 < length.value < math.inf:
        raise SettingsError(f"a tolerance must be a finite length above 0, not {tolerance!r}")
    return length


def check_report_suffix(path: Path) -> None:
    if path.suffix.lower() not in REPORT_SUFFIXES:
        raise ValueError(f"{path}: a report's name must end in one of {', '.join(REPORT_SUFFIXES)}")


def write_accuracy_report(
    path: Path, report: AccuracyReport, source_name: str, decoded_name: str, *, overwrite: bool = True
) -> None:
    """Write text, CSV or JSON, by the suffix of `path`."""
    check_report_suffix(path)
    names = {"source": source_name, "decoded": decoded_name}
    if path.suffix.lower() == ".csv":
        rows = [
            names | {"component": name, "unit": report.unit} | asdict(errors) | {"result": _VERDICTS[errors.passed]}
            for name, errors in report.components.items()
        ]
        write_csv(path, list(rows[0]), [row.values() for row in rows], overwrite=overwrite)
        return
    if path.suffix.lower() == ".json":
        text = json.dumps(names | report.as_dict(), indent=2)
    else:
        fields = {
            "source": f"{source_name}, {report.source_count:,} points",
            "decoded": f"{decoded_name}, {report.decoded_count:,} points",
            "method": _METHOD,
        }
        lines = [f"{name:<18}{value}" for name, value in (fields | report.format_fields()).items()]
        text = "\n".join(["ViewPCGC accuracy report", "", *lines])
    write_atomically(path, f"{text}\n".encode(errors="backslashreplace"), overwrite=overwrite)
