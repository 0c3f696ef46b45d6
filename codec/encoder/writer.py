"""From coded geometry to a file: properties and colour are coded on its points, and the container is packed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from viewpcgc.codec.container.contents import MODEL_HASH_BYTES, Contents, Tile
from viewpcgc.codec.container.info import FileInfo, describe_contents
from viewpcgc.codec.container.layout import pack_contents
from viewpcgc.codec.decoder.assembly import TilePoints, assemble_cloud, find_main_tile
from viewpcgc.codec.encoder.geometry.candidates import Candidate, CandidateTile
from viewpcgc.codec.encoder.notes import describe_geometry, describe_plan
from viewpcgc.codec.encoder.plan import EncodePlan, Mode
from viewpcgc.codec.encoder.property_streams import encode_property_streams
from viewpcgc.codec.encoder.tile_boxes import add_tile_boxes
from viewpcgc.codec.rate import RatePoint
from viewpcgc.codec.results import Compressed
from viewpcgc.codec.runtime.progress import PassProgress, Progress
from viewpcgc.codec.runtime.tile_scheduling import map_tiles
from viewpcgc.codec.settings import Settings

if TYPE_CHECKING:
    from viewpcgc.codec.colour.prediction import ColourPrediction
    from viewpcgc.codec.encoder.colour.coder import ColourEncoder


def start_contents(plan: EncodePlan, rate: RatePoint | None, **fields: Any) -> Contents:
    """Return a file's contents with the fields that the plan and the rate decide, and the given ones."""
    return Contents(
        model=plan.model.hash[:MODEL_HASH_BYTES],
        points=len(plan.source.points),
        alpha=None if plan.mode == Mode.LOSSLESS else plan.get_alpha(rate),
        rate=rate,
        normal_error=plan.get_normal_error(rate),
        metadata={key: value for key, value in plan.source.metadata.items() if value != []},
        left_out=plan.source.left_out,
        **fields,
    )


class FileWriter:
    """All of one cloud's file but its colour, which it can then code at any quality.

    contents: the file without colour. parts: its tiles as they decode.
    colour_encoder: holds `colours`, the source's transferred to each part. None without colour.
    colour_quality: what `write` uses by default: the plan's, the one allocated, or a target's. None is exact.
    notes, target_met: from the search that chose this geometry.
    """

    def __init__(self, plan: EncodePlan, candidate: Candidate, passes: PassProgress) -> None:
        self.plan, self.candidate, self._passes = plan, candidate, passes
        self.parts = [tile.part for tile in candidate.tiles]
        self.notes: list[str] = []
        self.target_met: bool | None = None
        self._files: dict[float | None, tuple[Contents, list[TilePoints]]] = {}

    @cached_property
    def contents(self) -> Contents:
        candidate, tiles = self.candidate, [tile.tile for tile in self.candidate.tiles]
        if self.plan.source.properties or self.plan.settings.keep_order:
            sizes = [len(part.keys) for part in self.parts]
            tiles = map_tiles(self._add_properties, candidate.tiles, sizes, self._passes.start_pass())
        contents = start_contents(
            self.plan,
            candidate.rate,
            tiles=tuple(tiles),
            transform=candidate.transform,
            offsets=candidate.offsets,
            error_bound=candidate.bound,
        )
        return add_tile_boxes(contents, self.parts)

    @cached_property
    def colour_encoder(self) -> ColourEncoder | None:
        if self.plan.colour is None:
            return None
        from viewpcgc.codec.encoder.colour.coder import ColourEncoder, transfer_candidate_colours

        colours = transfer_candidate_colours(self.plan.source, self.candidate)
        return ColourEncoder(self.plan.colour.weights, self.parts, colours)

    @cached_property
    def colour_quality(self) -> float | None:
        if self.colour_encoder is None:
            return None
        return self.colour_encoder.select_quality(self.plan, self.candidate.size, self.candidate.rate)

    def encode_colour(
        self, quality: float | None, progress: Progress | None = None,
        predictions: Sequence[ColourPrediction] | None = None,
    ) -> tuple[Contents, list[TilePoints]]:  # fmt: skip
        """Return `contents` and `parts` with colour at `quality`. predictions: each part's, for an inter frame."""
        if self.colour_encoder is None or self.plan.colour is None:
            return self.contents, self.parts
        if predictions is None and quality in self._files:
            return self._files[quality]
        contents = replace(self.contents, colour_quality=quality)
        coded = self.colour_encoder.encode(
            self.plan.colour, contents, progress or self._passes.start_pass(), predictions
        )
        if predictions is None:
            self._files[quality] = coded
        return coded

    def write(self, progress: Progress | None = None) -> Compressed:
        """Return the file, with colour at `colour_quality`."""
        contents, parts = self.encode_colour(self.colour_quality, progress)
        self._files.clear()
        data, main_tile = pack_contents(contents), find_main_tile(contents)
        info = describe_contents(contents, len(data))
        return Compressed(
            data=data,
            info=info,
            device=self.plan.model.device,
            decoded_points=self.candidate.output_count,
            length_unit=self.plan.source.length_unit,
            build_decoded=partial(assemble_cloud, contents, parts),
            rewrite=self._rewrite,
            captured_view=self.candidate.tiles[main_tile].captured_view,
            decoded_view=parts[main_tile].view,
            notes=self.list_notes(info),
            target_met=self.target_met,
        )

    def list_notes(self, info: FileInfo) -> list[str]:
        return [*describe_plan(self.plan, info), *self.notes, *describe_geometry(self.plan, info)]

    def _rewrite(self, settings: Settings, progress: Progress) -> Compressed | None:
        """Return the file for other colour settings, or None if they would change the geometry."""
        if (plan := self.plan.derive_colour_plan(settings)) is None:
            return None
        writer = FileWriter(plan, self.candidate, PassProgress(progress, len(plan.source.points)))
        writer.notes, writer.target_met = self.notes, self.target_met
        if plan.source.properties.keys() == self.plan.source.properties.keys():
            writer.contents = self.contents
        if plan.source.exact_colour == self.plan.source.exact_colour:
            writer.colour_encoder = self.colour_encoder
        if plan.colour == self.plan.colour:
            writer.colour_quality = self.colour_quality
        return writer.write(progress)

    def _add_properties(self, tile: CandidateTile, _: Progress) -> Tile:
        properties, part = self.plan.source.properties, tile.part
        # An opaque alpha channel needs no search for each point's nearest source point.
        constant = all(values.tobytes() == values[:1].tobytes() * len(values) for values in properties.values())
        needs_rows = self.plan.settings.keep_order or not constant
        rows = self.candidate.find_source_rows(tile) if needs_rows else np.zeros(len(part.keys), np.intp)
        columns = {name: values[rows] for name, values in properties.items()}
        normal_error = self.plan.get_normal_error(self.candidate.rate)
        keys = part.compute_fine_keys()
        streams = encode_property_streams(columns, keys, normal_error, part.scan_order) if columns else {}
        if self.plan.settings.keep_order:
            from viewpcgc.codec.properties.point_order import OrderContext, encode_point_order

            context = OrderContext(part.compute_points(self.candidate.transform), keys, columns, part.scan_order)
            streams["order"] = encode_point_order(rows, context)
        return replace(tile.tile, **streams)
