"""The frame-level decoder: a still cloud, or one frame of a sequence with its decoded references."""

from collections.abc import Mapping
from pathlib import Path

from viewpcgc.codec.container.contents import Contents
from viewpcgc.codec.decoder.assembly import DecodedFrame, decode_colours
from viewpcgc.codec.decoder.tiles import decode_geometry
from viewpcgc.codec.geometry.tile import References
from viewpcgc.codec.models.registry import load_model
from viewpcgc.codec.runtime.progress import Progress, scale_progress


def decode_frame(
    contents: Contents,
    references: Mapping[int, DecodedFrame],
    progress: Progress,
    *,
    model: str | Path | None,
    device: str | None,
    engine: str,
) -> DecodedFrame:
    """Decode geometry and colour. references: the frames that predict this one, by their index less its own."""
    loaded = load_model(model, device, engine, hash=contents.model, points=sum(tile.voxels for tile in contents.tiles))
    fraction = 0.5 if contents.tiles[0].colour else 1
    reference_keys: References = ()
    if references:
        from viewpcgc.codec.decoder.inter import project_references

        reference_keys = project_references(references, contents.transform)
    parts = decode_geometry(contents, loaded, scale_progress(progress, 0, fraction), reference_keys)
    prediction = None
    if contents.tiles[0].motion:
        from viewpcgc.codec.decoder.inter import decode_motion

        prediction = decode_motion(contents, parts, references)
    coloured_parts = decode_colours(
        contents, parts, model, scale_progress(progress, fraction, 1), prediction.tiles if prediction else None
    )
    loaded.device_context.log_notes()
    return DecodedFrame(contents, coloured_parts, prediction.fields if prediction else ())
