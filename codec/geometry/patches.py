"""Corrections that hold a lossy tile to an error limit: voxels to remove, and voxels to add."""

import numpy as np

from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.entropy.binary import finish_decoding, finish_encoding, start_decoding, start_encoding
from viewpcgc.codec.entropy.integers import code_integers, fold_signs, unfold_signs
from viewpcgc.codec.geometry.tile import DecodedTile
from viewpcgc.codec.sparse.morton import SIDE, to_keys, to_voxels

_MAX_BYTES_PER_EDIT = 48


def encode_patch(voxels: np.ndarray, removed: np.ndarray, added: np.ndarray, anchors: np.ndarray) -> bytes:
    """removed: rising rows of `voxels`. anchors: for each added voxel, the row from which its place is coded."""
    order = np.argsort(anchors, kind="stable")
    coder = start_encoding(1024 + _MAX_BYTES_PER_EDIT * (len(removed) + len(added)))
    code_integers(coder, np.array([len(removed), len(added)]))
    code_integers(coder, np.diff(removed, prepend=-1) - 1)
    code_integers(coder, np.diff(anchors[order], prepend=0))
    code_integers(coder, fold_signs(added - voxels[anchors])[order].ravel())
    return finish_encoding(coder)


def apply_patch(decoded: DecodedTile, data: bytes, count: int) -> DecodedTile:
    """count: the voxels that the tile had, and so the most that a patch adds."""
    if not data:
        return decoded
    keys, offsets = decoded.keys, decoded.offsets
    coder = start_decoding(data)
    removals, additions = code_integers(coder, 2).tolist()
    if not (0 <= removals <= len(keys) and 0 <= additions <= count and removals - additions < len(keys)):
        raise make_corrupt_error(
            f"a patch removes {removals} of {len(keys)} voxels and adds {additions}, where it may add {count}"
        )
    removed = _within(np.cumsum(code_integers(coder, removals) + 1) - 1, len(keys))
    anchors = _within(np.cumsum(code_integers(coder, additions)), len(keys))
    steps = unfold_signs(code_integers(coder, 3 * additions)).reshape(-1, 3)
    finish_decoding(coder)
    keys = np.append(np.delete(keys, removed), to_keys(_within(to_voxels(keys[anchors]) + steps, SIDE)))
    order = np.argsort(keys, kind="stable")
    if offsets is not None:
        offsets = np.concatenate([np.delete(offsets, removed, axis=0), np.zeros((additions, 3))])[order]
    return DecodedTile(keys[order], offsets, decoded.view)


def _within(values: np.ndarray, end: int) -> np.ndarray:
    if values.size and not 0 <= values.min() <= values.max() < end:
        raise make_corrupt_error(f"a patch has indices from {values.min()} to {values.max()}, expected 0 to {end - 1}")
    return values
