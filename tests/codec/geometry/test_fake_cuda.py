"""The CUDA path, and what happens when a GPU fails, on fake CUDA devices."""

import logging
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from viewpcgc.codec import Camera, PointCloud, Settings, compress, decode, encode, engines
from viewpcgc.codec.encoder import pipeline
from viewpcgc.codec.encoder.geometry import high_effort
from viewpcgc.codec.engines import cuda, devices, trainable
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.geometry.octree import levels
from viewpcgc.codec.models import registry as model_module
from viewpcgc.codec.sparse.morton import to_voxels

from .fake_cuda import fake_cuda_devices, get_fake_device

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the tests marked cuda use the real one")

GPU = torch.device("cuda:0")


@pytest.fixture
def gpu(monkeypatch):
    run_in_torch = cuda.run_in_torch

    def engine(product, sources, *rest):
        waits, first = operations.counts["waits"], sources[0].device not in product.packed
        result = run_in_torch(product, sources, *rest)
        assert get_fake_device(result) and (first or operations.counts["waits"] == waits), "a layer waits for the host"
        operations.counts["layers"] += 1
        return result

    monkeypatch.setattr(cuda, "run_in_torch", engine)
    monkeypatch.setattr(levels, "_GPU_FROM", 1000)
    monkeypatch.setattr(trainable, "_without_triton", set())
    monkeypatch.setattr(devices, "_many_jobs", threading.Event())
    with fake_cuda_devices(2) as operations:
        yield operations


@pytest.fixture(scope="module")
def cloud(blob):
    return PointCloud(to_voxels(blob[:3000]))


def test_the_pretence_has_cudas_rules(gpu):
    there = torch.ones(3, device=GPU)
    assert (there[1:] * 2).device == GPU and there.cpu().numpy().sum() == 3
    for mistake in (there.numpy, lambda: there + torch.ones(3)):
        with pytest.raises(AssertionError):
            mistake()


@pytest.mark.parametrize(
    "settings",
    [
        {"lossless": True},
        {"alpha": 0.5, "offsets": True},
        {"alpha": 2, "camera": Camera((1, -2, 0.5))},
        {"alpha": 6, "view": False},
        {"alpha": 10, "max_error": 1.5},
    ],
    ids=str,
)
def test_both_devices_write_and_read_the_same_file(gpu, blob, settings):
    points = to_voxels(blob[:5000])
    data = encode(points, device="cuda", **settings)
    assert gpu.counts["layers"] > 30
    assert data == encode(points, device="cpu", **settings)
    assert np.array_equal(decode(data, device="cuda").points, decode(data, device="cpu").points)


def test_a_sparse_scan_adapts_alike_on_both(gpu):
    points = np.unique(np.random.default_rng(0).integers(40, size=(4000, 3)), axis=0)
    data = encode(points, lossless=True, device="cuda")
    assert data == encode(points, lossless=True, device="cpu")
    assert np.array_equal(np.unique(decode(data, device="cuda").points, axis=0), points)


def test_a_named_gpu_that_is_too_small_takes_smaller_tiles(gpu, blob, monkeypatch):
    monkeypatch.setattr(pipeline, "_MIN_GPU_TILE_VOXELS", 1000)
    gpu.largest_tensor, shares = 4_000_000, []
    file = compress(PointCloud(to_voxels(blob)), Settings(device="cuda", view=False), shares.append)
    assert file.device == "cuda" and file.info.tiles > 1 and "out of memory" in file.notes[0]
    assert shares == sorted(shares)
    assert np.array_equal(decode(file.data, device="cpu").points, file.decoded.points)


def test_only_large_or_many_jobs_start_a_gpu(gpu, cloud, monkeypatch):
    assert compress(cloud).device == "cpu" and not gpu.counts
    monkeypatch.setattr(model_module, "LARGE_JOB", len(cloud))
    assert compress(cloud).device == "cuda:0"
    assert model_module.load_model(points=1).device == "cpu"
    devices.expect_many_jobs()
    assert model_module.load_model(points=1).device == "cuda:0"


def old_driver(gpu, monkeypatch):
    torch.cuda.is_available.return_value = False
    torch.cuda.get_device_name.side_effect = gpu.failure = RuntimeError("The NVIDIA driver on your system is too old")


def no_kernels(gpu, monkeypatch):
    gpu.failure = RuntimeError("CUDA error: no kernel image is available for execution on the device")


def already_full(gpu, monkeypatch):
    gpu.failure = torch.AcceleratorError("CUDA error: out of memory")


def inexact(gpu, monkeypatch):
    multiply = torch._int_mm
    monkeypatch.setattr(torch, "_int_mm", lambda *operands: multiply(*operands) + 50)


def full_midway(gpu, monkeypatch):
    gpu.largest_tensor = 500_000


@pytest.mark.parametrize("fault", [old_driver, no_kernels, already_full, inexact, full_midway])
def test_a_faulty_gpu_changes_nothing_unless_it_is_named(gpu, cloud, monkeypatch, caplog, fault):
    fault(gpu, monkeypatch)
    devices.expect_many_jobs()
    assert len(devices.get_gpu_names()) == (0 if fault is old_driver else 2)
    expected, file = compress(cloud, Settings(device="cpu")), compress(cloud)
    assert (file.data, file.device) == (expected.data, "cpu")
    assert "so the CPU was used" in file.notes[0] and not expected.notes
    with caplog.at_level(logging.WARNING):
        assert np.array_equal(decode(file.data).points, expected.decoded.points)
    assert caplog.messages == file.notes
    for job in (lambda: encode(cloud, device="cuda"), lambda: decode(file.data, device="cuda")):
        with pytest.raises(devices.DeviceError if fault is full_midway else SettingsError, match="cuda"):
            job()


def test_cancelling_is_not_taken_for_a_gpus_failure(gpu, cloud):
    cancelled = []

    def cancel_once(share):
        if gpu.counts["layers"] > 5 and not cancelled:
            cancelled.append(share)
            raise RuntimeError("cancelled")

    devices.expect_many_jobs()
    with pytest.raises(RuntimeError, match="cancelled"):
        encode(cloud, progress=cancel_once)


@pytest.mark.parametrize(("alpha", "triton"), [(0.5, "missing"), (10, "has no compiler")])
def test_high_effort_runs_on_an_old_second_gpu_without_triton(gpu, cloud, monkeypatch, alpha, triton):
    current, launched_on = [], []

    @contextmanager
    def made_current(device):
        current.append(device)
        yield

    def launch(*arguments):
        launched_on.append(current[-1])
        raise RuntimeError("Failed to find C compiler")

    if triton == "missing":
        monkeypatch.setitem(sys.modules, "triton", None)
    else:
        monkeypatch.setattr(engines, "triton_kernels", SimpleNamespace(convolve=launch), raising=False)
    monkeypatch.setattr(torch.cuda, "device", made_current)
    monkeypatch.setattr(high_effort, "_STEPS", 2)
    file = compress(cloud, Settings(alpha=alpha, high_effort=True, device="cuda:1"))
    assert (file.device, file.notes) == ("cuda:1", [])
    assert launched_on == ([] if triton == "missing" else [torch.device("cuda:1")])
    assert trainable.select_float_type(torch.device("cuda:1")) == torch.float32
    assert np.array_equal(decode(file.data, device="cpu").points, file.decoded.points)
