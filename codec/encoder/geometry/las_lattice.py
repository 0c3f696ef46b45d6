"""The widest cells of a LAS file's own lattice that keep an error bound.

Points that stay on that lattice lose nothing more on export, and lie whole steps from a cell's centre. So a cell
of 2n + 1 steps moves a point by n at most, and each axis may have its own n.
"""

import itertools
import math

import numpy as np

from viewpcgc.codec.container.contents import VoxelTransform
from viewpcgc.codec.encoder.geometry.candidates import Candidate, round_up_bound
from viewpcgc.codec.encoder.geometry.coder import GeometryEncoder
from viewpcgc.codec.grid.native_grid import make_grid
from viewpcgc.codec.grid.quantise import snap_to_lattice


def encode_on_las_lattice(encoder: GeometryEncoder) -> Candidate | None:
    """Return None if the source is not a LAS file, or if its points are off the lattice."""
    source, las, max_error = encoder.source, encoder.source.las_lattice, encoder.plan.max_error
    if las is None or max_error is None or not (las.scales > 0).all():
        return None
    axis_scale = np.array(source.axis_scale or (1.0, 1.0, 1.0))
    margin = 8 * math.ulp(float(np.abs([source.isotropic.bounding_box.low, source.isotropic.bounding_box.high]).max()))
    radii = _find_widest_radii(las.scales * axis_scale, max_error - margin)
    if not radii.any():
        return None
    steps = (2 * radii + 1) * las.scales
    displacements = (snap_to_lattice(source.points, las.offsets, steps) - source.points) * axis_scale
    bound = math.sqrt(np.einsum("ij,ij->i", displacements, displacements).max()) + margin
    if not bound <= max_error:
        return None
    transform = VoxelTransform(make_grid(np.zeros(3), float(f"{(steps * axis_scale).max():.9g}")))
    return encoder.encode_on_lattice(las.offsets, steps, transform, min(round_up_bound(bound), max_error))


def _find_widest_radii(scales: np.ndarray, max_error: float) -> np.ndarray:
    """Return each axis's n: a cube's, plus one where that still keeps `max_error`."""
    cube = np.floor(max(max_error, 0) / math.sqrt(3) / scales)
    options = [cube + increments for increments in itertools.product((0, 1), repeat=3)]
    allowed = [radii for radii in options if np.linalg.norm(radii * scales) <= max_error]
    # On a tie, z is the finest.
    return max(reversed(allowed), key=lambda radii: float(np.prod(2 * radii + 1)), default=cube)
