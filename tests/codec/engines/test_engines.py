import itertools
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from viewpcgc.app.bench.engines import measure_matmul_fraction, time_convolution
from viewpcgc.codec.engines import trainable, vectors
from viewpcgc.codec.engines.cpu import run_on_cpu
from viewpcgc.codec.engines.cuda import run_in_torch
from viewpcgc.codec.engines.devices import DeviceContext
from viewpcgc.codec.engines.quantised_linear import QuantisedLinear
from viewpcgc.codec.engines.selection import select_engine
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.runtime import buffers
from viewpcgc.codec.runtime.buffers import allocate_pooled
from viewpcgc.codec.runtime.threads import map_parallel
from viewpcgc.codec.sparse.kernel_map import KernelMap
from viewpcgc.codec.sparse.morton import to_keys
from viewpcgc.codec.sparse.octree import build_level, compute_occupancy

widths = st.integers(1, 9).map(lambda eighths: 8 * eighths)


def random_keys(seed, count):
    return np.unique(to_keys(np.random.default_rng(seed).integers(12, size=(count, 3))))


def random_level(seed, count, device="cpu"):
    return build_level(compute_occupancy(random_keys(seed, count)), device)


def plain_convolution(features, table, weight):
    return torch.nn.functional.pad(features, (0, 0, 0, 1))[table].flatten(1) @ weight.flatten(0, 1)


def plain_product(product, features, table, times, plus):
    rows = np.pad(features, ((0, 1), (0, 0)))[table].reshape(len(table), -1)
    sums = rows.astype(float) @ product.weight.reshape(rows.shape[1], -1) + product.bias
    value = np.rint(sums.astype(np.float32) * product.scale).clip(product.low, product.high)
    value = value if times is None else np.rint(value * times / 64)
    return (value if plus is None else value + plus).clip(-127, 127)


def random_case(seed, count, inputs, outputs, convolves, gated, residual):
    """An engine's arguments, and the result."""
    rng, level = np.random.default_rng(seed), random_level(seed, count)
    most = rng.choice([30, 45, 63])  # Without VNNI, the weights' size decides how many are summed in 16 bits.
    weight = rng.integers(-most, most + 1, (27 if convolves else 1, inputs, outputs), np.int8)
    bias, scale = rng.integers(-9999, 9999, outputs, np.int32), rng.random(outputs, np.float32) / 200
    product = QuantisedLinear(weight, bias, scale, *((0, 64) if gated else (-254, 254)))
    features, times, plus = (
        rng.integers(-127, 128, (len(level), each), np.int8) for each in (inputs, outputs, outputs)
    )
    extras = times if gated else None, plus if residual else None
    expected = plain_product(product, features, level.table if convolves else np.arange(len(level))[:, None], *extras)
    sources = [features] if convolves else np.split(features, range(24, inputs, 24), 1)
    return (product, sources, KernelMap(level.table, level.table) if convolves else None, *extras), expected


cases = given(st.integers(0, 99), st.integers(1, 900), widths, widths, st.booleans(), st.booleans(), st.booleans())


@cases
@settings(max_examples=40)
def test_the_cpu_gives_the_exact_result(seed, count, inputs, outputs, convolves, gated, residual):
    arguments, expected = random_case(seed, count, inputs, outputs, convolves, gated, residual)
    assert np.array_equal(run_on_cpu(*arguments), expected)


COMPILE = """
import numba
from viewpcgc.codec.engines.cpu_kernel import run_job
run_job.compile((numba.int64[::1], numba.int64))
print(run_job.inspect_asm(run_job.signatures[0]))
"""


@pytest.mark.skipif(not vectors.HAS_INT8_PRODUCT, reason="needs x86")
@pytest.mark.parametrize(
    ("lanes", "kind", "features", "instruction"),
    [
        (8, "vnni", "+avxvnni", "vpdpbusd\t%ymm"),
        (16, "plain", "+avx512f,+avx512bw,+avx512vl,+avx512dq", "vpmaddubsw\t%zmm"),
        (16, "vnni", "+avx512f,+avx512bw,+avx512vl,+avx512dq,+avx512vnni", "vpdpbusd\t%zmm"),
    ],
    ids=["AVX2 VNNI", "AVX-512", "AVX-512 VNNI"],
)
def test_a_stronger_cpus_kernel_compiles_and_is_exact_in_imitation(tmp_path, lanes, kind, features, instruction):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": f"+avx2,+fma,{features}"}
    assert instruction in subprocess.check_output([sys.executable, "-c", COMPILE], env=environment | target, text=True)
    shapes = itertools.product([1, 700], [8, 40, 64], [8, 48, 72], *3 * [(False, True)])
    jobs = [random_case(seed, *shape) for seed, shape in enumerate(shapes)]
    command = [sys.executable, Path(__file__).with_name("imitate_cpu.py"), str(lanes), kind]
    assert int(subprocess.check_output(command, env=environment, input=pickle.dumps(jobs))) == len(jobs)


@cases
@settings(max_examples=25)
def test_torch_gives_the_exact_result(seed, count, inputs, outputs, convolves, gated, residual):
    (product, sources, over, *extras), expected = random_case(seed, count, inputs, outputs, convolves, gated, residual)
    over = over and KernelMap(*[torch.tensor(over.table)] * 2)
    extras = [None if extra is None else torch.tensor(extra) for extra in extras]
    assert np.array_equal(run_in_torch(product, [*map(torch.tensor, sources)], over, *extras), expected)


def test_several_threads_may_run_layers_at_once():
    jobs = [random_case(seed, 900, 32, 32, True, False, True) for seed in range(4)]
    assert all(map_parallel(lambda job: np.array_equal(run_on_cpu(*job[0]), job[1]), 100 * jobs))


@pytest.mark.parametrize(("weight", "value"), [(63, 127), (-63, 127), (63, -127), (31, -128), (-32, -128), (33, 127)])
def test_the_largest_sums_are_exact(weight, value):
    """Enough rows to be shared among threads. The bias cancels all of the sum but 5."""
    bias = np.full(8, 5 - 512 * weight * value, np.int32)
    product = QuantisedLinear(np.full((1, 512, 8), weight, np.int8), bias, np.ones(8, np.float32), -127, 127)
    assert (run_on_cpu(product, [np.full((5001, 512), value, np.int8)], None, None, None) == 5).all()


def test_a_buffer_is_used_again_only_after_its_last_view_is_gone(monkeypatch):
    monkeypatch.setattr(buffers, "_free_blocks", {})
    first = allocate_pooled(1 << 17, 8, np.int8)
    address, view = first.ctypes.data, first[5:].T[2]
    del first
    second = allocate_pooled(1 << 17, 8, np.int8)
    assert second.ctypes.data != address
    del view
    assert allocate_pooled(1 << 15, 7, np.int32).ctypes.data == address


def test_spare_buffers_stay_within_their_limit(monkeypatch):
    monkeypatch.setattr(buffers, "_free_blocks", {})
    monkeypatch.setattr(buffers, "MAX_POOL_BYTES", 5 << 20)
    held = [allocate_pooled(1 << 17, 8, np.int8) for _ in range(9)]
    held.clear()
    assert sum(map(len, buffers._free_blocks.values())) == 5 << 20


@pytest.mark.parametrize(
    ("inputs", "weight", "exact"), [(72, 63, True), (80, 63, False), (8, -64, False), (8, -128, False)]
)
def test_only_small_weights_and_sums_are_exact(inputs, weight, exact):
    product = QuantisedLinear(
        np.full((27, inputs, 8), weight, np.int8), np.zeros(8, np.int32), np.ones(8, np.float32), 0, 1
    )
    assert product.is_exact() == exact


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_the_trainable_convolution_has_the_true_gradients(device):
    torch.manual_seed(0)
    level = random_level(1, 700, torch.device(device))
    shapes = [(len(level), 8), (27, 8, 64), (64,)]
    features, weight, bias = inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    direction = torch.randn(len(level), 64, device=device)
    results = trainable.convolve(features, level.kernel_map, weight, bias)
    expected = plain_convolution(features, level.table, weight) + bias
    pairs = zip(*((out, *torch.autograd.grad(out, inputs, direction)) for out in (results, expected)), strict=True)
    for ours, plain in pairs:
        assert (ours - plain).norm() < 0.01 * plain.norm()


@pytest.mark.parametrize("name", ["tpu", "cuda:99", "cuda:x"])
def test_a_missing_device_is_named(name):
    with pytest.raises(SettingsError, match=name):
        DeviceContext(name)


def test_an_unknown_engine_is_named():
    with pytest.raises(SettingsError, match="warp"):
        select_engine("warp")


def test_the_product_share_counts_only_products():
    assert measure_matmul_fraction(lambda: sum(range(1000))) == 0
    assert 0 < measure_matmul_fraction(lambda: time_convolution(random_keys(0, 500), "builtin")) < 1
