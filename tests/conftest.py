"""Fixtures and settings for the whole suite. Imports neither Qt nor, until a test needs it, torch."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The folder of test clouds beside the checkout, whose licences keep them out of it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the test clouds in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def write_shell() -> Callable[..., Path]:
    """Writes a coloured, voxelised sphere of about 12 × radius² points, in any writable format."""
    from viewpcgc.codec.cloud import PointCloud
    from viewpcgc.codec.files import write_cloud

    def write(path: Path, radius: int = 12, scale: float = 1, shift: float = 0) -> Path:
        voxels = np.indices((2 * radius + 3,) * 3).reshape(3, -1).T
        voxels = voxels[np.abs(np.linalg.norm(voxels - radius - 1, axis=1) - radius) < 0.5]
        path.parent.mkdir(parents=True, exist_ok=True)
        write_cloud(path, PointCloud(voxels * float(scale) + shift, (4 * voxels % 256).astype(np.uint8)))
        return path

    return write


@pytest.fixture
def cli(capsys: pytest.CaptureFixture[str]) -> Callable[..., tuple[int, str, str]]:
    """Runs the command in this process, and gives its exit status, output and error output."""
    from viewpcgc.app.cli import main

    def run(*arguments: object) -> tuple[int, str, str]:
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = int(stop.code or 0)
        return (status, *capsys.readouterr())

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """In parallel, a file's tests share their fixtures, and windows must not take each other's focus."""
    for item in items:
        on_screen = item.path.parent.name == "window"
        item.add_marker(pytest.mark.xdist_group("screen" if on_screen else item.path.stem))


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
