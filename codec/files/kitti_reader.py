"""KITTI's .bin: rows of float32 x, y, z and intensity, with no header. nuScenes adds the beam's number."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.column_inference import assemble_rows
from viewpcgc.codec.files.columns import check_point_count

_KITTI = ("x", "y", "z", "intensity")
_NUSCENES = (*_KITTI, "ring")
_SAMPLE_VALUES = 20_000
_MIN_MAGNITUDE, _MAX_MAGNITUDE = 1e-12, 1e8
_ROW_WIDTHS = range(3, 17)
_MIN_ROW_COUNT = 6
_MIN_F_RATIO = 10  # Of the variance between columns to that within them. Without columns it is near 1.
_MIN_EXPLAINED_FRACTION = 0.7  # Of what the best width explains, since multiples of the true width explain as much.
_MAX_AZIMUTH_STEP = 0.25  # Of the sweep's standard deviation, between consecutive returns of a spinning lidar.


def read(path: Path, user_names: Sequence[str] = ()) -> PointCloud:
    size = path.stat().st_size
    names = user_names or _infer_layout(path)
    if size % (4 * len(names)):
        raise CloudError(
            f"the file is truncated or has another layout: {size:,} bytes are no whole number of rows "
            f"of float32 {' '.join(names)}; --columns names each float of a row"
        )
    check_point_count(size // (4 * len(names)))
    rows = np.fromfile(path, "<f4").reshape(-1, len(names))
    cloud = assemble_rows(rows, names, {} if user_names else {"units": "m", "up_axis": "z"}, [])
    if not user_names:
        cloud.notes.append(f"The floats were taken as: {' '.join(names)}. --columns names them.")
    return cloud


def has_float_rows(path: Path) -> bool:
    """Whether the file starts like a table of float32 points, of any layout. Most .bin files hold something else."""
    values = np.fromfile(path, "<f4", _SAMPLE_VALUES)
    if any(_fits_layout(values, names) for names in (_KITTI, _NUSCENES)):
        return True
    return (width := _detect_row_width(values)) is not None and _has_coordinates(_split_rows(values, width))


def _infer_layout(path: Path) -> tuple[str, ...]:
    values = np.fromfile(path, "<f4", _SAMPLE_VALUES)
    width = _detect_row_width(values)
    layouts = [_NUSCENES, _KITTI] if path.name.lower().endswith(".pcd.bin") else [_KITTI, _NUSCENES]
    for names in layouts:
        # Interleaved beams give the values a period of several rows.
        if _fits_layout(values, names) and (width in (None, len(names)) or _is_sweep(_split_rows(values, len(names)))):
            return names
    found = f"its rows have {width} floats" if width else f"its first floats are {' '.join(map(str, values[:4]))}"
    raise CloudError(
        f"this is not a KITTI scan, with float32 x, y, z and intensity: {found}; "
        "name each float of a row with --columns, such as: x y z r g b"
    )


def _detect_row_width(values: np.ndarray) -> int | None:
    """The period with which the values' distribution repeats, or None if there is no significant one."""
    widths = [width for width in _ROW_WIDTHS if len(values) >= _MIN_ROW_COUNT * width]
    if not widths:
        return None
    # Ranks, their spread and integrality tell columns apart whatever their units, and no outlier dominates them.
    values = np.nan_to_num(values)
    ranks = np.searchsorted(np.sort(values), values)
    features = [ranks, np.abs(ranks - len(values) / 2), values == np.rint(values)]
    features = [(feature - feature.mean()) / (feature.std() or 1) for feature in features]
    total = sum(np.square(feature).sum() for feature in features)
    explained, is_significant = {}, {}
    for width in widths:
        column = np.arange(len(values)) % width
        between = sum((np.bincount(column, feature) ** 2 / np.bincount(column)).sum() for feature in features)
        noise = (total - between) / (len(values) - width) * (width - 1)
        explained[width], is_significant[width] = between - noise, between > _MIN_F_RATIO * noise
    best_width = max(widths, key=explained.__getitem__)
    if not is_significant[best_width]:
        return None
    divisors = (width for width in widths if best_width % width == 0)
    return next(width for width in divisors if explained[width] >= _MIN_EXPLAINED_FRACTION * explained[best_width])


def _is_sweep(rows: np.ndarray) -> bool:
    """Return whether the azimuth advances in small steps from row to row."""
    azimuths = np.arctan2(rows[:, 1], rows[:, 0])[rows[:, :2].any(axis=1)]
    return len(azimuths) > 1 and bool(np.quantile(np.abs(np.diff(azimuths)), 0.9) < _MAX_AZIMUTH_STEP * azimuths.std())


def _fits_layout(values: np.ndarray, names: Sequence[str]) -> bool:
    rows = _split_rows(values, len(names))
    others, rings = rows[:, 3:], rows[:, 4:]
    return _has_coordinates(rows) and bool(0 <= others.min() <= others.max() <= 65535 and not (rings % 1).any())


def _split_rows(values: np.ndarray, width: int) -> np.ndarray:
    rows = values[: len(values) // width * width].reshape(-1, width)
    return rows[np.isfinite(rows).all(axis=1)]


def _has_coordinates(rows: np.ndarray) -> bool:
    magnitudes = np.abs(rows[:, :3])
    are_tiny = (magnitudes > 0) & (magnitudes < _MIN_MAGNITUDE)
    return bool(magnitudes.any() and magnitudes.max() < _MAX_MAGNITUDE and are_tiny.mean() < 0.1)
