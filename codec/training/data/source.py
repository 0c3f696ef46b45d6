"""Random crops of four kinds from folders of meshes and scans."""

import zipfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.training.data import sensors
from viewpcgc.codec.training.data.raster import CROP_SIZE, cast_rays, voxelise
from viewpcgc.codec.training.data.shapes import MESH_SUFFIXES, Mesh, Scan, is_mesh, load_shape
from viewpcgc.codec.training.data.surfaces import (
    sample_faceted_patch,
    sample_log_uniform,
    sample_rotation,
    sample_smooth_patch,
    sample_whole_object,
)

KINDS = ("dense", "rough", "sparse", "coarse")
MAX_VOXELS = 80_000
WELL_FILLED = {
    "dense": range(15_000, 55_000),
    "rough": range(8_000, MAX_VOXELS),
    "sparse": range(30, 50_000),
    "coarse": range(800, 55_000),
}
SCAN_FRACTION = {"dense": 0.0, "rough": 0.12, "sparse": 0.45, "coarse": 0.12}
SCAN_SPACING = {"dense": (0.4, 1.0), "rough": (0.25, 0.8), "sparse": (0.6, 9.0)}
SPARSE_SENSORS = (
    sensors.sample_randomly,
    sensors.sample_evenly,
    sensors.simulate_scan_lines,
    sensors.simulate_scan_lines,
    sensors.simulate_height_field,
    sensors.simulate_coarse_lattice,
    sensors.simulate_marching_cubes,
    sensors.simulate_vegetation,
)

_load = lru_cache(maxsize=256)(load_shape)


class CropSource:
    """Endless training crops. It holds only paths, so it can be sent to worker processes.

    dense: like studio captures of people. rough: like raw depth cameras. sparse: like scans on a fine grid.
    coarse: whole objects, like the upper octree levels of a large capture.
    """

    def __init__(self, directories: Sequence[Path]) -> None:
        self.meshes: list[Path] = []
        self.scans: list[Path] = []
        for directory in map(Path, directories):
            if not directory.is_dir():
                raise CloudError(f"{directory}: no such folder")
            for path in sorted(filter(_is_shape, directory.rglob("*"))):
                try:
                    (self.meshes if is_mesh(path) else self.scans).append(path)
                except (ValueError, EOFError, zipfile.BadZipFile) as error:
                    raise CloudError(f"{path}: {error}") from error
        if not self.meshes and not self.scans:
            raise CloudError(f"no meshes or point clouds in {', '.join(map(str, directories))}")

    def crop(self, rng: np.random.Generator, kind: str) -> np.ndarray:
        """(N, 3) distinct voxels in [0, CROP_SIZE), with 1 <= N <= MAX_VOXELS."""
        if kind not in KINDS:
            raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
        best = np.full((1, 3), CROP_SIZE // 2)
        for _ in range(4):
            voxels = voxelise(self.points(rng, kind))
            if len(voxels) in WELL_FILLED[kind]:
                return voxels
            best = max(best, voxels, key=len)
        return best[:MAX_VOXELS]

    def points(self, rng: np.random.Generator, kind: str) -> np.ndarray:
        """Points in voxel units, in and around the crop."""
        if kind == "sparse" and rng.random() < 0.03:
            return sensors.simulate_oddity(rng)
        if self.scans and (not self.meshes or rng.random() < SCAN_FRACTION[kind]):
            scan = _load(self.scans[rng.integers(len(self.scans))])
            assert isinstance(scan, Scan)
            if kind == "coarse":
                return _whole_scan(rng, scan)
            return crop_scan(rng, scan, sample_log_uniform(rng, *SCAN_SPACING[kind]))[0]
        if kind == "coarse":
            figure = rng.random() < 0.55
            soup = sample_whole_object(rng, self._figure(rng) if figure else self._mesh(rng), upright=figure)
            return cast_rays(soup, rng.uniform(0.13, 0.22))
        faceted = rng.random() < (0.4 if kind == "sparse" else 0.08)
        soup = (
            sample_faceted_patch(rng, self._mesh(rng)) if faceted else sample_smooth_patch(rng, self._organic_mesh(rng))
        )
        if kind == "dense":
            return sensors.simulate_reconstruction(rng, soup)
        if kind == "rough":
            return (
                sensors.simulate_depth_cameras(rng, soup)
                if rng.random() < 0.75
                else sensors.simulate_thick_surface(rng, soup)
            )
        spacing = sample_log_uniform(rng, 0.9, 4) if rng.random() < 0.8 else sample_log_uniform(rng, 4, 30)
        sensor = SPARSE_SENSORS[rng.integers(len(SPARSE_SENSORS))]
        points = sensor(rng, soup, spacing)
        if sensor is sensors.sample_randomly and rng.random() < 0.7:
            points = points + rng.normal(0, spacing * sample_log_uniform(rng, 0.05, 1), points.shape)
        return points

    def _mesh(self, rng: np.random.Generator) -> Mesh:
        mesh = _load(self.meshes[rng.integers(len(self.meshes))])
        assert isinstance(mesh, Mesh)
        return mesh

    def _organic_mesh(self, rng: np.random.Generator) -> Mesh:
        for _ in range(6):
            mesh = self._mesh(rng)
            if rng.random() < mesh.organic**2:
                break
        return mesh

    def _figure(self, rng: np.random.Generator) -> Mesh:
        """Most likely a standing figure: curved, and much longer than it is deep."""
        for _ in range(5):
            mesh = self._organic_mesh(rng)
            extent = np.ptp(mesh.vertices, axis=0)
            if extent.max() > 2.6 * extent.min():
                break
        return mesh


def _whole_scan(rng: np.random.Generator, scan: Scan) -> np.ndarray:
    low, high = np.percentile(scan.centres, [1, 99], axis=0)
    scale = np.float32(sample_log_uniform(rng, 50, 260) / max((high - low).max(), scan.spacings.min()))
    rotation = sample_rotation(rng, upright=scan.aerial or rng.random() < 0.6)
    return (scan.points - scan.centres[rng.integers(len(scan.centres))]) @ (rotation * scale) + CROP_SIZE / 2


def _is_shape(path: Path) -> bool:
    suffix = path.suffix.lower()
    # Data sets keep their tables, notes and glTF buffers under these, far more often than points.
    if not path.is_file() or suffix in (".csv", ".txt", ".bin"):
        return False
    if suffix in (".npz", *MESH_SUFFIXES):
        return True
    from viewpcgc.codec.files import READ_SUFFIXES

    return suffix in READ_SUFFIXES


def crop_scan(rng: np.random.Generator, scan: Scan, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """A part of the scan, posed in the crop with this spacing in voxels, and its rows."""
    pick = rng.integers(len(scan.centres))
    centre = scan.centres[pick]
    voxel = np.float32(scan.spacings[pick] / spacing)
    reach = voxel * np.float32(sensors.REACH)
    start, stop = np.searchsorted(scan.points[:, 0], [centre[0] - reach, centre[0] + reach])
    slab = scan.points[start:stop]
    near = np.flatnonzero((abs(slab[:, 1] - centre[1]) < reach) & (abs(slab[:, 2] - centre[2]) < reach))
    points = (slab[near] - centre) / voxel
    if rng.random() < 0.65:
        points = points @ sample_rotation(rng, upright=scan.aerial or rng.random() < 0.4)
    return points + CROP_SIZE * rng.uniform(0.4, 0.6, 3).astype(np.float32), start + near
