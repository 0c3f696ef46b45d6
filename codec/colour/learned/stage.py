"""One level of the colour tree while its children are coded."""

from typing import NamedTuple

import numpy as np

ROOT_WEIGHT = 3
"""A node's row of colours ends with the root of the number of points under it."""
UNSPLIT = -1
"""The wave of a node with one child, which has its colour from the start."""
NOTES = 16
FINENESS = 256
"""Lossy colours are given in this many parts of an 8-bit level."""


class LevelState(NamedTuple):
    """Colours are means, in 8-bit levels. Sums are of the colours as they were given, and so whole."""

    table: np.ndarray  # (N, 27) neighbours, or -1.
    frames: np.ndarray
    waves: np.ndarray
    first: np.ndarray
    masks: np.ndarray
    steps: np.ndarray  # (N,)
    parents: np.ndarray  # (N, 4)
    children: np.ndarray  # (M, 4). Until a child is decoded it has its parent's colour.
    masses: np.ndarray  # (M,) the points under each child.
    sums: np.ndarray  # (M, 3). An exact decoder has the parent's at first, and a lossy one has no rows.
    residuals: np.ndarray  # (M, 3): what the indices added to the prediction.
    activity: np.ndarray  # (N, 4): the mean size of luma's and chroma's indices, at the last level and at this one.
    notes: np.ndarray  # (N, NOTES) int8: what the filter is told about a node's coefficients.
    height: int  # The levels below the children.
    exact: bool
