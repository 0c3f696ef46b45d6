"""One differing bit in a probability ruins a decode, so every machine, engine and device must agree exactly."""

import multiprocessing
import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from numba.core.codegen import get_host_cpu_features

from viewpcgc.codec import PointCloud, decode, encode
from viewpcgc.codec.encoder.geometry import high_effort
from viewpcgc.codec.engines import vectors
from viewpcgc.codec.engines.devices import DeviceContext
from viewpcgc.codec.geometry.octree import levels
from viewpcgc.codec.geometry.tile import decode_tile, encode_tile
from viewpcgc.codec.models.registry import load_model
from viewpcgc.codec.rate import STRIDES, RatePoint
from viewpcgc.codec.sparse.morton import to_voxels

every_rate = pytest.mark.parametrize("rate", [None, *(RatePoint(stride, 170) for stride in STRIDES)], ids=str)


def assert_agree(one, other, keys, rate):
    tiles = [encode_tile(model, keys, rate, offsets="grid") for model in (one, other)]
    assert tiles[0].streams == tiles[1].streams
    for model, tile in zip((other, one), tiles, strict=True):
        decoded = decode_tile(model, tile.streams, rate, len(keys), offsets="grid")
        assert np.array_equal(decoded.keys, tile.decoded.keys)
        assert np.array_equal(decoded.offsets, tile.decoded.offsets)


@every_rate
def test_the_gpus_engine_agrees_and_obeys_cudas_shapes(model, blob, rate, monkeypatch):
    calls, multiply = [], torch._int_mm

    def checked(rows, weight):
        calls.append(len(rows))
        assert len(rows) > 16 and weight.shape[0] % 8 == 0 and weight.shape[1] % 8 == 0
        assert rows.is_contiguous() and weight.t().is_contiguous()
        return multiply(rows, weight)

    monkeypatch.setattr(torch, "_int_mm", checked)
    monkeypatch.setattr(levels, "_GPU_FROM", 100)
    in_torch = DeviceContext("cpu")
    in_torch.device = torch.device("cpu")
    assert_agree(model, replace(model, device_context=in_torch), blob[:2000], rate)
    assert calls


@pytest.mark.cuda
@every_rate
def test_cuda_and_the_cpu_agree(model, blob, rate, monkeypatch):
    monkeypatch.setattr(levels, "_GPU_FROM", 1)
    scattered = np.unique(np.random.default_rng(0).integers(8**7, size=3000))
    for keys in (blob, blob[:1], scattered):
        assert_agree(model, load_model(device="cuda"), keys, rate)


@pytest.mark.cuda
@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("geometry_only", [False, True])
def test_cuda_writes_and_reads_the_cpus_file(blob, geometry_only, lossless, monkeypatch):
    monkeypatch.setattr(levels, "_GPU_FROM", 1000)
    voxels = to_voxels(blob)
    cloud = PointCloud(voxels, (128 + 100 * np.sin(voxels / 3)).astype(np.uint8))
    data = encode(cloud, geometry_only=geometry_only, lossless=lossless, device="cuda")
    assert data == encode(cloud, geometry_only=geometry_only, lossless=lossless, device="cpu")
    on_gpu, on_cpu = (decode(data, device=device) for device in ("cuda", "cpu"))
    assert np.array_equal(on_gpu.points, on_cpu.points)
    assert np.array_equal(on_gpu.colours, on_cpu.colours)


@pytest.mark.cuda
def test_a_high_effort_file_from_cuda_decodes_on_the_cpu(blob):
    data = encode(to_voxels(blob), high_effort=True, device="cuda")
    assert np.array_equal(decode(data, device="cpu").points, decode(data, device="cuda").points)


@pytest.mark.skipif(not find_spec("MinkowskiEngine"), reason="needs MinkowskiEngine")
@every_rate
def test_minkowski_engine_agrees(model, blob, rate):
    assert_agree(model, load_model(engine="minkowski"), blob[:6000], rate)


DECODE_ALL = """
import pathlib, sys, numpy
from viewpcgc.codec import decode
from viewpcgc.codec.engines import vectors
for path in pathlib.Path(sys.argv[1]).glob("*.vpc"):
    numpy.save(path.with_suffix(".npy"), decode(path.read_bytes()).points)
print(vectors.INSTRUCTIONS, "torch" in sys.modules)
"""
INSTRUCTIONS = {
    "float32": "",
    "AVX2": "avx2 fma",
    "AVX2 VNNI": "avx2 fma avxvnni",
    "AVX-512": "avx2 fma avx512f avx512bw avx512vl avx512dq",
}


@pytest.mark.parametrize("name", INSTRUCTIONS)
def test_a_weaker_cpu_decodes_the_same_points(blob, tmp_path, name):
    wanted = [f"+{feature}" for feature in INSTRUCTIONS[name].split()]
    if not set(wanted) <= set(get_host_cpu_features().split(",")) or name == vectors.INSTRUCTIONS:
        pytest.skip("this CPU lacks these instructions, or has no more")
    files = [encode(to_voxels(blob), **mode) for mode in ({"lossless": True}, {"alpha": 0.5, "offsets": True})]
    for index, data in enumerate(files):
        (tmp_path / f"{index}.vpc").write_bytes(data)
    limits = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ",".join(wanted), "OMP_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, "-c", DECODE_ALL, tmp_path], env=os.environ | limits, text=True)
    assert output.strip() == f"{name} False"
    for index, data in enumerate(files):
        assert np.array_equal(np.load(tmp_path / f"{index}.npy"), decode(data).points)


@pytest.fixture
def both_efforts(blob, monkeypatch):
    """Codes a small cloud with and without torch's help, and gives all that came of it."""
    monkeypatch.setattr(high_effort, "_STEPS", 2)

    def code():
        files = [encode(to_voxels(blob[:4000]), high_effort=high, device="cpu") for high in (False, True)]
        return files[0], decode(files[0]).points.tobytes(), len(decode(files[1]))

    return code


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16], ids=str)
def test_the_hosts_torch_settings_change_nothing(both_efforts, dtype):
    expected = both_efforts()
    torch.set_default_dtype(dtype)
    try:
        with torch.inference_mode():
            assert both_efforts() == expected
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_codes_as_its_parent_does(both_efforts):
    expected = both_efforts()[:2]
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(both_efforts()[:2] != expected))
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_coding_on_a_cpu_does_not_import_torch():
    script = """
import sys, numpy
from viewpcgc.codec import PointCloud, decode, encode
points = numpy.indices((9, 9, 9)).reshape(3, -1).T
decode(encode(PointCloud(points, points.astype("uint8"))))
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
