"""A training batch is one large cloud: crops set side by side, far enough apart not to be neighbours."""

import math
import multiprocessing
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from viewpcgc.codec.sparse.level import VoxelLevel
from viewpcgc.codec.sparse.morton import deduplicate_sorted, to_keys, to_voxels
from viewpcgc.codec.sparse.octree import compute_occupancy
from viewpcgc.codec.training.data import CropSource

CROP, PITCH = 128, 144
_POOL_PER_KIND, _FRESH_FRACTION, _RING = 400, 0.12, 48

Mix = dict[tuple[str, int], float]
"""How often a scene takes each (kind of crop, levels dropped from its bottom)."""


@dataclass(frozen=True)
class Scene:
    """occupancy: every level's bytes. heights: for each crop, the levels that lie below its crop's voxels."""

    occupancy: list[np.ndarray]
    side: int
    heights: np.ndarray

    def get_crop_indices(self, level: VoxelLevel, stride: int) -> Tensor:
        cells = level.coordinates * stride // PITCH
        return (cells[:, 0] * self.side + cells[:, 1]).long()


class SceneGenerator:
    """Crops are slow to make, so each is used several times, flipped and with its axes permuted."""

    def __init__(self, directories: Sequence[Path], mix: Mix, crops: int, seed: int) -> None:
        self.source, self.mix, self.crops, self.seed = CropSource(directories), mix, crops, seed
        self.pools: dict[str, deque[np.ndarray]] = {kind: deque(maxlen=_POOL_PER_KIND) for kind, _ in mix}

    def _crop(self, rng: np.random.Generator, kind: str, dropped: int) -> np.ndarray:
        pool = self.pools[kind]
        if not pool or rng.random() < max(_FRESH_FRACTION, 0.6 - len(pool) / 100):
            pool.append(self.source.crop(rng, kind).astype(np.uint8))
        voxels = pool[rng.integers(len(pool))][:, rng.permutation(3)] ^ rng.choice([0, CROP - 1], 3).astype(np.uint8)
        if dropped:
            voxels = to_voxels(
                deduplicate_sorted(np.sort(to_keys((voxels + rng.integers(1 << dropped, size=3)) >> dropped)))
            )
        return voxels

    def make(self, index: int) -> Scene:
        rng = np.random.default_rng([self.seed, index])
        options, fractions = list(self.mix), np.array(list(self.mix.values()))
        side = math.isqrt(self.crops - 1) + 1
        keys, heights = [], np.zeros(side * side, np.int64)
        for crop_index, choice in enumerate(rng.choice(len(options), self.crops, p=fractions / fractions.sum())):
            kind, dropped = options[choice]
            keys.append(to_keys(self._crop(rng, kind, dropped) + PITCH * np.array([*divmod(crop_index, side), 0])))
            # A sparse scan looks alike on all its levels, so it stands for any of them.
            lowest = rng.choice({"coarse": [2, 3], "sparse": [0, 0, 1, 2, 3]}.get(kind, [0]))
            heights[crop_index] = lowest + dropped
        return Scene(compute_occupancy(np.sort(np.concatenate(keys)), min_depth=3), side, heights)


_generator: SceneGenerator


def _start_worker(generator: SceneGenerator) -> None:
    global _generator
    _generator = generator


def _make_in_worker(index: int) -> Scene:
    return _generator.make(index)


class SceneStream:
    """Prepared scenes. With workers, a step that finds no new scene ready takes a recent one again."""

    def __init__(self, generator: SceneGenerator, prepare: Callable[[Scene], Any], workers: int, first: int) -> None:
        self.generator, self.prepare, self.index = generator, prepare, first
        self.rng = np.random.default_rng([generator.seed, first])
        self.recent: deque[Any] = deque(maxlen=_RING)
        self.pending: deque[Future[Scene]] = deque()
        self.pool = None
        if workers:
            self.pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (generator,))
            for _ in range(2 * workers):
                self._submit_scene()

    def _submit_scene(self) -> None:
        assert self.pool is not None
        self.index += 1
        self.pending.append(self.pool.submit(_make_in_worker, self.index))

    def take(self) -> Any:
        if self.pool is None:
            self.index += 1
            return self.prepare(self.generator.make(self.index))
        # Preparing a scene is a good part of a step, so a new one is taken only every other time.
        if not self.recent or (self.pending[0].done() and self.rng.random() < 0.5):
            self.recent.append(self.prepare(self.pending.popleft().result()))
            self._submit_scene()
            return self.recent[-1]
        return self.recent[self.rng.integers(len(self.recent))]

    def close(self) -> None:
        if self.pool is not None:
            self.pool.shutdown(cancel_futures=True)
