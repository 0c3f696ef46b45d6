"""OE and OD: exact coding of an octree, level by level. Encoder and decoder run the same steps."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.engines.intrinsics import prefetch_row
from viewpcgc.codec.entropy.stream import Stream
from viewpcgc.codec.geometry.octree.occupancy import OccupancyCoder
from viewpcgc.codec.models.registry import Model
from viewpcgc.codec.networks.layer import UNIT
from viewpcgc.codec.networks.module import Module
from viewpcgc.codec.networks.octree import MAX_CHILD_COUNT_INDEX, assign_wavefronts, quantise_mean_child_count
from viewpcgc.codec.runtime.arrays import HOST, Array, Device, from_numpy, get_namespace, take_rows, to_numpy
from viewpcgc.codec.runtime.buffers import allocate_pooled
from viewpcgc.codec.runtime.jit import kernel
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.codec.runtime.threads import run_concurrently
from viewpcgc.codec.sparse.kernel_map import KernelMap
from viewpcgc.codec.sparse.level import VoxelLevel
from viewpcgc.codec.sparse.morton import MAX_BITS
from viewpcgc.codec.sparse.octree import unpack_occupancy

_SURFACE_FILL = quantise_mean_child_count(4, 1)
_FILL_PAYS_FROM = 128
# On dense surfaces, adapting to the file gains too little for its time.
_ADAPTIVE_FROM, _DENSE_FILL = 1000, quantise_mean_child_count(10, 3)
_ONE_PASS_UP_TO = 1 << 15
# A smaller level's wavefronts take a CPU less time than a GPU needs to launch their operations.
_GPU_FROM = 1 << 14
_SIGNED = (2 * UNIT * unpack_occupancy(np.arange(256, dtype=np.uint8)) - UNIT).astype(np.int8)


def _wavefront_count(parents: int) -> int:
    return 8 if parents < 500 else 16 if parents < 3000 else 32


def _empty_rows(count: int, width: int, device: Device) -> Array:
    xp = get_namespace(device)
    return (
        allocate_pooled(count, width, np.int8)
        if device == HOST
        else xp.empty((count, width), dtype=xp.int8, device=device)
    )


@kernel
def _find_earlier(table: np.ndarray, place_of: np.ndarray, rows: np.ndarray, earlier: np.ndarray) -> None:
    for index in range(len(rows)):
        row = np.uint64(rows[index])
        prefetch_row(table, rows[min(index + 8, len(rows) - 1)])
        for tap in range(27):
            place = place_of[np.uint64(table[row, tap])]
            earlier[index, tap] = place if place < place_of[row] else len(table)


class _Memory:
    """Each causal layer's input so far, in coding order."""

    def __init__(self, rows: int) -> None:
        self.rows, self.span = rows, slice(0, 0)
        self.inputs: dict[Module, Array] = {}

    def __call__(self, layer: Module, new_rows: Array) -> Array:
        if len(new_rows) == self.rows:
            return new_rows
        if layer not in self.inputs:
            self.inputs[layer] = _empty_rows(self.rows, new_rows.shape[1], new_rows.device)
        self.inputs[layer][self.span] = new_rows
        return self.inputs[layer]


def _code_level(
    model: Model,
    coder: OccupancyCoder,
    level: VoxelLevel,
    context: Array,
    truth: np.ndarray | None,
    progress: Progress,
) -> np.ndarray:
    """level: on the host. context: its voxels' features, on the device that is to predict their children."""
    network, count, device = model.octree, len(level), context.device
    wave = assign_wavefronts(level.coordinates, _wavefront_count(count)).astype(np.uint8)
    order = np.argsort(wave, kind="stable")
    spans = [slice(start, end) for start, end in pairwise([0, *np.bincount(wave).cumsum().tolist()]) if end > start]
    # Each voxel's place in coding order. The last entry stands for a missing neighbour.
    place_of = np.full(count + 1, count, np.int32)
    place_of[order] = np.arange(count, dtype=np.int32)

    def gather(span: slice) -> tuple[Array, Array]:
        """These voxels' context, and the places of their neighbours that are coded before them."""
        earlier = allocate_pooled(span.stop - span.start, 27, np.int32)
        _find_earlier(level.table, place_of, order[span], earlier)
        return take_rows(context, from_numpy(order[span], device)), from_numpy(earlier, device)

    # All at once is faster, until the buffers leave the cache.
    gathered = gather(slice(0, count)) if count <= _ONE_PASS_UP_TO or device != HOST else None
    memory, occupancy = _Memory(count), np.empty(count, np.uint8)
    children = _empty_rows(count, 8, device) if truth is None else from_numpy(_SIGNED.take(truth[order], 0), device)

    def predict(span: slice, own: Array, table: Array) -> np.ndarray:
        memory.span = span
        return to_numpy(network.predict(own, children, KernelMap(table, table), memory))

    # The encoder need not wait for wavefronts.
    everything = None if truth is None or gathered is None else predict(slice(0, count), *gathered)

    def prepare(span: slice) -> Any:
        """What can be done while the wavefront before is coded: the decoder's operands, or the encoder's prediction."""
        if everything is not None:
            return everything[span]
        operands = gather(span) if gathered is None else [part[span] for part in gathered]
        return operands if truth is None else predict(span, *operands)

    def code(span: slice, hidden: np.ndarray) -> None:
        rows = order[span]
        occupancy[rows] = coded = coder.code(hidden, rows, None if truth is None else truth[rows].astype(np.int32))
        if truth is None:
            children[span] = from_numpy(_SIGNED.take(coded, 0), device)

    prepared = prepare(spans[0])
    for span, following in zip_longest(spans, spans[1:]):
        coding = partial(code, span, predict(span, *prepared) if truth is None else prepared)
        if following and gathered is None:
            prepared, _ = run_concurrently(partial(prepare, following), coding)
        else:
            coding()
            prepared = following and prepare(following)
        progress(span.stop / count)
    return occupancy


def code_octree(
    model: Model,
    device: Device,
    stream: Stream,
    truth: list[np.ndarray] | None,
    height: int,
    most_voxels: int,
    progress: Progress,
    references: Sequence[np.ndarray] = (),
) -> VoxelLevel:
    """Codes the levels down to `height` above single voxels, and returns the last, on the host.

    truth: those levels' occupancy, or None when decoding. most_voxels: the cloud's size, which no level may pass.
    references: for a predicted frame, each reference frame's sorted keys on this octree's grid.
    """
    depth = stream.code_uniform(None if truth is None else len(truth), MAX_BITS + 1)
    if depth + height > MAX_BITS:
        raise make_corrupt_error(f"an octree has {depth + height} levels, and the limit is {MAX_BITS}")
    level, done = VoxelLevel.create_root(), 0.0
    temporal = None
    if references:
        from viewpcgc.codec.geometry.octree.temporal import TemporalContext

        temporal = TemporalContext(references, model.weights.sigmoid)
    coder = OccupancyCoder(stream, model.weights.head, model.weights.sigmoid, temporal)
    for index in range(depth):
        occupancy, fill, parents = None if truth is None else truth[index], _SURFACE_FILL, len(level)
        if parents >= _FILL_PAYS_FROM:
            actual = (
                None
                if occupancy is None
                else quantise_mean_child_count(int(np.bitwise_count(occupancy).sum()), parents)
            )
            fill = stream.code_uniform(actual, MAX_CHILD_COUNT_INDEX + 1)
        levels_left = depth - index
        place = device if parents >= _GPU_FROM else HOST
        settings = from_numpy(np.array([[levels_left - 1 + height], [fill]]), place)
        coder.start_level(level.coordinates, parents >= _ADAPTIVE_FROM and fill < _DENSE_FILL)
        if temporal:
            temporal.start_level(level, levels_left - 1 + height)
        # The levels to come are guessed to grow as this one does.
        share = (1 - done) / sum((1 + fill / 9) ** below for below in range(levels_left))
        occupancy = _code_level(
            model, coder, level, model.octree.describe(level.to(place), *settings),
            occupancy, scale_progress(progress, done, min(done + share, 1)),
        )  # fmt: skip
        done += share
        if not occupancy.all():
            raise make_corrupt_error(f"node {occupancy.argmin()} of octree level {index} has no child")
        if (child_count := np.bitwise_count(occupancy).sum()) > most_voxels:
            raise make_corrupt_error(f"octree level {index} has {child_count} children, expected at most {most_voxels}")
        level = level.split(unpack_occupancy(occupancy))
    return level
