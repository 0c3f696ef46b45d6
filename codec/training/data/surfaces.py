"""Random patches of surface: a mesh posed in the crop, smoothed, bent and wrinkled."""

import numpy as np
from scipy.spatial.transform import Rotation

from viewpcgc.codec.training.data.raster import CROP_SIZE, tessellate, trim_triangles
from viewpcgc.codec.training.data.shapes import Mesh


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def sample_rotation(rng: np.random.Generator, *, upright: bool = False) -> np.ndarray:
    turn = Rotation.from_euler("z", rng.uniform(0, 7)) if upright else Rotation.from_quat(rng.normal(size=4))
    return turn.as_matrix().astype(np.float32)


def sample_waves(
    rng: np.random.Generator, points: np.ndarray, wavelength: float, *, count: int = 10, stretch: float = 1
) -> np.ndarray:
    """Band-limited noise of unit variance at (N, 3) points. `stretch` draws it out into parallel folds."""
    directions = rng.normal(size=(count, 3)) * [1, 1 / stretch, 1 / stretch]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    frequencies = directions @ sample_rotation(rng) * rng.lognormal(0, 0.35, (count, 1)) * 2 * np.pi / wavelength
    phases = frequencies.astype(np.float32) @ points.T + rng.uniform(0, 7, (count, 1)).astype(np.float32)
    return np.sin(phases).sum(axis=0) * (2 / count) ** 0.5


def sample_smooth_patch(rng: np.random.Generator, mesh: Mesh) -> np.ndarray:
    """A soup like a reconstruction of a person: small faces, soft curvature and often folds."""
    # The root of a person's area is 800 voxels at 10 bits. Fine meshes are seen from closer.
    scale = np.clip(sample_log_uniform(rng, 3, 12) / mesh.edge, 330, 1500) * sample_log_uniform(rng, 0.8, 1.25)
    stretch = np.exp(rng.normal(0, 0.15, 3))
    vertices, normals = _pose(rng, mesh, sample_rotation(rng), scale * stretch)
    edge = sample_log_uniform(rng, 4, 11)
    soup, soup_normals = tessellate(vertices, normals, mesh.faces, edge, bulge=float(rng.random() < 0.85))
    points = soup.reshape(-1, 3)
    shift = np.zeros_like(points)
    if rng.random() < 0.6:
        wavelength, amplitude = sample_log_uniform(rng, 90, 260), rng.uniform(0.005, 0.03)
        shift += (
            np.stack([sample_waves(rng, points, wavelength, count=3) for _ in range(3)], 1) * amplitude * wavelength
        )
    if rng.random() < (0.85 if scale * mesh.edge > 7 else 0.5):
        shift += _wrinkles(rng, points, edge)[:, None] * soup_normals.reshape(-1, 3)
    return trim_triangles((points + shift).reshape(-1, 3, 3))


def sample_faceted_patch(rng: np.random.Generator, mesh: Mesh) -> np.ndarray:
    """A soup of the mesh's own flat faces, often square to the grid."""
    rotations = [np.eye(3, dtype=np.float32), sample_rotation(rng, upright=True), sample_rotation(rng)]
    scale = np.full(3, sample_log_uniform(rng, 200, 1200))
    vertices, normals = _pose(rng, mesh, rotations[rng.integers(3)], scale)
    return trim_triangles(tessellate(vertices, normals, mesh.faces, edge=16, bulge=0)[0])


def sample_whole_object(rng: np.random.Generator, mesh: Mesh, *, upright: bool) -> np.ndarray:
    """A soup of the mesh at 50 to 260 voxels long. Upright, its longest side lies along z."""
    extent = np.ptp(mesh.vertices, axis=0)
    rotation = sample_rotation(rng, upright=upright or rng.random() < 0.4)
    scale = sample_log_uniform(rng, 50, 260) / extent.max() * np.exp(rng.normal(0, 0.1, 3))
    vertices, normals = _pose(rng, mesh, np.roll(rotation, extent.argmax() + 1, axis=0), scale)
    # Slide as much of the object into the crop as fits.
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    limits = np.sort([-low, CROP_SIZE - high], axis=0)
    vertices += np.clip(0, limits[0], limits[1]) + rng.uniform(-1, 1, 3)
    soup, _ = tessellate(vertices, normals, mesh.faces, edge=4, bulge=float(mesh.organic > 0.5))
    if upright or rng.random() < 0.3:
        points = soup.reshape(-1, 3)
        for wavelength, amplitude in (
            (sample_log_uniform(rng, 50, 150), 0.025),
            (sample_log_uniform(rng, 8, 20), 0.025),
        ):
            shift = np.stack([sample_waves(rng, points, wavelength, count=4) for _ in range(3)], axis=1)
            points += shift * wavelength * amplitude * rng.random()
    return trim_triangles(soup)


def _pose(
    rng: np.random.Generator, mesh: Mesh, rotation: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    face = mesh.faces[np.searchsorted(mesh.cumulative, rng.random())]
    centre = rng.dirichlet(np.ones(3)) @ mesh.vertices[face]
    vertices = (mesh.vertices - centre) * scale @ rotation + CROP_SIZE * rng.uniform(0.35, 0.65, 3)
    normals = mesh.normals / scale @ rotation
    return vertices, normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30)


def _wrinkles(rng: np.random.Generator, points: np.ndarray, edge: float) -> np.ndarray:
    """Heights along the normal: patches of meandering folds, over a fine grain."""
    wavelength = sample_log_uniform(rng, 14, 60)
    meander = sample_waves(rng, points, 3 * wavelength, count=4)[:, None] * rng.normal(0, 0.12 * wavelength, 3)
    folds = sample_waves(
        rng, points + meander.astype(np.float32), wavelength, count=6, stretch=sample_log_uniform(rng, 1.5, 8)
    )
    if rng.random() < 0.4:
        folds = np.sqrt(folds**2 + 0.05) * rng.choice([-1.2, 1.2])
    presence = np.clip(0.55 + 0.45 * sample_waves(rng, points, 130, count=4), 0, 1.3)
    grain = sample_waves(rng, points, edge * rng.uniform(1.5, 4)) * sample_log_uniform(rng, 0.02, 0.25)
    return folds * presence * wavelength * sample_log_uniform(rng, 0.015, 0.08) + grain * (0.4 + presence)
