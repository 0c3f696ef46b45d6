"""What numpy and torch spell differently, so that each network is written once for both.

An array's `device` picks the library: numpy's is the string "cpu", and every other belongs to torch. So coding on a
CPU never imports torch, while training there passes `torch.device("cpu")`.
"""

from importlib import import_module
from typing import Any

import numpy as np

Array = Any
"""A numpy array or a torch tensor."""
Device = Any
HOST = "cpu"


def get_namespace(device: Device) -> Any:
    """numpy or torch, for the functions that both spell alike."""
    return np if device == HOST else import_module("torch")


def to_numpy(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.detach().cpu().numpy()


def from_numpy(array: np.ndarray, device: Device) -> Array:
    return (
        array
        if device == HOST
        else get_namespace(device).from_numpy(np.require(array, requirements=("C", "W"))).to(device)
    )


def astype(array: Array, dtype: Any) -> Array:
    """dtype: the library's own, or its name."""
    if isinstance(array, np.ndarray):
        return array.astype(dtype, copy=False)
    return array.to(getattr(import_module("torch"), dtype) if isinstance(dtype, str) else dtype)


def round_straight_through(array: Array) -> Array:
    """Rounds in place, and behind autograd's back: a straight-through gradient."""
    if isinstance(array, np.ndarray):
        return np.rint(array, out=array)
    array.data.round_()
    return array


def take_rows(array: Array, rows: Array) -> Array:
    return array.take(rows, 0) if isinstance(array, np.ndarray) else array.index_select(0, rows)


def scatter_rows(values: Array, rows: Array, count: int) -> Array:
    """(count, width) zeros, with the values at these rows."""
    if not isinstance(values, np.ndarray):
        return values.new_zeros((count, values.shape[1])).index_copy_(0, rows, values)
    spread, whole_row = np.zeros((count, values.shape[1]), values.dtype), f"V{values.shape[1] * values.itemsize}"
    spread.view(whole_row).put(rows, np.ascontiguousarray(values).view(whole_row))
    return spread


def scatter_min(lowest: Array, places: Array, values: Array) -> None:
    if isinstance(lowest, np.ndarray):
        np.minimum.at(lowest, places, values)
    else:
        lowest.scatter_reduce_(0, places.long(), values, "amin")


def repeat_row(row: Array, count: int) -> Array:
    """(1 or count, width) as (count, width), with no copy."""
    return get_namespace(row.device).broadcast_to(row, (count, row.shape[1]))


def pad_columns(array: Array, width: int) -> Array:
    """Zeros on the right, up to this width."""
    padded = get_namespace(array.device).zeros((len(array), width), dtype=array.dtype, device=array.device)
    padded[:, : array.shape[1]] = array
    return padded


def invert_permutation(order: np.ndarray) -> np.ndarray:
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse
