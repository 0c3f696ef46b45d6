"""From a plan to coded geometry, with smaller tiles for a GPU that was asked for and is out of memory."""

from dataclasses import replace

from viewpcgc.codec.encoder.geometry.coder import GeometryEncoder
from viewpcgc.codec.encoder.plan import EncodePlan, Mode
from viewpcgc.codec.encoder.rate_control.search import RateSearch
from viewpcgc.codec.encoder.writer import FileWriter
from viewpcgc.codec.engines.devices import DeviceError
from viewpcgc.codec.runtime.progress import PassProgress, Progress

_MIN_GPU_TILE_VOXELS = 30_000


def encode_geometry(plan: EncodePlan, progress: Progress) -> FileWriter:
    """Code the geometry and the properties, in any mode. The result's `write` adds colour and packs the file."""
    passes, notes = PassProgress(progress, len(plan.source.points)), list[str]()
    while True:
        try:
            writer = _encode_once(plan, passes)
            writer.notes[:0] = notes + plan.model.device_context.notes
            return writer
        except DeviceError as error:
            plan = replace(plan, tile_voxels=min(plan.tile_voxels, len(plan.source.points)) // 2)
            if not error.out_of_memory or plan.tile_voxels < _MIN_GPU_TILE_VOXELS:
                raise
        notes = [f"The GPU ran out of memory, so tiles hold at most {plan.tile_voxels:,} voxels."]


def _encode_once(plan: EncodePlan, passes: PassProgress) -> FileWriter:
    if plan.mode == Mode.LOSSLESS or plan.voxels is None:
        return FileWriter(plan, GeometryEncoder(plan, passes).encode(plan.voxels), passes)
    search = RateSearch(plan, plan.voxels, passes)
    if plan.mode in (Mode.ALPHA, Mode.MAX_ERROR):
        return FileWriter(plan, search.select_candidate(), passes)
    return search.solve_target()
