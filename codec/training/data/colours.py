"""Coloured crops: photographs projected onto surfaces, textured meshes, and real coloured clouds."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, map_coordinates

from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.sparse.morton import find_run_starts, to_keys
from viewpcgc.codec.training.data.raster import CROP_SIZE, compute_triangle_areas, trim_triangles
from viewpcgc.codec.training.data.sensors import sample_randomly
from viewpcgc.codec.training.data.shapes import Scan, load_shape
from viewpcgc.codec.training.data.source import MAX_VOXELS, CropSource, crop_scan
from viewpcgc.codec.training.data.surfaces import sample_log_uniform, sample_rotation, sample_waves

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")
_SOURCE_FRACTIONS = {"photographs": 0.62, "textured": 0.27, "clouds": 0.11}
_SURFACES = {"dense": 0.62, "rough": 0.13, "sparse": 0.17, "coarse": 0.08}
_GREY_FRACTION = 0.06
_CELL = 4

Crop = tuple[np.ndarray, np.ndarray]
"""(N, 3) positions in voxels, and their (N, 3) RGB."""


class ColourSource:
    """A picture is a mesh's texture if an .npz with `vertices`, `faces` and `uv` has its name, or else a photograph."""

    def __init__(self, directories: Sequence[Path]) -> None:
        self.shapes = CropSource(directories)
        found = sorted(path for directory in directories for path in Path(directory).rglob("*"))
        pictures = [path for path in found if path.suffix.lower() in PICTURE_SUFFIXES]
        self.files = {
            "photographs": [path for path in pictures if not path.with_suffix(".npz").exists()],
            "textured": [path for path in pictures if path.with_suffix(".npz").exists()],
            "clouds": [path for path in self.shapes.scans if _scan(path).colours is not None],
        }
        if not any(self.files.values()):
            raise CloudError(
                f"no photographs, textured meshes or coloured clouds in {', '.join(map(str, directories))}"
            )

    def crop(self, rng: np.random.Generator) -> Crop:
        """Voxels and their uint8 colours. Those of a real cloud may repeat, as in an exact tile."""
        while True:
            kind = _draw(rng, {kind: share for kind, share in _SOURCE_FRACTIONS.items() if self.files[kind]})
            path = self.files[kind][rng.integers(len(self.files[kind]))]
            if kind == "photographs":
                positions, colours = self._projected(rng, path)
            else:
                positions, colours = (_textured if kind == "textured" else _scanned)(rng, path)
            if len(positions) > 1:
                break
        if kind != "clouds":
            colours = _relit(rng, positions, colours)
        if rng.random() < _GREY_FRACTION:
            colours = colours.mean(axis=1, keepdims=True).repeat(3, axis=1)
        return positions[:MAX_VOXELS].astype(np.uint8), np.rint(colours[:MAX_VOXELS]).clip(0, 255).astype(np.uint8)

    def _projected(self, rng: np.random.Generator, path: Path) -> Crop:
        surface = _draw(rng, _SURFACES)
        points = self.shapes.points(rng, surface)
        voxels, centroids = _by_voxel(points, points)
        if len(voxels) < 2:
            return voxels, centroids
        positions = centroids if rng.random() < 0.7 else voxels
        if rng.random() < 0.2:  # As when colours are moved to a lossy surface.
            positions = positions + rng.normal(0, rng.uniform(0.05, 0.3), positions.shape)
        turned = positions @ sample_rotation(rng)
        pixels = sample_log_uniform(rng, 0.45, 2.2) * {"sparse": 0.6, "coarse": 2}.get(surface, 1)
        factor = max(1.0, pixels / rng.uniform(1, 1.6))
        picture = _picture(path)
        shrunk = np.asarray(
            picture.resize([max(2, round(side / factor)) for side in picture.size], Image.Resampling.BICUBIC)
        )
        # An orthophoto is laid on from one side, and a studio blends the cameras that face each spot.
        fractions = np.ones((1, 1)) if rng.random() < (0.5 if surface == "sparse" else 0.1) else _facing(rng, turned)
        colours = np.zeros(positions.shape)
        for axis, share in enumerate(fractions.T):
            across = np.delete(turned, axis, axis=1) * pixels / factor + rng.random(2) * shrunk.shape[:2]
            colours += share[:, None] * _sample(shrunk, across)
        if surface != "dense" and rng.random() < 0.3:  # Scans that overlap differ in exposure.
            colours *= 1 + (rng.random((len(colours), 1)) < rng.random()) * rng.normal(0, 0.05)
            colours += rng.normal(0, sample_log_uniform(rng, 1, 10), (len(colours), 1))
        return voxels, colours


def _draw(rng: np.random.Generator, fractions: dict[str, float]) -> str:
    chances = np.array(list(fractions.values()))
    return str(rng.choice(list(fractions), p=chances / chances.sum()))


@lru_cache(maxsize=160)
def _picture(path: Path) -> Image.Image:
    try:
        with Image.open(path) as picture:
            return picture.convert("RGB")
    except OSError as error:
        raise CloudError(f"{path}: not a picture that can be read") from error


@lru_cache(maxsize=32)
def _scan(path: Path) -> Scan:
    scan = load_shape(path)
    assert isinstance(scan, Scan)
    return scan


def _sample(picture: np.ndarray, positions: np.ndarray) -> np.ndarray:
    channels = [map_coordinates(picture[..., c], positions.T, np.float32, order=1, mode="mirror") for c in range(3)]
    return np.stack(channels, axis=1)


def _by_voxel(points: np.ndarray, values: np.ndarray, min_count: int = 1) -> Crop:
    """The crop's voxels that hold at least `fewest` points, and the mean of their values."""
    inside = np.flatnonzero(((points >= 0) & (points < CROP_SIZE)).all(axis=1))
    keys = to_keys(points[inside])
    order = np.argsort(keys)
    rows, starts = inside[order], find_run_starts(keys[order])
    counts = np.diff(starts, append=len(rows))
    means = np.add.reduceat(values[rows], starts, dtype=np.float32) / counts[:, None]
    return np.floor(points[rows[starts]])[counts >= min_count], means[counts >= min_count]


def _facing(rng: np.random.Generator, points: np.ndarray) -> np.ndarray:
    """(N, 3) shares that sum to 1, largest for the axis along which the surface around a point is thinnest."""
    cells = (points - points.min(axis=0)) / _CELL
    shape = tuple(cells.max(axis=0).astype(int) + 1)
    owners = np.ravel_multi_index(tuple(cells.T.astype(int)), shape)

    def smoothed(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(owners, values, int(np.prod(shape))).reshape(shape)
        return gaussian_filter(sums, 1.2, truncate=2)

    mass = smoothed(np.ones(len(cells))) + 1e-9
    spreads = [smoothed(column**2) / mass - (smoothed(column) / mass) ** 2 for column in cells.T]
    spread = np.stack([map_coordinates(each, cells.T - 0.5, order=1, mode="nearest") for each in spreads], axis=1)
    fractions = (spread.clip(0) + 0.2) ** -sample_log_uniform(rng, 5, 25)
    return fractions / fractions.sum(axis=1, keepdims=True)


def _textured(rng: np.random.Generator, path: Path) -> Crop:
    picture = _picture(path)
    with np.load(path.with_suffix(".npz")) as mesh:
        soup, uv = (mesh[name][mesh["faces"]].astype(np.float32) for name in ("vertices", "uv"))
    texels = np.stack([(1 - uv[..., 1]) * picture.height, uv[..., 0] * picture.width, 0 * uv[..., 0]], axis=2)
    areas = compute_triangle_areas(soup).astype(np.float64)
    scale = np.sqrt(compute_triangle_areas(texels).sum() / areas.sum()) / sample_log_uniform(rng, 0.8, 2.5)
    centre = soup[rng.choice(len(soup), p=areas / areas.sum())].mean(axis=0)
    soup = (soup - centre) @ (sample_rotation(rng) * np.float32(scale)) + CROP_SIZE / 2
    samples = sample_randomly(rng, trim_triangles(np.concatenate([soup, texels[..., :2]], axis=2)), 0.33)
    inside = samples[((samples[:, :3] >= 0) & (samples[:, :3] < CROP_SIZE)).all(axis=1)]
    return _by_voxel(
        inside[:, :3], _sample(np.asarray(picture), inside[:, 3:] - 0.5), min_count=1 + (rng.random() < 0.3)
    )


def _scanned(rng: np.random.Generator, path: Path) -> Crop:
    scan = _scan(path)
    assert scan.colours is not None
    points, rows = crop_scan(rng, scan, sample_log_uniform(rng, 0.4, 2.5))
    if rng.random() < 0.7:
        return _by_voxel(points, scan.colours[rows])
    inside = ((points >= 0) & (points < CROP_SIZE)).all(axis=1)
    return points[inside], scan.colours[rows[inside]]


def _relit(rng: np.random.Generator, positions: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """With other contrast and saturation, slow shading, and a sensor's noise."""
    grey, channels = colours.mean(axis=1, keepdims=True), rng.permutation(3) if rng.random() < 0.4 else np.arange(3)
    colours = grey + (colours - grey)[:, channels] * sample_log_uniform(rng, 0.4, 1.6)
    shading = sample_waves(rng, positions.astype(np.float32), sample_log_uniform(rng, 25, 200), count=5) * rng.uniform(
        0, 0.15
    )
    colours = colours * np.exp(shading + rng.normal(-0.15, 0.25))[:, None]
    noise = sample_log_uniform(rng, 0.1, 1.5)
    return colours + rng.normal(0, noise, (len(colours), 1)) + rng.normal(0, noise * rng.random() / 2, colours.shape)
