"""Estimates of a file's bytes beside its geometry, made before any geometry is coded."""

from functools import cache

from viewpcgc.codec.container.contents import Tile, TileKind
from viewpcgc.codec.container.layout import pack_contents
from viewpcgc.codec.decoder.assembly import TilePoints
from viewpcgc.codec.encoder.plan import EncodePlan
from viewpcgc.codec.encoder.preprocess.property_budget import sample_properties
from viewpcgc.codec.encoder.preprocess.voxelisation import VoxelCloud
from viewpcgc.codec.encoder.property_streams import encode_property_streams
from viewpcgc.codec.encoder.writer import start_contents
from viewpcgc.codec.rate import RatePoint

_STREAM_LENGTH_BYTES = 4


class AttributeSizes:
    """colour: estimates the colour of the base's voxels. None without colour."""

    def __init__(self, plan: EncodePlan, base: VoxelCloud) -> None:
        self._plan, self._base, self.colour = plan, base, None
        tiles = (Tile(TileKind.VOXELS, len(base.keys)),)
        header = start_contents(plan, RatePoint(8, 128), tiles=tiles, transform=base.transform, error_bound=12.3)
        self._header_size = len(pack_contents(header)) + _STREAM_LENGTH_BYTES
        self._get_property_size = cache(self._estimate_property_size)
        if plan.colour and plan.source.colours is not None:
            from viewpcgc.codec.encoder.colour.coder import ColourEncoder, average_colours

            rows, starts = base.find_rows(base.keys)
            colours = average_colours(plan.source.colours.take(rows, axis=0), starts)
            self.colour = ColourEncoder(plan.colour.weights, [TilePoints(base.keys)], [colours])

    def estimate_overhead(self, count_ratio: float, rate: RatePoint | None) -> float:
        """Return the bytes of the header, the normals and the properties, for `count_ratio` times the base's points."""
        return self._header_size + count_ratio * self._get_property_size(self._plan.get_normal_error(rate))

    def _estimate_property_size(self, normal_error: float | None) -> float:
        if not self._plan.source.properties:
            return 0.0
        columns, keys = sample_properties(self._plan.source, self._base)
        streams = encode_property_streams(columns, keys, normal_error)
        return sum(map(len, streams.values())) * len(self._base.keys) / len(keys)
