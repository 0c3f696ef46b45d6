"""What the columns of a table without a header are: as the user names them, or by their values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from viewpcgc.codec.cloud import AXIS_NAMES, COLOUR_NAMES, NORMAL_NAMES, PointCloud, find_byte_factor
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.colours import EXACT_COLOUR_KEY, has_exact_colours
from viewpcgc.codec.files.columns import Columns, assemble_cloud
from viewpcgc.codec.files.names import deduplicate_names, find_axes

SKIPPED = "_"
_SAMPLE_ROWS = 20_000
_MIN_ROW_COUNT = 20
_OUTLIER_FRACTION = 0.001
_EARLIEST_UNIX_TIME, _LARGEST_COORDINATE = 1e9, 1e8
_USUAL_ORDER_MARGIN = 0.8
_MIN_LEVEL_COUNT = 16
_MAX_PALETTE_SIZE = 64
_MIN_CERTAIN_LEVEL_COUNT = 48  # Few sets of labels are larger.
_MAX_LOCAL_CHANGE = 0.4  # Of the change between neighbouring points over that between any two.


def complete_names(names: Sequence[str], width: int) -> list[str]:
    """Distinct names for at least `width` columns."""
    names = [*names, *[""] * (width - len(names))]
    return deduplicate_names(name or f"column_{number}" for number, name in enumerate(names, 1))


def apply_user_names(user_names: Sequence[str], width: int, header: Sequence[str] = ()) -> tuple[list[str], list[str]]:
    """The columns' names where the user gives the first ones, and those among them that are to be skipped."""
    if len(user_names) > width:
        raise CloudError(f"--columns names {len(user_names)} columns, and the file has {width}")
    names = complete_names(
        [*("" if name == SKIPPED else name for name in user_names), *header[len(user_names) :]], width
    )
    if find_axes(names[: len(user_names)]) is None:
        raise CloudError(f"--columns must include x, y and z, and has only: {' '.join(user_names)}")
    return names, [name for name, user_name in zip(names, user_names) if user_name == SKIPPED]


def assemble_rows(
    rows: np.ndarray, user_names: Sequence[str], metadata: dict[str, Any], left_out: list[str]
) -> PointCloud:
    names, skipped = apply_user_names(user_names, rows.shape[1])
    columns = {name: values for name, values in zip(names, rows.T, strict=True) if name not in skipped}
    return assemble_cloud(columns, metadata, left_out + [f"property {name}, which --columns skips" for name in skipped])


def annotate_inferred_columns(cloud: PointCloud, names: Sequence[str], *, has_inferred_colour: bool) -> None:
    """Add the note on the inferred `names`, and mark colour that may be other data, so that it is coded exactly."""
    if tuple(names) != AXIS_NAMES:
        cloud.notes.insert(0, f"The columns have no names, and were taken as: {' '.join(names)}. --columns names them.")
    if has_inferred_colour and cloud.colours is not None and not _is_certain_colour(cloud):
        cloud.metadata[EXACT_COLOUR_KEY] = "unnamed"


def has_leading_label(rows: np.ndarray) -> bool:
    """Whether the first of four or more columns is a point number or a time, and so is not x."""
    first, second = rows[:, 0], rows[:, 1]
    if len(rows) < 3 or rows.shape[1] < 4 or (second == second[0]).all():
        return False
    if first.min() > _EARLIEST_UNIX_TIME and (np.abs(rows[:, 1:4]) < _LARGEST_COORDINATE).all():
        return True
    if not _is_whole(first).all() or 2 * len(set(first)) <= len(rows):
        return False
    steps = np.diff(first)
    counts_up = len(rows) >= _MIN_ROW_COUNT and steps.min() > 0 and 2 * np.count_nonzero(steps == 1) > len(steps)
    return not _is_whole(second).all() or bool(counts_up and 2 * len(set(second)) > len(rows))


@np.errstate(all="ignore")
def infer_attribute_names(columns: Columns) -> dict[str, str]:
    """New names for three neighbours of unit length, which are normals, and for the three most like colour."""
    others = list(columns)
    if len(others) < 3:
        return {}
    stride = len(columns[others[0]]) // _SAMPLE_ROWS + 1
    table = np.stack([columns[name][::stride] for name in others], axis=1, dtype=np.float64)
    # From the right, as "x y z intensity r g b" is the usual order of seven columns.
    triples = {start: table[:, start : start + 3] for start in reversed(range(len(others) - 2))}
    triples = {start: triple[np.isfinite(triple).all(axis=1)] for start, triple in triples.items()}
    renamed: dict[str, str] = {}
    if (normals := next((start for start in triples if _are_normals(triples[start])), None)) is not None:
        renamed.update(zip(others[normals:], NORMAL_NAMES))
        triples = {start: triple for start, triple in triples.items() if abs(start - normals) >= 3}

    costs = {
        start: _measure_dissimilarity(triple)
        for start, triple in triples.items()
        if _may_be_colours(triple) and _has_colour_statistics(triple)
    }
    if costs and (last := max(costs)) - 1 in costs and (triples[last][:, 2] == 255).all():
        renamed[others[last + 2]] = "alpha"
        costs = {last - 1: 0}
    if costs:
        start = next(start for start, cost in costs.items() if cost <= min(costs.values()) + _USUAL_ORDER_MARGIN)
        renamed.update(zip(others[start:], COLOUR_NAMES))
    return renamed


def _is_whole(values: np.ndarray) -> np.ndarray:
    return values == np.rint(values)


def _are_normals(triple: np.ndarray) -> bool:
    squared = np.square(triple).sum(axis=1)
    unit = np.abs(squared - 1) < 0.02
    is_one_hot = ((triple == 0) | (triple == 1)).all() and (triple != triple[:1]).any()
    return bool(unit.any() and (unit | (squared == 0)).all() and not is_one_hot)


def _may_be_colours(triple: np.ndarray) -> bool:
    def nearly_all(fits: np.ndarray) -> bool:
        return int(np.count_nonzero(~fits)) <= max(_OUTLIER_FRACTION * fits.size, len(fits) >= _MIN_ROW_COUNT)

    if not triple.any() or not nearly_all(triple >= 0):
        return False
    if not nearly_all(_is_whole(triple)):
        # A channel that is only ever 0 or 1 is a flag.
        are_flags = _is_whole(triple).all(axis=0) & (np.ptp(triple, axis=0) > 0)
        return nearly_all(triple <= 1) and not (len(triple) >= _MIN_ROW_COUNT and are_flags.any())
    # A channel that stays this low is a class or a return number.
    if any(0 < peak < 8 for peak in triple.max(axis=0)) or not nearly_all(triple <= 65535):
        return False
    if nearly_all(triple <= 255):
        return True
    return bool(find_byte_factor(triple)) or (
        triple.max(axis=0).min() > 255 and _measure_correlation(triple) > 0.5 and _measure_dissimilarity(triple) < 0
    )


def _has_colour_statistics(triple: np.ndarray) -> bool:
    """Evidence enough to show the columns as colour. Without it they stay properties."""
    if len(triple) < _MIN_ROW_COUNT:
        return True
    level_counts = np.array([len(np.unique(values)) for values in triple.T])
    peaks = np.quantile(triple, 1 - _OUTLIER_FRACTION, axis=0, method="lower")
    has_many_levels = level_counts >= min(_MIN_LEVEL_COUNT, len(triple) // 3)
    if has_many_levels.all():
        # Channels that vary together, or that have nearly the same range.
        level_ratio, peak_ratio = level_counts.max() / level_counts.min(), peaks.max() / peaks.min()
        return bool(_measure_correlation(triple) > 0.5 or (level_ratio <= 2.5 and peak_ratio <= 1.6))
    if has_many_levels.sum() == 2 and level_counts.min() == 1:
        # A colour ramp between two channels.
        return bool(abs(np.corrcoef(triple.T[has_many_levels])[0, 1]) > 0.9)
    # A palette, or one colour. Labels stay low, whereas each channel in use gets bright.
    white = 1 if peaks.max() <= 1 else 255 if peaks.max() <= 255 else 65535
    is_bright = peaks.max() >= white / 2 and ((peaks == 0) | (peaks >= white / 4)).all()
    return bool(is_bright and len(np.unique(triple, axis=0)) <= min(_MAX_PALETTE_SIZE, len(triple) // 2))


def _is_certain_colour(cloud: PointCloud) -> bool:
    """Return whether labels, indices, probabilities and sensor readings are all implausible for `cloud.colours`."""
    assert cloud.colours is not None
    sample = cloud.select_rows(np.arange(0, len(cloud), len(cloud) // _SAMPLE_ROWS + 1))
    assert sample.colours is not None
    triple = sample.colours / float((sample.colours.dtype == np.uint16 and find_byte_factor(sample.colours)) or 1)
    peaks, is_varying = triple.max(axis=0), np.ptp(triple, axis=0) > 0
    if not is_varying.any():
        return True
    level_counts = np.array([len(np.unique(values)) for values in triple.T])
    if level_counts[is_varying].min() < _MIN_CERTAIN_LEVEL_COUNT:  # A palette, or labels.
        return bool(peaks.min() >= 128 and level_counts.max() < _MIN_LEVEL_COUNT)
    has_index = any((np.diff(values) >= 0).all() for values in triple.T[is_varying])
    has_unit_sum = has_exact_colours(cloud) and np.abs(triple.sum(axis=1) - 255).max() <= 2
    if has_index or has_unit_sum or peaks[is_varying].min() < max(peaks.max() / 3, 64):
        return False
    return _measure_correlation(triple) > 0.5 or _is_spatially_smooth(cloud.points, cloud.colours[:, is_varying])


def _is_spatially_smooth(points: np.ndarray, channels: np.ndarray) -> bool:
    """Return whether each channel changes much less between neighbouring points than across the cloud."""
    overall_sample = channels[:: len(points) // _SAMPLE_ROWS + 1].astype(np.float64)
    if len(points) > _SAMPLE_ROWS:  # A crop keeps the neighbours that a subsample would lose.
        distances = np.abs(points - points[len(points) // 2]).max(axis=1)
        rows = np.argpartition(distances, _SAMPLE_ROWS)[:_SAMPLE_ROWS]
        points, channels = points[rows], channels[rows]
    cell_count = int(np.sqrt(len(points) / 8)) + 1
    first, second, third = points.T[np.argsort(-np.ptp(points, axis=0))]
    cells = [values.argsort().argsort() * cell_count // len(points) for values in (second, first)]
    channels = channels[np.lexsort((third, *cells))].astype(np.float64)
    local = np.median(np.abs(np.diff(channels, axis=0)), axis=0)
    overall = np.median(np.abs(overall_sample - np.random.default_rng(0).permutation(overall_sample)), axis=0)
    return bool((local <= _MAX_LOCAL_CHANGE * overall).all())


def _measure_dissimilarity(triple: np.ndarray) -> float:
    """Low for a colour's channels, which go together and have similar ranges and numbers of levels."""
    varying = [values for values in triple.T if np.ptp(values) > 0]
    if not varying:
        return 0.0
    traits = np.log([(len(np.unique(values)), np.abs(values).max()) for values in varying])
    return float(np.ptp(traits, axis=0).sum()) - 2 * _measure_correlation(triple)


def _measure_correlation(triple: np.ndarray) -> float:
    """Of the two channels that agree least, and not below 0."""
    if len(triple) < _MIN_ROW_COUNT or not np.ptp(triple, axis=0).all():
        return 0.0
    return max(float(np.corrcoef(triple.T).min()), 0.0)
