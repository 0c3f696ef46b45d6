"""Decoding the points inside a box. Only the tiles that the box touches are read."""

from typing import Any

import numpy as np

from viewpcgc.codec.container.contents import Box, Contents
from viewpcgc.codec.container.layout import TileReader
from viewpcgc.codec.container.source import FileSource, open_source
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.results import DecodedCloud


def parse_box(bbox: Any) -> Box:
    """Accept (x0, y0, z0, x1, y1, z1), or the two corners. A limit may be infinite."""
    try:
        limits = np.asarray(bbox, float)
        low, high = limits.reshape(2, 3) if limits.ndim == 1 else limits.reshape(len(limits), 3)
    except TypeError, ValueError:
        raise SettingsError(f"bbox must be six numbers, x0 y0 z0 x1 y1 z1, not {bbox!r:.100}") from None
    for axis, minimum, maximum in zip("xyz", low, high):
        if not minimum <= maximum:
            raise SettingsError(f"bbox must have {axis}0 <= {axis}1, not {axis}0 = {minimum} and {axis}1 = {maximum}")
    return Box(tuple(low.tolist()), tuple(high.tolist()))


def read_region(source: FileSource, box: Box) -> Contents:
    """Read the tiles that may hold a point inside `box`."""
    with open_source(source) as file:
        reader = TileReader(file)
        if reader.header.favoured_view:  # Any tile can occlude another, which changes how its colour is coded.
            return reader.read_contents()
        indices = [index for index, bounds in enumerate(reader.boxes) if bounds is None or _intersects(bounds, box)]
        # An empty result has the same columns and types as any other, and only a tile describes those.
        return reader.read_contents(indices or [0])


def crop_cloud(cloud: DecodedCloud, box: Box) -> DecodedCloud:
    """Return the points inside `box` or on its faces, in the same order."""
    return cloud.select_rows(((cloud.points >= box.low) & (cloud.points <= box.high)).all(axis=1))


def _intersects(first: Box, second: Box) -> bool:
    return bool((np.maximum(first.low, second.low) <= np.minimum(first.high, second.high)).all())
