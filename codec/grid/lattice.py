"""Finds the cubic lattice that points lie on or near, as those of a scaled or a decoded cloud do.

Any other grid would merge some of them, so a scan would thin each time that it is coded again.
"""

import numpy as np

from viewpcgc.codec.grid.spacing import SMALLEST

_MIN_POINTS, _TRIAL_POINTS = 200, 2000
_BINS_A_PITCH, _MAX_BINS = 3, 1 << 20
# Offsets stop at 3/8 of a voxel, so no point lies in a quarter of each pitch. A file's rounding narrows that.
_LEAST_GAP = 0.1
_TRIALS = 41


def estimate_lattice_pitch(points: np.ndarray) -> float:
    """The pitch that the points have if they lie right on a lattice."""
    gaps = np.concatenate([np.diff(np.unique(values)) for values in points.T])
    if len(gaps) == 0:
        return 0.0
    usual = float(np.quantile(gaps, 0.25, method="lower"))
    return float(gaps[(gaps > usual / 1.25) & (gaps < usual * 1.25)].mean()) if usual > SMALLEST else 0.0


def find_jittered_lattice(points: np.ndarray, finest: float, coarsest: float) -> tuple[np.ndarray, float] | None:
    """The origin and pitch of a lattice whose cells' faces no point comes near."""
    low = points.min(axis=0)
    places, extent = points - low, float(np.ptp(points, axis=0).max())
    if len(points) < _MIN_POINTS or not coarsest < extent < finest * _MAX_BINS / _BINS_A_PITCH:
        return None
    rough = _strongest_frequency(places, extent, finest, coarsest)
    trial = places[:: len(places) // _TRIAL_POINTS + 1]
    frequencies = rough + np.linspace(-0.5, 0.5, _TRIALS) / extent
    frequency = max(frequencies, key=lambda each: _widest_gaps(trial * each)[0].sum())
    # Short decimals pack small. These move no plane by more than a hundredth of the pitch.
    pitch = float(f"{1 / frequency:.{3 + int(np.log10(extent * frequency + 1))}e}")
    widths, middles = _widest_gaps(places / pitch)
    origin = (low + (middles % 1 - 0.5) * pitch).round(2 - int(np.floor(np.log10(pitch))))
    return (origin, pitch) if widths.min() >= _LEAST_GAP else None


def _strongest_frequency(places: np.ndarray, extent: float, finest: float, coarsest: float) -> float:
    width = finest / _BINS_A_PITCH
    size = 2 << int(extent / width).bit_length()
    power = sum(np.abs(np.fft.rfft(np.bincount((values / width).astype(np.int64)), size)) ** 2 for values in places.T)
    frequencies = np.fft.rfftfreq(size, width)
    # An exact lattice's overtones are as strong as it is, and the pitch is the lowest of them.
    strength = np.where((frequencies >= 1 / coarsest) & (frequencies <= 1 / finest), power, 0)
    near_best = frequencies < 1.5 * frequencies[np.argmax(strength >= 0.6 * strength.max())]
    return float(frequencies[np.argmax(strength * near_best)])


def _widest_gaps(cycles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each axis, the width and the middle of the widest stretch of phase that has no point."""
    phases = np.sort((cycles - np.floor(cycles)).T, axis=1)
    gaps = np.diff(phases, axis=1, append=phases[:, :1] + 1)
    widths = gaps.max(axis=1)
    return widths, phases[range(3), gaps.argmax(axis=1)] + widths / 2
