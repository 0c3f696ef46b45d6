"""Meshes and scans, read from disk and measured so that crops can be cut at a fitting scale."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from viewpcgc.codec.errors import CloudError

MESH_SUFFIXES = (".obj", ".off", ".stl", ".glb", ".ply")
MAX_SCAN_POINTS = 1_000_000
UP_AXIS = 2


@dataclass(frozen=True)
class Mesh:
    """A welded mesh of unit area.

    cumulative: running sum of each face's chance to be a crop's centre; curved, outer faces have more.
    edge: the typical edge length.
    organic: 0 to 1, the share of the area that curves gently, where CAD is flat or creased.
    """

    vertices: np.ndarray
    normals: np.ndarray
    faces: np.ndarray
    cumulative: np.ndarray
    edge: float
    organic: float


@dataclass(frozen=True)
class Scan:
    """Points sorted by x, some of them as crop centres, and the point spacing at each centre."""

    points: np.ndarray
    centres: np.ndarray
    spacings: np.ndarray
    aerial: bool
    colours: np.ndarray | None


def load_shape(path: Path) -> Mesh | Scan:
    if path.suffix.lower() == ".npz":
        with np.load(path) as arrays:
            if "vertices" in arrays and "faces" in arrays:
                return _measure_mesh(path, arrays["vertices"], arrays["faces"])
            if "points" in arrays:
                return _measure_scan(path, arrays["points"], arrays.get("colours"))
        raise CloudError(f"{path}: holds neither `vertices` and `faces` nor `points`")
    if is_mesh(path):
        import trimesh

        mesh = trimesh.load_mesh(path, process=False, skip_materials=True)
        return _measure_mesh(path, np.asarray(mesh.vertices), np.asarray(mesh.faces))
    from viewpcgc.codec.files import read_cloud

    cloud = read_cloud(path)
    return _measure_scan(path, cloud.points, cloud.colours)


def is_mesh(path: Path) -> bool:
    """Whether the file has faces, from its header alone."""
    suffix = path.suffix.lower()
    if suffix == ".npz":
        with np.load(path) as arrays:
            return "faces" in arrays
    if suffix == ".ply":
        with path.open("rb") as file:
            header = file.read(1 << 16).partition(b"end_header")[0]
        rows = [line.split() for line in header.splitlines()]
        return any(row[:2] == [b"element", b"face"] and row[2:] != [b"0"] for row in rows)
    return suffix in MESH_SUFFIXES


def _measure_mesh(path: Path, vertices: np.ndarray, faces: np.ndarray) -> Mesh:
    vertices, welded = np.unique(np.asarray(vertices, np.float64), axis=0, return_inverse=True)
    faces = welded.ravel()[faces].reshape(-1, 3)
    corners = vertices[faces]
    crossed = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(crossed, axis=1) / 2
    total = areas.sum()
    if not 0 < total < np.inf:
        raise CloudError(f"{path}: the mesh has no surface")
    normals = np.zeros_like(vertices)
    np.add.at(normals, faces, crossed[:, None])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    bend = 1 - (normals[faces].mean(axis=1) * crossed).sum(axis=1) / (2 * areas + 1e-30)
    gentle = (bend > 5e-4) & (bend < 0.15)
    shares = areas / total
    vertices = (vertices - vertices.mean(axis=0)) / np.sqrt(total)
    chances = np.cumsum(np.sqrt(shares) * (0.2 + gentle) * (0.02 + _outer(vertices)[faces].mean(axis=1)))
    return Mesh(
        vertices.astype(np.float32),
        normals.astype(np.float32),
        faces.astype(np.int32),
        chances / chances[-1],
        edge=float(np.exp(shares @ np.log(2.3 * shares + 1e-30) / 2)),
        organic=float(shares @ gentle),
    )


def _outer(vertices: np.ndarray, pixels: int = 24) -> np.ndarray:
    """Which vertices a coarse z-buffer sees along some axis."""
    cells = (vertices - vertices.min(axis=0)) * ((pixels - 1) / np.ptp(vertices, axis=0).max())
    seen = np.zeros(len(vertices), bool)
    for axis in range(3):
        pixel = cells[:, axis - 1].astype(int) * pixels + cells[:, axis - 2].astype(int)
        for depth in (cells[:, axis], -cells[:, axis]):
            nearest = np.full(pixels * pixels, np.inf)
            np.minimum.at(nearest, pixel, depth)
            seen |= depth < nearest[pixel] + 1
    return seen


def _measure_scan(path: Path, points: np.ndarray, colours: np.ndarray | None) -> Scan:
    points = np.asarray(points, np.float64)
    finite = np.flatnonzero(np.isfinite(points).all(axis=1))
    points, firsts = np.unique(points[finite], axis=0, return_index=True)
    if len(points) < 8:
        raise CloudError(f"{path}: {len(points)} points are too few to train on")
    # A slab keeps the scan's true density, where a random subset would not.
    start = max(0, (len(points) - MAX_SCAN_POINTS) // 2)
    points = points[start : start + MAX_SCAN_POINTS]
    if colours is not None:
        colours = colours[finite[firsts[start : start + MAX_SCAN_POINTS]]] / (257 if colours.max() > 255 else 1)
    points = points - np.median(points, axis=0)
    centres = points[np.random.default_rng(0).integers(len(points), size=4096)]
    distances, _ = KDTree(points, balanced_tree=False).query(centres, k=[7])
    extent = np.ptp(np.percentile(points, [5, 95], axis=0), axis=0)
    aerial = bool(extent[UP_AXIS] < 0.25 * np.delete(extent, UP_AXIS).min())
    spacings = distances[:, 0] / 1.5
    return Scan(np.asfortranarray(points, np.float32), centres.astype(np.float32), spacings, aerial, colours)
