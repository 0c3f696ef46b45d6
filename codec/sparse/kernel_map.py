"""Which rows a sparse convolution reads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from viewpcgc.codec.runtime.arrays import Array


@dataclass(frozen=True)
class KernelMap:
    """table: (N, taps) int32 rows, the source's length where there is none.

    reverse: who reads each row, in flipped tap order, for the backward pass. A full table is its own.
    coordinates: gives the (N, 3) voxels where the table is their full 3×3×3 one, for engines that find it themselves.
    """

    table: Array
    reverse: Array
    coordinates: Callable[[], Array] | None = None
    cache: dict[str, Any] = field(default_factory=dict)
