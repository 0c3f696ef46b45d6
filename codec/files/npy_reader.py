"""A NumPy array of points: N rows of three or more columns, records, or an image of points."""

from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError

import numpy as np

from viewpcgc.codec.cloud import AXIS_NAMES, PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.column_inference import (
    annotate_inferred_columns,
    assemble_rows,
    complete_names,
    has_leading_label,
    infer_attribute_names,
)
from viewpcgc.codec.files.columns import Columns, assemble_cloud, check_point_count, describe_lost_grid
from viewpcgc.codec.files.names import make_element_names

_MAX_COLUMNS = 256
_MAX_COLUMNS_OF_THREE_POINTS = 12
_SAMPLE_ROWS = 200


def read(path: Path, user_names: Sequence[str] = ()) -> PointCloud:
    try:
        # Mapping allocates nothing for a shape that the header merely claims, and never unpickles.
        array = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, OverflowError, SyntaxError, TypeError, TokenError) as error:
        raise CloudError(f"this is not a whole .npy file of numbers: {error}") from error
    if array.dtype.names:
        return _read_records(array)

    if array.ndim == 2 and len(array) == 3 and array.shape[1] > _MAX_COLUMNS_OF_THREE_POINTS:
        array = array.T
    if not _is_real(array) or array.ndim == 0 or not 3 <= array.shape[-1] <= _MAX_COLUMNS:
        raise CloudError(f"the array is {array.dtype} of shape {array.shape}, not N×3 numbers")
    check_point_count(array.size // array.shape[-1])
    rows, left_out = array.reshape(-1, array.shape[-1]), describe_lost_grid(*array.shape[-2::-1])
    if user_names:
        return assemble_rows(rows, user_names, {}, left_out)

    sample = rows[:_SAMPLE_ROWS].astype(np.float64)
    first = has_leading_label(sample[np.isfinite(sample).all(axis=1)])
    columns = dict(zip(complete_names([*[""] * first, *AXIS_NAMES], rows.shape[1]), rows.T, strict=True))
    renamed = infer_attribute_names(dict(list(columns.items())[first + 3 :]))
    columns = {renamed.get(name, name): values for name, values in columns.items()}
    names = list(columns)
    cloud = assemble_cloud(columns, {}, left_out)
    annotate_inferred_columns(cloud, names, has_inferred_colour="red" in names)
    return cloud


def _read_records(array: np.ndarray) -> PointCloud:
    check_point_count(array.size)
    columns, left_out = Columns(), describe_lost_grid(*array.shape[::-1])
    for name in array.dtype.names or ():
        values = array.reshape(-1)[name].reshape(array.size, -1).T
        if _is_real(values) and len(values) <= _MAX_COLUMNS:
            columns.update(zip(make_element_names(name, len(values)), values, strict=True))
        else:
            left_out.append(f"property {name}, which is not numbers")
    return assemble_cloud(columns, {}, left_out)


def _is_real(values: np.ndarray) -> bool:
    return values.dtype.kind in "iufb"
