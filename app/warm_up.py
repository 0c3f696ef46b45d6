"""Compiles the kernels ahead of their first use, by running small generated jobs: python -m viewpcgc.app.warm_up"""

import compileall
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from viewpcgc import app, codec, widgets
from viewpcgc.codec import PointCloud, decode, encode, encode_sequence, open_sequence
from viewpcgc.codec.cloud import NORMAL_NAMES
from viewpcgc.codec.metrics import compare, luma_psnr, view_psnr
from viewpcgc.widgets.scene.frame import draw_frame
from viewpcgc.widgets.scene.layer import make_layer
from viewpcgc.widgets.scene.pose import Pose
from viewpcgc.widgets.scene.style import RenderStyle


def _generate_jobs() -> Iterator[tuple[PointCloud, dict[str, Any]]]:
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(40_000, 3))
    sphere = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    voxels = np.unique(np.rint(24 * sphere + 30), axis=0)
    shell = PointCloud(voxels, (4 * voxels).astype(np.uint8))
    yield shell, {"favour_view": True}
    yield shell, {"lossless": True}
    normals = dict(zip(NORMAL_NAMES, sphere[:8000].T))
    yield PointCloud(sphere[:8000].astype(np.float32), properties=normals), {"max_error": 0.02, "normal_error": 10}
    yield PointCloud(sphere[:2000].astype(np.float32)), {"lossless": True}
    ground = 90 * np.indices((64, 64)).reshape(2, -1).T + rng.integers(9, size=(4096, 2))
    points = np.column_stack([ground, np.rint(200 * np.sin(ground / 700).sum(1))]) * 0.01
    properties: dict[str, np.ndarray] = {"gps_time": np.arange(4096) / 70_000, "intensity": ground[:, 0] % 200}
    las = {"las": {"scales": [0.01] * 3, "offsets": [0.0] * 3}}
    yield PointCloud(points, (11 * ground[:, [0, 1, 0]]).astype(np.uint16), properties, las), {}
    rows = np.indices((136, 136)).reshape(2, -1).T @ [[113, 47], [-47, 113]]
    yield PointCloud(np.rint(np.column_stack([rows, 400 * np.sin(rows / 400).sum(1)])) / 1000), {"lossless": True}


def warm_up() -> None:
    # pip does this itself, but not for an editable install.
    for package in (app, codec, widgets):
        compileall.compile_dir(package.__path__[0], quiet=2)
    for cloud, settings in _generate_jobs():
        decoded = decode(encode(cloud, device="cpu", **settings), device="cpu")
        compare(cloud.points, decoded.points)
        if cloud.colours is not None:
            luma_psnr(cloud, decoded)
            view_psnr(cloud, decoded)
        draw_frame(make_layer(cloud.points, cloud.colours), Pose(), RenderStyle(), 8, 8)
    _code_sequence()


def _code_sequence() -> None:
    shell = next(_generate_jobs())[0]
    with tempfile.TemporaryDirectory() as directory:
        path, frames = (
            Path(directory, "clip.vpc"),
            [PointCloud(shell.points + time, shell.colours) for time in range(3)],
        )
        encode_sequence(frames, path, device="cpu")
        with open_sequence(path, device="cpu") as clip:
            clip.read_frame(1)


if __name__ == "__main__":
    warm_up()
