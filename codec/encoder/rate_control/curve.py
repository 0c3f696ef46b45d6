"""Finds the point of a rate curve that meets a target. Errors are signed and in tolerances, so 1 or less meets it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

_BRACKET_BONUS = 0.15  # So that a search finishes a bracket before it tries a branch of about the same penalty.
_MIN_SLOPE, _MAX_SLOPE, _TRIAL_COST = 0.25, 4.0, 0.6

type Key = tuple[int, int]


class Branch[Point](NamedTuple):
    """Points of rising rate. priors: their errors on a typical cloud. penalties: added to the cost of choosing each.

    coupling: the fraction of a coupled branch's deviation from its priors that this branch is expected to share.
    """

    get_point: Callable[[int], Point]
    priors: np.ndarray
    penalties: np.ndarray | float = 0.0
    coupling: float = 0.0


def compute_cost(error: Any, capped: bool) -> Any:
    """capped: whether an error above 1 breaks a hard limit, and so is worse than any other."""
    return abs(error) + 1e9 * (capped & (error > 1))


def search_curve[Point](
    branches: Sequence[Branch[Point]], estimate: Callable[[Point], float | None], measure: Callable[[Point], float],
    capped: bool, estimate_tolerance: float = 1.0, max_measured: int = 8,
) -> Point:  # fmt: skip
    """Step to the point of least predicted cost until that is a measured one. Return the best point measured.

    A point is estimated first, unless `estimate` returns None. It is measured if its predicted cost is still the
    lowest, or its error is within `estimate_tolerance`.
    """
    known, measured, noisy = dict[Key, float](), dict[Key, Point](), set[int]()
    while len(measured) < max_measured:
        key = min(known, key=lambda key: compute_cost(known[key], capped), default=None)
        tolerance = 1 if key in measured else estimate_tolerance
        if key is None or (abs(known[key]) > tolerance and len(known) < 2 * max_measured):
            costs = [_predict_costs(branches, index, known, capped) for index in range(len(branches))]
            branch_index = min(range(len(costs)), key=lambda index: costs[index].min())
            key = branch_index, int(costs[branch_index].argmin())
        if key in measured:
            break
        point = branches[key[0]].get_point(key[1])
        if key not in known and key[0] not in noisy and (error := estimate(point)) is not None:
            known[key] = error
            continue
        bias = (error := measure(point)) - known.get(key, error)
        measured[key] = point
        estimated = [other for other in known.keys() - measured if other[0] == key[0]]
        estimated.sort(key=lambda other: abs(other[1] - key[1]))
        known |= {other: known[other] + bias for other in estimated} | {key: error}
        if abs(bias) > 1:  # Such estimates still give the branch's slope, but only over a distance.
            noisy.add(key[0])
            known = {other: error for other, error in known.items() if other not in estimated[:-1]}
    return measured[min(measured, key=lambda key: compute_cost(known[key], capped))]


def _predict_costs(branches: Sequence[Branch], branch_index: int, known: dict[Key, float], capped: bool) -> np.ndarray:
    """Interpolate a branch's known errors. With none, shift its priors as the nearest coupled point's are shifted."""
    _, priors, penalties, coupling = branches[branch_index]
    if not (indices := sorted(index for branch, index in known if branch == branch_index)):
        key = min((key for key in known if branches[key[0]].coupling), key=lambda key: abs(known[key]), default=None)
        shift = coupling * (known[key] - branches[key[0]].priors[key[1]]) if key else 0
        return compute_cost(priors + shift, capped) + penalties
    xs, ys = priors[indices], np.array([known[branch_index, index] for index in indices])
    slope = np.clip((ys[-1] - ys[0]) / (xs[-1] - xs[0]), _MIN_SLOPE, _MAX_SLOPE) if xs[-1] > xs[0] else 1
    distances = priors - priors.clip(xs[0], xs[-1])
    errors = np.interp(priors, xs, ys) + slope * distances
    errors[indices] = ys
    # An extrapolation may be wrong by half, so the branch's end may justify a trial.
    costs = compute_cost(errors, capped) - _BRACKET_BONUS * (distances == 0)
    return np.minimum(costs, np.maximum(costs - slope * abs(distances) / 2, _TRIAL_COST) + costs / 1000) + penalties
