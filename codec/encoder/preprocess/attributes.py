"""Which of a cloud's colours and properties a file keeps, and the names of those that it leaves out."""

from collections.abc import Collection
from dataclasses import replace

from viewpcgc.codec.cloud import COLOUR_NAMES, NORMAL_NAMES
from viewpcgc.codec.container.contents import COLOUR_LEFT_OUT
from viewpcgc.codec.encoder.preprocess.source import Source
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.settings import COLOUR, DEFAULT_NORMAL_ERROR, Settings

_NORMALS = "normals"


def select_attributes(source: Source, settings: Settings, lossless: bool, omitted: Collection[str] = ()) -> Source:
    """Return the source with the attributes that the file keeps, and the others, `omitted` too, in its `left_out`."""
    # Float colours are among the properties too, so that they can be kept exactly.
    has_float_colours = source.colours is not None and set(COLOUR_NAMES) <= set(source.properties)
    colour_names = COLOUR_NAMES if has_float_colours else ()
    names = [name for name in source.properties if name not in colour_names]
    keep = () if settings.geometry_only else settings.keep
    kept = set(names) - set(omitted) if keep is None else _match_names(keep, names)
    colour = source.colours is not None and (keep is None or COLOUR in keep)
    by_accuracy = bool(settings.max_error) and not settings.sets_rate and source.is_survey
    is_protected = bool(source.exact_colour_cause) and not (settings.size or settings.bpp or lossless)
    exact_colour = (
        colour and (by_accuracy or is_protected) and settings.colour_quality is None and not settings.favour_view
    )

    no_colour = (COLOUR_LEFT_OUT,) if source.colours is not None and not colour else ()
    left_out = (*no_colour, *source.left_out, *_describe_names([name for name in names if name not in kept]))
    kept.update(colour_names if exact_colour or (colour and lossless and settings.colour_quality is None) else ())
    metadata = source.metadata
    if "las" in metadata and "wavepacket_offset" in set(names) - kept:
        from viewpcgc.codec.files.las.header import remove_waveforms

        # Nothing would point at them, and they can outweigh the points.
        metadata = metadata | {"las": remove_waveforms(metadata["las"])}
        left_out += ("the waveforms",) * (metadata != source.metadata)
    return replace(
        source,
        metadata=metadata,
        colours=source.colours if colour else None,
        properties={name: values for name, values in source.properties.items() if name in kept},
        left_out=left_out,
        exact_colour=exact_colour,
        normal_error=_select_normal_error(source, settings, lossless) if kept >= {*NORMAL_NAMES} else None,
    )


def _select_normal_error(source: Source, settings: Settings, lossless: bool) -> float | None:
    """Return None where normals stay exact, as they do unless all three are columns of one float type."""
    types = {(source.properties[name].dtype.str[1:], source.properties[name].ndim) for name in NORMAL_NAMES}
    if types not in ({("f4", 1)}, {("f8", 1)}):
        return None
    if settings.normal_error is not None:
        return float(settings.normal_error)
    return None if lossless or settings.max_error or settings.keep is not None else DEFAULT_NORMAL_ERROR


def _match_names(keep: Collection[str], names: list[str]) -> set[str]:
    """Programs differ in case, so that counts only where it tells two properties apart."""
    kept = set()
    for requested in keep:
        found = (
            [requested] if requested in names else [name for name in names if name.casefold() == requested.casefold()]
        )
        if requested == _NORMALS:
            found += [name for name in names if name in NORMAL_NAMES]
        if not found and requested != COLOUR:
            raise SettingsError(f"the cloud has no property {requested!r} to keep; it has {', '.join(names) or 'none'}")
        kept.update(found)
    return kept


def _describe_names(names: list[str]) -> list[str]:
    if all(name in names for name in NORMAL_NAMES):
        others = [name for name in names if name not in NORMAL_NAMES]
        return [f"{_NORMALS} ({', '.join(NORMAL_NAMES)})", *_describe_names(others)]
    return [f"properties: {', '.join(names)}"] if names else []
