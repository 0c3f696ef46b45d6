"""A quick estimate of colour's bytes at any quality, from a sample of its plain RAHT coefficients."""

import numpy as np

from viewpcgc.codec.colour.spaces import find_depth, to_levels, to_ycbcr
from viewpcgc.codec.colour.stream import CHROMA_STEP, compute_colour_step
from viewpcgc.codec.models.profiles import ColourProfile

QUALITIES = np.arange(0, 101, 4)
_SAMPLES_PER_SPLIT = 600
_BINS_PER_OCTAVE, _BINS = 4, 128
# A coefficient of x steps takes the profile's bits for each octave of x / _KNEE, to about 20% on a training crop.
_KNEE = 0.41


def build_coefficient_histogram(
    keys: np.ndarray, colours: np.ndarray, predicted: np.ndarray | None = None
) -> np.ndarray:
    """Return how many orthonormal coefficients of `colours`, less any `predicted` ones, have each size.

    Each pair of consecutive keys corresponds to one RAHT merge.
    """
    depth, splits = find_depth(colours), np.frexp((keys[1:] ^ keys[:-1]).astype(np.float32))[1].astype(np.uint8)
    counts = np.bincount(splits, minlength=1)
    fractions = np.minimum(_SAMPLES_PER_SPLIT / np.maximum(counts, 1), 1).astype(np.float32)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(splits), np.float32) < fractions[splits]) + 1
    low_bits = (1 << np.maximum(splits[rows - 1].astype(np.int64) - 1, 0)) - 1
    is_duplicate = splits[rows - 1] == 0
    starts = np.where(is_duplicate, rows - 1, np.searchsorted(keys, keys[rows - 1] & ~low_bits))
    ends = np.where(is_duplicate, rows + 1, np.searchsorted(keys, keys[rows] | low_bits, side="right"))
    edges, indices = np.unique(np.concatenate([starts, rows, ends, [0, len(keys)]]), return_inverse=True)
    levels = to_levels(colours, depth)
    values = to_ycbcr(levels if predicted is None else levels - to_levels(predicted, depth), depth, CHROMA_STEP)
    sums = np.pad(np.add.reduceat(values, edges[:-1], dtype=np.int64).cumsum(axis=0), ((1, 0), (0, 0)))
    before, between, after = sums[indices[:-2].reshape(3, -1)]
    low, high = (np.maximum(side, 1)[:, None] for side in (rows - starts, ends - rows))
    differences = (after - between) / high - (between - before) / low
    octaves = np.log2(1 + np.abs(differences) * np.sqrt(low * high / (low + high)))
    bins = np.rint(_BINS_PER_OCTAVE * octaves).astype(int).clip(0, _BINS - 1)
    return np.bincount(bins.ravel(), (1 / fractions[splits[rows - 1]]).repeat(3), _BINS)


def estimate_colour_bytes(histogram: np.ndarray, profile: ColourProfile) -> np.ndarray:
    """Return the bytes at each of QUALITIES, strictly increasing."""
    steps = np.array([compute_colour_step(quality) for quality in QUALITIES.tolist()])
    magnitudes = 2 ** (np.arange(_BINS) / _BINS_PER_OCTAVE) / steps[:, None]
    return profile.bits_per_octave / 8 * np.log2(np.maximum(magnitudes / _KNEE, 1)) @ histogram + 8 + QUALITIES / 100
