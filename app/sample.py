"""A generated sample: a trefoil knot of twisted porcelain strands and gold beads."""

import numpy as np

from viewpcgc.codec.cloud import PointCloud

_BITS = 9
_STEPS_ALONG, _STEPS_AROUND = 5632, 576
_ROWS_PER_BLOCK = 64
_KNOT_RADIUS, _TUBE_RADIUS = 55.0, 23.0
_STRANDS, _TWISTS, _BEADS = 4, 3, 132
_GLAZES = np.array([(16, 150, 160), (30, 104, 200), (66, 70, 190), (24, 120, 196), (16, 150, 160)])
_GOLD, _IVORY = np.array([238, 186, 84]), np.array([246, 238, 220])


def generate_sample_cloud() -> PointCloud:
    """A closed, coloured surface on a 9-bit grid, with y up."""
    centres, normals, binormals = _centre_line()
    around = np.linspace(0, 2 * np.pi, _STEPS_AROUND, endpoint=False)
    along = np.linspace(0, 1, _STEPS_ALONG, endpoint=False)
    keys = np.empty((_STEPS_ALONG, _STEPS_AROUND), np.int64)
    for start in range(0, _STEPS_ALONG, _ROWS_PER_BLOCK):
        rows = slice(start, start + _ROWS_PER_BLOCK)
        radius = _relief(along[rows, None], around)[0]
        outward, sideways = radius * np.cos(around), radius * np.sin(around)
        keys[rows] = 0
        for axis in range(3):
            values = centres[rows, axis, None] + outward * normals[rows, axis, None]
            values += sideways * binormals[rows, axis, None] + 2 ** (_BITS - 1)
            keys[rows] = keys[rows] << _BITS | np.rint(values).astype(np.int64)

    voxels, first = np.unique(keys, return_index=True)
    points = np.stack(np.unravel_index(voxels, (2**_BITS,) * 3), axis=1).astype(np.float64)
    return PointCloud(points, _glaze(along[first // _STEPS_AROUND], around[first % _STEPS_AROUND]))


def _centre_line() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Evenly spaced points of the knot, and two unit vectors across the tube at each."""

    def knot(t: np.ndarray) -> np.ndarray:
        x, y = np.sin(t) + 2 * np.sin(2 * t), 2 * np.cos(2 * t) - np.cos(t) - 0.47
        return _KNOT_RADIUS * np.stack([x, y, -1.1 * np.sin(3 * t)], axis=1)

    fine = np.linspace(0, 2 * np.pi, 4 * _STEPS_ALONG)
    lengths = np.concatenate([[0], np.linalg.norm(np.diff(knot(fine), axis=0), axis=1).cumsum()])
    centres = knot(np.interp(np.linspace(0, lengths[-1], _STEPS_ALONG, endpoint=False), lengths, fine))
    tangents = np.roll(centres, -1, axis=0) - np.roll(centres, 1, axis=0)
    normals = np.cross(tangents, [0, 0, 1])
    binormals = np.cross(tangents, normals)
    normals, binormals = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (normals, binormals))
    return centres, normals, binormals


def _relief(along: np.ndarray, around: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The tube's radius, the strand's height (to 1 if glazed, to -1 if plain), and the bead's above it."""
    strand = np.sin(_STRANDS / 2 * (around + 2 * np.pi * _TWISTS * along))
    ribs = np.maximum(strand, 0) * np.cos(2 * np.pi * 1.5 * _BEADS * along + 7 * strand)
    rope = 8 * np.abs(strand) + 0.7 * ribs
    step = 2 * (along * _BEADS % 1) - 1
    bead = 6 * np.sqrt(np.maximum(0, 1.1 - (strand / 0.46) ** 2 - (step / 0.85) ** 2)) - 1
    swell = 1 - 0.12 * np.cos(6 * np.pi * along)
    return swell * (_TUBE_RADIUS - 4 + np.maximum(rope, bead)), strand, bead - rope


def _glaze(along: np.ndarray, around: np.ndarray) -> np.ndarray:
    _, strand, bead = _relief(along, around)
    stops = np.linspace(0, 1, len(_GLAZES))
    colours = np.stack([np.interp(along, stops, channel) for channel in _GLAZES.T], axis=1)
    colours[strand < 0] = _IVORY
    # A glaze pools in the hollows and thins on the crests.
    colours *= (0.65 + 0.35 * np.abs(strand))[:, None]
    colours += (_GOLD - colours) * np.clip(2 * bead + 1, 0, 1)[:, None]
    return np.rint(colours).astype(np.uint8)
