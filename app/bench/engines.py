"""Measurements of the engines, for the benchmark."""

import cProfile
import time
import timeit
from collections.abc import Callable

import numpy as np

from viewpcgc.codec.engines.cpu import run_on_cpu
from viewpcgc.codec.engines.quantised_linear import MAX_ACTIVATION, MAX_WEIGHT, QuantisedLinear
from viewpcgc.codec.engines.selection import select_engine
from viewpcgc.codec.sparse.octree import build_level, compute_occupancy

_CHANNELS = 32


def measure_matmul_fraction(work: Callable[[], object]) -> float:
    """The share of the work's time spent in the CPU's products, with the gather and rescaling fused into them."""
    profile, start = cProfile.Profile(), time.perf_counter()
    profile.runcall(work)
    total = time.perf_counter() - start
    return sum(entry.totaltime for entry in profile.getstats() if entry.code is run_on_cpu.__code__) / total


def time_convolution(keys: np.ndarray, engine: str) -> float:
    """Seconds for one 32-channel 3×3×3 convolution over these voxels, with the neighbours already found."""
    run, level = select_engine(engine), build_level(compute_occupancy(keys))
    rng = np.random.default_rng(0)
    weight = rng.integers(-MAX_WEIGHT, MAX_WEIGHT + 1, (27, _CHANNELS, _CHANNELS), np.int8)
    product = QuantisedLinear(
        weight, np.zeros(_CHANNELS, np.int32), np.full(_CHANNELS, 1e-3, np.float32), -MAX_ACTIVATION, MAX_ACTIVATION
    )
    features = rng.integers(-MAX_ACTIVATION, MAX_ACTIVATION + 1, (len(level), _CHANNELS), np.int8)
    return min(timeit.repeat(lambda: run(product, [features], level.kernel_map, None, None), number=1, repeat=4))
