"""viewpcgc info"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from viewpcgc.app.commands.console import print_fields, print_json
from viewpcgc.app.commands.options import add_columns_option, add_json_option, add_runtime_options
from viewpcgc.app.failures import annotate_errors
from viewpcgc.codec.container.info import FileInfo, inspect
from viewpcgc.codec.container.layout import unpack_contents
from viewpcgc.codec.container.source import MAGIC, is_sequence
from viewpcgc.codec.units import Unit, format_length

HELP = "describe a point cloud, or check a .vpc file and say what it holds"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="FILE")
    add_columns_option(parser)
    add_json_option(parser)
    add_runtime_options(parser)


def run(args: Namespace) -> int:
    if args.input.is_file() and is_sequence(args.input):
        from viewpcgc.app.commands import sequence_info

        return sequence_info.run(args)
    if not _is_coded(args.input):
        return _describe_cloud(args)
    with annotate_errors(args.input):
        info = inspect(data := args.input.read_bytes())
        unit = read_length_unit(data)
    if args.json:
        print_json({"input": args.input, **info.as_dict(), "length_unit": unit and unit.name})
    else:
        print_fields(
            {"file": args.input, "format": info.version, "model": info.model, **format_info_fields(info, unit)}
        )
    return 0


def _is_coded(path: Path) -> bool:
    """A .vpc file may have any name."""
    from viewpcgc.codec.files import READ_SUFFIXES

    if path.suffix.lower() not in READ_SUFFIXES:
        return True
    with path.open("rb") as stream:
        return stream.read(len(MAGIC)) == MAGIC


def _describe_cloud(args: Namespace) -> int:
    from viewpcgc.codec.files import read_cloud
    from viewpcgc.codec.files.summary import summarise_cloud

    with annotate_errors(args.input):
        summary = summarise_cloud(read_cloud(args.input, args.columns))
    if args.json:
        print_json({"input": args.input, **summary.as_dict()})
    else:
        print_fields({"file": args.input, **summary.as_text()})
    return 0


def read_length_unit(data: bytes) -> Unit | None:
    """Return the unit of a .vpc file's voxel size and error bound, where its metadata gives one."""
    if not (metadata := unpack_contents(data).metadata):
        return None
    from viewpcgc.codec.files.crs_units import get_length_unit

    return get_length_unit(metadata)


def format_info_fields(
    info: FileInfo, unit: Unit | None, typed_unit: Unit | None = None, decoded_points: int | None = None
) -> dict[str, object]:
    step = (info.voxel_size or 0) * info.coarsening
    sections = {f"  {name}": f"{size:,} bytes" for name, size in info.section_bytes.items() if size}
    return {
        "mode": info.mode,
        "alpha": f"{info.alpha:.4g}" if info.stride > 1 else None,  # At stride 1 the network is not used.
        "points": f"{info.points:,}",
        "decoded points": None if decoded_points in (None, info.points) else f"{decoded_points:,}",
        "voxel size": None if info.voxel_size is None else format_length(info.voxel_size, unit, typed_unit),
        "quantised to": None if info.coarsening == 1 else format_length(step, unit, typed_unit),
        "error bound": format_length(info.error_bound, unit, typed_unit),
        "normals": None if info.normal_error is None else f"within {info.normal_error:g}°",
        "point order": "kept" if info.keep_order else None,
        "bitrate": f"{info.bpp:.4f} bpp, of which geometry {info.geometry_bpp:.4f}",
        "size": f"{info.size:,} bytes",
        **sections,
        "left out": "; ".join(info.left_out),
    }
