"""The learned geometry codec, for one tile of voxels."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from viewpcgc.codec.camera import Camera
from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.entropy.stream import RangeReader, RangeWriter, SymbolStream
from viewpcgc.codec.geometry.features import EncoderInput, LossyCoder, Optimise
from viewpcgc.codec.geometry.octree.levels import code_octree
from viewpcgc.codec.geometry.streams import DecodedTile, EncodedTile, TileStreams
from viewpcgc.codec.models.registry import Model
from viewpcgc.codec.networks.ground_truth import GroundTruth
from viewpcgc.codec.rate import RatePoint
from viewpcgc.codec.runtime.arrays import Device, to_numpy
from viewpcgc.codec.runtime.progress import Progress, ignore_progress, scale_progress
from viewpcgc.codec.sparse.level import VoxelLevel
from viewpcgc.codec.sparse.octree import build_level, compute_keys, compute_occupancy

__all__ = ["DecodedTile", "EncodedTile", "TileStreams", "decode_tile", "encode_tile"]

type References = Sequence[np.ndarray]
"""For a predicted frame, each reference frame's sorted keys on the tile's grid. They are context for its octree."""

_DEFAULT_CAMERA = Camera()
_OCTREE_SHARE = 0.2
_GUESS_QUALITY = 255
_COUNT_BYTES = {16: 4, 8: 3, 4: 2, 2: 1}  # By stride: the voxel counts that follow the latents in their stream.


def _height(rate: RatePoint | None) -> int:
    return 0 if rate is None else rate.stride.bit_length() - 1


def _start_lossy(
    model: Model, rate: RatePoint, exact: VoxelLevel, count: int, original: EncoderInput | None, features: SymbolStream,
    view: SymbolStream | None,
) -> LossyCoder:  # fmt: skip
    """Code all that precedes the latents. Stride 16 codes the cloud at half resolution with stride 8."""
    first_count = count
    if rate.stride == 16:
        first_count = features.code_uniform(original.truth.counts[-1] if original else None, count + 1)
        if not len(exact) <= first_count <= 512 * len(exact) or count > 8 * first_count:
            raise make_corrupt_error(
                f"a tile has {first_count} voxels at half resolution, which cannot lie between "
                f"{len(exact)} base voxels and {count} output voxels"
            )
    coder = LossyCoder(model, RatePoint(min(rate.stride, 8), rate.quality), exact, first_count, original)
    if view is not None and coder.network.view is not None:
        coder.code_view(view)
    return coder


def _code_lossy(
    model: Model, rate: RatePoint, exact: VoxelLevel, count: int, original: EncoderInput | None, features: SymbolStream,
    view: SymbolStream | None, offsets: str | None, progress: Progress,
) -> tuple[DecodedTile, np.ndarray | None]:  # fmt: skip
    """Stride 16 predicts its last level without latents."""
    halved = rate.stride == 16
    coder = last = _start_lossy(model, rate, exact, count, original, features, view)
    coder.code_features(features, scale_progress(progress, 0, 0.5 if halved else 1))
    voxels = coder.code_output(features, original.get_target_voxels(2 if halved else 1) if original else None)
    if halved:
        # Built anew, as the candidates above it include parents that kept no child.
        voxels = build_level(compute_occupancy(to_numpy(compute_keys(voxels)), min_depth=3), exact.device)
        last = LossyCoder(model, RatePoint(2, _GUESS_QUALITY), voxels, count, None)
        last.code_features(None, scale_progress(progress, 0.5, 1))
        voxels = last.code_output(features, original.get_target_voxels(1) if original else None)
    decoded = DecodedTile(
        to_numpy(compute_keys(voxels)), last.predict_offsets(voxels, offsets), coder.render_decoded_view()
    )
    return decoded, coder.captured_view


class BaseLayer(NamedTuple):
    """A lossy tile's exact levels: their stream, and the last of them. below: the occupancy from the latents' down."""

    coordinates: bytes
    exact: VoxelLevel
    truth: GroundTruth
    below: list[np.ndarray]


def encode_base(
    model: Model, device: Device, keys: np.ndarray, rate: RatePoint, progress: Progress, references: References
) -> BaseLayer:
    """It serves every quality of the rate's stride."""
    height, stream = _height(rate), RangeWriter()
    occupancy = compute_occupancy(keys, min_depth=max(3, height))
    exact = code_octree(model, device, stream, occupancy[:-height], height, len(keys), progress, references).to(device)
    below = occupancy[-max(height, 2) :]
    truth = GroundTruth(exact.parent if height == 1 else exact, below[:3], halved=rate.stride == 16)
    return BaseLayer(stream.finish(), exact, truth, below)


class BaseLayerCache:
    """Keeps the last tile's base layer, for a search that codes it at several qualities."""

    def __init__(self) -> None:
        self._layers: dict[tuple, BaseLayer] = {}

    def encode(
        self,
        model: Model,
        device: Device,
        keys: np.ndarray,
        rate: RatePoint,
        progress: Progress,
        references: References,
    ) -> BaseLayer:
        key = rate.stride, device, id(references), len(keys), hashlib.sha1(keys.tobytes()).digest()
        if key not in self._layers:
            self._layers = {key: encode_base(model, device, keys, rate, progress, references)}
        return self._layers[key]


def measure_tile_size(
    model: Model, keys: np.ndarray, rate: RatePoint, camera: Camera | None, base_layers: BaseLayerCache,
    progress: Progress, references: References = (),
) -> int:  # fmt: skip
    """Return the size of `encode_tile`'s streams, to a byte or two, without the synthesis."""

    def measure_on(device: Device, progress: Progress) -> int:
        coordinates, exact, truth, below = base_layers.encode(model, device, keys, rate, progress, references)
        original, features, view = EncoderInput(truth, below, camera, None, False), RangeWriter(), RangeWriter()
        _start_lossy(model, rate, exact, len(keys), original, features, view if camera else None).encode_latents(
            features
        )
        return len(coordinates) + len(features.finish()) + len(view.finish()) + _COUNT_BYTES[rate.stride]

    return model.device_context.run(measure_on, progress)


def encode_tile(
    model: Model,
    keys: np.ndarray,
    rate: RatePoint | None,
    *,
    camera: Camera | None = _DEFAULT_CAMERA,
    offsets: str | None = None,
    optimise: Optimise | None = None,
    keep_count: bool = False,
    base_layers: BaseLayerCache | None = None,
    references: References = (),
    progress: Progress = ignore_progress,
) -> EncodedTile:
    """keys: sorted, distinct, at least one. Without a rate the coding is exact, and without a camera there is no view.

    offsets: "surface" for an input that was off the grid, "grid" for one that was on it, or None.
    optimise: the search of high effort. keep_count: forbids an output of fewer voxels.
    A lossy output has 0.8 to 1.25 times the voxels, and occupies the same cells of side `rate.stride`.
    """

    def encode_on(device: Device, progress: Progress) -> EncodedTile:
        if rate is None:
            code_octree(
                model, device, stream := RangeWriter(), compute_occupancy(keys), 0, len(keys), progress, references
            )
            return EncodedTile(TileStreams(stream.finish()), DecodedTile(keys))
        first, rest = scale_progress(progress, 0, _OCTREE_SHARE), scale_progress(progress, _OCTREE_SHARE, 1)
        encode = base_layers.encode if base_layers else encode_base
        coordinates, exact, truth, below = encode(model, device, keys, rate, first, references)
        original, features, view = (
            EncoderInput(truth, below, camera, optimise, keep_count),
            RangeWriter(),
            RangeWriter(),
        )
        seen = view if camera else None
        decoded, captured = _code_lossy(model, rate, exact, len(keys), original, features, seen, offsets, rest)
        return EncodedTile(TileStreams(coordinates, features.finish(), view.finish()), decoded, captured)

    return model.device_context.run(encode_on, progress)


def decode_tile(
    model: Model,
    streams: TileStreams,
    rate: RatePoint | None,
    count: int,
    *,
    offsets: str | None = None,
    references: References = (),
    progress: Progress = ignore_progress,
) -> DecodedTile:
    """count: how many keys the encoder was given. It caps every allocation."""
    share, height = 1 if rate is None else _OCTREE_SHARE, _height(rate)

    def decode_on(device: Device, progress: Progress) -> DecodedTile:
        first, rest = scale_progress(progress, 0, share), scale_progress(progress, share, 1)
        exact = code_octree(model, device, RangeReader(streams.coordinates), None, height, count, first, references)
        if count > len(exact) * 8**height or (height == 1 and exact.parent.is_root):
            raise make_corrupt_error(f"an octree of {len(exact)} voxels of side {2**height} cannot hold {count} voxels")
        if rate is None:
            return DecodedTile(compute_keys(exact))
        features, view = RangeReader(streams.features), RangeReader(streams.view) if streams.view else None
        return _code_lossy(model, rate, exact.to(device), count, None, features, view, offsets, rest)[0]

    return model.device_context.run(decode_on, progress)
