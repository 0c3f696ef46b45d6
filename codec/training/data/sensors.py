"""Imitations of capture devices. Each turns a soup into float points in voxel units."""

import numpy as np
from scipy.ndimage import gaussian_filter

from viewpcgc.codec.training.data.raster import CROP_SIZE, cast_rays, compute_triangle_areas, trim_triangles
from viewpcgc.codec.training.data.surfaces import sample_log_uniform, sample_rotation, sample_waves

CENTRE = CROP_SIZE / 2
REACH = 0.9 * CROP_SIZE  # Half the crop's diagonal, rounded up.
MAX_SAMPLES = 300_000


def simulate_reconstruction(rng: np.random.Generator, soup: np.ndarray) -> np.ndarray:
    """A mesh voxelised as studios do it."""
    pitch = rng.uniform(0.5, 0.7) if rng.random() < 0.75 else rng.uniform(0.35, 1.0)
    offset = rng.random(3, np.float32)
    return cast_rays(soup - offset, pitch) + offset


def simulate_depth_cameras(rng: np.random.Generator, soup: np.ndarray) -> np.ndarray:
    """Noisy, terraced depth maps from a few badly aligned cameras, meshed and laid over each other."""
    facing = sample_rotation(rng)
    pixel, noise = rng.uniform(1.5, 3.2), sample_log_uniform(rng, 0.2, 1.1)
    terrace, blur = rng.choice([0.01, rng.uniform(0.5, 2.5)]), rng.uniform(0.4, 1.3)
    layers = []
    for _ in range(rng.choice([1, 2, 3], p=[0.45, 0.35, 0.2])):
        rotation = np.linalg.qr(facing + rng.normal(0, 0.35, (3, 3)))[0].astype(np.float32)
        grid = _depth_map((soup - CENTRE) @ rotation, pixel)
        depth = grid[..., 2]
        depth += _smooth_noise(rng, depth.shape, blur) * noise + _smooth_noise(rng, depth.shape, 5) * noise
        depth[:] = np.round(depth / terrace) * terrace
        depth[_smooth_noise(rng, depth.shape, rng.uniform(1, 5)) > rng.uniform(1.5, 4)] = np.nan
        layers.append(_mesh_grid(grid, pixel * rng.uniform(2, 5)) @ rotation.T + CENTRE + rng.normal(0, 0.6, 3))
    points = cast_rays(trim_triangles(np.concatenate(layers)), rng.uniform(0.35, 0.6))
    if rng.random() < 0.7:  # Samples drawn with some depth of their own make a thicker skin.
        return np.concatenate([points, points + facing[0] * np.float32(rng.uniform(0.2, 0.9))])
    return points


def simulate_thick_surface(rng: np.random.Generator, soup: np.ndarray) -> np.ndarray:
    """Many random samples to a voxel, with a little noise."""
    points = sample_randomly(rng, soup, sample_log_uniform(rng, 0.35, 0.7))
    points[:, rng.integers(3)] += sample_waves(rng, points, sample_log_uniform(rng, 4, 14)) * rng.uniform(0, 0.6)
    return points + rng.standard_normal(points.shape, np.float32) * sample_log_uniform(rng, 0.05, 0.5)


def sample_randomly(rng: np.random.Generator, soup: np.ndarray, spacing: float) -> np.ndarray:
    expected = compute_triangle_areas(soup) / spacing**2
    expected *= min(1, MAX_SAMPLES / (expected.sum() + 1))
    corners = np.repeat(soup, rng.poisson(expected), axis=0)
    root, along = (
        np.sqrt(rng.random((len(corners), 1), np.float32)),
        rng.random((len(corners), 1), np.float32),
    )
    return corners[:, 0] * (1 - root) + (corners[:, 1] * (1 - along) + corners[:, 2] * along) * root


def sample_evenly(rng: np.random.Generator, soup: np.ndarray, spacing: float) -> np.ndarray:
    """A cloud thinned by a voxel filter: one sample, or the mean, of each cell."""
    points = sample_randomly(rng, soup, spacing / 2)
    cells = np.floor(points / spacing + rng.random(3)).astype(np.int64) @ [1, 1 << 12, 1 << 24]
    _, first, cell, counts = np.unique(cells, return_index=True, return_inverse=True, return_counts=True)
    if rng.random() < 0.5:
        return points[first]
    return np.stack([np.bincount(cell, column) for column in points.T], axis=1) / counts[:, None]


def simulate_scan_lines(rng: np.random.Generator, soup: np.ndarray, spacing: float) -> np.ndarray:
    """A laser's sweeps, from one or two stations: close along a line and wider between lines."""
    sweeps = []
    for _ in range(rng.integers(1, 3)):
        rotation, ratio = sample_rotation(rng, upright=rng.random() < 0.4), sample_log_uniform(rng, 1, 3) ** 0.8
        pitch = np.array([spacing * ratio, spacing / ratio, 1], np.float32)
        hits = cast_rays((soup - CENTRE) @ rotation / pitch, 1, only_z=True) * pitch
        hits[:, 2] += rng.normal(0, spacing * sample_log_uniform(rng, 0.01, 0.4), len(hits))
        sweeps.append(hits @ rotation.T + CENTRE)
    return np.concatenate(sweeps)


def simulate_height_field(rng: np.random.Generator, soup: np.ndarray, spacing: float) -> np.ndarray:
    """A raster of heights, as stereo matching gives."""
    rotation = sample_rotation(rng, upright=rng.random() < 0.7) if rng.random() < 0.7 else np.eye(3)
    grid = _depth_map((soup - CENTRE) @ rotation, spacing)
    grid[..., 2] += (
        _smooth_noise(rng, grid.shape[:2], rng.uniform(0.3, 2)) * spacing * sample_log_uniform(rng, 0.02, 0.6)
    )
    points = grid[np.isfinite(grid[..., 2])]
    points[:, :2] += points[:, 2:] * rng.normal(0, 0.15, 2) * rng.integers(2)
    return points @ rotation.T + CENTRE + rng.random(3) * spacing


def simulate_coarse_lattice(rng: np.random.Generator, soup: np.ndarray, spacing: float) -> np.ndarray:
    """A cloud that was voxelised once already, on a coarser grid."""
    step = max(2, round(spacing)) if rng.random() < 0.25 else spacing
    return (np.floor(cast_rays(soup, 0.6 * step) / step) + rng.random(3)) * step


def simulate_marching_cubes(rng: np.random.Generator, soup: np.ndarray, spacing: float) -> np.ndarray:
    """The vertices of a fused volume's mesh: each has two coordinates on the volume's lattice."""
    rotation = sample_rotation(rng) if rng.random() < 0.35 else np.eye(3)
    return cast_rays(soup @ rotation, spacing) @ rotation.T + rng.random(3) * spacing


def simulate_vegetation(rng: np.random.Generator, soup: np.ndarray, spacing: float) -> np.ndarray:
    """A scanned surface under clumps of scattered returns."""
    ground = simulate_scan_lines(rng, soup, spacing)
    radius = spacing * sample_log_uniform(rng, 0.7, 5)
    centres = rng.uniform(0, CROP_SIZE, (int(np.clip(rng.uniform(200, 2500) / radius**2, 2, 300)), 3))
    leaves = np.repeat(centres, rng.poisson(12 * (radius / spacing) ** 2, len(centres)), axis=0)
    return np.concatenate([ground, leaves + rng.normal(0, radius, leaves.shape) * rng.uniform(0.5, 1.3, 3)])


def simulate_oddity(rng: np.random.Generator) -> np.ndarray:
    """A solid block, a few lines or uniform noise."""
    choice = rng.integers(3)
    if choice == 0:
        return np.indices(tuple(rng.integers(2, 36, 3))).reshape(3, -1).T + rng.integers(0, 90, 3)
    if choice == 1:
        ends = rng.uniform(0, CROP_SIZE, (2, rng.integers(1, 20), 1, 3))
        return (ends[0] + (ends[1] - ends[0]) * np.linspace(0, 1, rng.integers(30, 400))[:, None]).reshape(-1, 3)
    return rng.uniform(0, sample_log_uniform(rng, 24, CROP_SIZE), (int(sample_log_uniform(rng, 20, 15_000)), 3))


def _depth_map(soup: np.ndarray, pixel: float) -> np.ndarray:
    """(H, W, 3) nearest points along z of a soup centred on the origin. z is NaN where a ray misses."""
    half = int(REACH / pixel) + 1
    hits = cast_rays(soup, pixel, only_z=True)
    rows, columns = (np.rint(hits[:, :2] / pixel).astype(int) + half).clip(0, 2 * half).T
    depth = np.full((2 * half + 1,) * 2, np.nan, np.float32)
    np.fmin.at(depth, (rows, columns), hits[:, 2])
    return np.stack([*(np.indices(depth.shape, np.float32) - half) * np.float32(pixel), depth], axis=-1)


def _mesh_grid(grid: np.ndarray, largest_jump: float) -> np.ndarray:
    triangles = []
    for corner in (grid[:-1, :-1], grid[1:, 1:]):
        corners = (corner, grid[1:, :-1], grid[:-1, 1:])
        joined = np.ptp([points[..., 2] for points in corners], axis=0) < largest_jump
        triangles.append(np.stack([points[joined] for points in corners], axis=1))
    return np.concatenate(triangles)


def _smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], blur: float) -> np.ndarray:
    noise = gaussian_filter(rng.standard_normal(shape, np.float32), blur, truncate=2.5)
    return noise / noise.std()
