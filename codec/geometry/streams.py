"""What the learned codec makes of one tile, and what it gives back."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class TileStreams:
    """The container stores the three lengths. Lossless tiles have only `coordinates`."""

    coordinates: bytes
    features: bytes = b""
    view: bytes = b""


@dataclass(frozen=True)
class DecodedTile:
    """keys: sorted and distinct. offsets: (N, 3) voxels, within ±0.5. view: uint8, where 0 is background."""

    keys: np.ndarray
    offsets: np.ndarray | None = None
    view: np.ndarray | None = None


@dataclass(frozen=True)
class EncodedTile:
    """decoded: what the decoder will return, which the encoder has had to work out anyway."""

    streams: TileStreams
    decoded: DecodedTile
    captured_view: np.ndarray | None = None
