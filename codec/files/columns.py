"""Named columns, as every format holds them, to a PointCloud and back."""

import re
from typing import Any

import numpy as np
import numpy.typing as npt

from viewpcgc.codec.cloud import AXIS_NAMES, COLOUR_NAMES, MAX_POINTS, NORMAL_NAMES, PointCloud
from viewpcgc.codec.errors import CloudError, EmptyCloudError
from viewpcgc.codec.files.colours import extract_colours, has_exact_colours
from viewpcgc.codec.files.names import deduplicate_names, find_axes, find_normals, make_element_names, parse_axis_units

Columns = dict[str, np.ndarray]

# Rasters mark a cell without data by a number at the end of float's range, or by a depth such as -9999.
_NO_DATA_SIZE, _NO_DATA_DEPTH = 1e36, -9999
_NO_DATA_DEPTHS = re.compile(r"-(9{4,7}(\.9+)?|3276[78])")


def format_count(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"


def check_point_count(count: int) -> None:
    if count > MAX_POINTS:
        raise CloudError(f"the file claims {count:,} points, and the limit is {MAX_POINTS:,}")
    if count <= 0:
        raise (CloudError if count else EmptyCloudError)(f"the file has no points: its count is {count:,}")


def make_truncation_error(found: int, claimed: int) -> CloudError:
    return CloudError(f"the file is truncated: it holds {found:,} of the {claimed:,} points in its header")


def describe_lost_grid(*sides: int) -> list[str]:
    """An organised cloud's points stand in rows and columns."""
    if sum(side > 1 for side in sides) < 2:
        return []
    return [f"the grid of an organised cloud: width and height {' × '.join(map(str, sides))}"]


def cast_exactly(values: np.ndarray, *dtypes: npt.DTypeLike) -> np.ndarray | None:
    """The values in the first of these types that changes none of them."""
    for dtype in dtypes:
        with np.errstate(invalid="ignore", over="ignore"):
            cast = values.astype(dtype, copy=False)
            if cast is values:
                return cast
            same = cast == values
            if values.dtype.kind != "f" or cast.dtype.kind != "f":  # That misses digits that 64-bit integers lose.
                same &= cast.astype(values.dtype) == values
            if same.all() or (same | np.isnan(cast) & np.isnan(values)).all():
                return cast
    return None


def assemble_cloud(
    columns: Columns,
    metadata: dict[str, Any],
    left_out: list[str],
    axes: list[str] | None = None,
    colour_full_scale: float | None = None,
) -> PointCloud:
    """Sort `columns` into coordinates, colour and properties, and drop the points that have no position."""
    axes = axes or find_axes(columns)
    if axes is None:
        raise CloudError(f"the points have no x, y and z, only: {', '.join(list(columns)[:8]) or 'nothing'}")
    check_point_count(len(columns[axes[0]]))
    points = np.empty((len(columns[axes[0]]), 3))
    with np.errstate(invalid="ignore"):
        for axis, name in enumerate(axes):
            points[:, axis] = columns.pop(name)
    if not _NO_DATA_DEPTH < points.min() <= points.max() < _NO_DATA_SIZE:
        real, dropped = _find_valid_rows(points)
        if dropped:
            points, left_out = points[real], [*dropped, *left_out]
            columns = {name: values[real] for name, values in columns.items()}

    units = parse_axis_units(axes)
    if units.get("degrees") and np.abs(points[:, :2]).max() > 360:
        units = {}
    metadata, notes = metadata | units, list[str]()
    if units or any(re.search(r"[(\[]", name) for name in axes):
        metadata["axis_names"] = list(axes)
    colours = extract_colours(columns, metadata, notes, colour_full_scale)
    renamed = dict(zip(find_normals(columns) or (), NORMAL_NAMES, strict=False))
    names = deduplicate_names(renamed.get(name, name) for name in columns)
    # Copies, so that nothing keeps the source file mapped.
    copies = (np.array(values, values.dtype.newbyteorder("=")) for values in columns.values())
    return PointCloud(points, colours, dict(zip(names, copies, strict=True)), metadata, left_out, notes=notes)


def get_attribute_columns(cloud: PointCloud) -> Columns:
    """Colour and properties as a writer lays them out after x, y and z."""
    columns: Columns = {}
    if cloud.colours is not None and not has_exact_colours(cloud):
        columns = dict(zip(COLOUR_NAMES, cloud.colours.T, strict=True))
    # Some programs want red, green and blue first, whatever the header says.
    properties = sorted(flatten_properties(cloud).items(), key=lambda item: item[0] not in COLOUR_NAMES)
    names = [name for name, _ in properties]
    if "las" in cloud.metadata:  # PDAL refuses the brackets that number an extra field's values.
        names = [re.sub(r"\[(\d+)\]$", r"_\1", name) for name in names]
    names = deduplicate_names([*AXIS_NAMES, *columns, *names])[3:]
    return dict(zip(names, [*columns.values(), *(values for _, values in properties)], strict=True))


def flatten_properties(cloud: PointCloud) -> Columns:
    """One number a point in each column: a property of several becomes name_0, name_1 and so on."""
    names: list[str] = []
    columns: list[np.ndarray] = []
    for name, given in cloud.properties.items():
        values = np.asarray(given)
        if values.dtype.kind not in "biuf" or values.shape[:1] != (len(cloud),):
            raise CloudError(
                f"the property {name!r} is {values.dtype} of shape {values.shape}, "
                f"and must hold numbers for each of {format_count(len(cloud), 'point')}"
            )
        table = values.astype(values.dtype.newbyteorder("="), copy=False).reshape(len(cloud), -1).T
        names += make_element_names(name, len(table))
        columns += list(table)
    return dict(zip(deduplicate_names(names), columns, strict=True))


def _find_valid_rows(points: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Which rows have a position, and descriptions of the others."""
    finite, ordinary = np.ones((2, len(points)), bool)
    for values in points.T:
        finite &= np.isfinite(values)
        ordinary &= np.abs(values) < _NO_DATA_SIZE
    if not finite.any():
        raise EmptyCloudError(f"the file has no points with finite coordinates: the first is {points[0].tolist()}")
    real = ordinary if ordinary.any() else finite

    heights = points[real, 2]
    lowest = heights.min()
    if _NO_DATA_DEPTHS.fullmatch(f"{lowest:.7g}"):
        above = heights[heights > lowest]
        if 0 < len(above) < len(heights) - 1 and above.min() - lowest > np.ptp(above):
            real = real & (points[:, 2] > lowest)

    dropped = []
    if count := np.count_nonzero(~finite):
        dropped.append(f"{format_count(count, 'point')} with non-finite coordinates")
    if len(marked := points[finite & ~real]):
        mark = next((value for value in marked[0] if abs(value) >= _NO_DATA_SIZE), lowest)
        dropped.append(f"{format_count(len(marked), 'point')} with the no-data value {mark:.7g}")
    return real, dropped
