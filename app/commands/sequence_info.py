"""viewpcgc info, for a sequence file."""

from argparse import Namespace
from statistics import fmean

from viewpcgc.app.commands.console import print_fields, print_json, print_table
from viewpcgc.app.failures import annotate_errors
from viewpcgc.codec.container.sequence import FrameIndex
from viewpcgc.codec.container.sequence_info import FrameInfo, SequenceInfo, describe_sequence
from viewpcgc.codec.container.source import open_source
from viewpcgc.codec.files.crs_units import get_length_unit
from viewpcgc.codec.units import Unit, format_length


def run(args: Namespace) -> int:
    with annotate_errors(args.input), open_source(args.input) as file:
        info = describe_sequence(FrameIndex(file))
    if args.json:
        print_json({"input": args.input, **info.as_dict()})
        return 0
    mean_points, mean_size = info.points / len(info.frames), fmean(frame.size for frame in info.frames)
    mean = {"frame": "mean", "points": f"{mean_points:,.0f}", "bytes": f"{mean_size:,.0f}", "bpp": f"{info.bpp:.4f}"}
    print_table([*map(_format_frame, info.frames), mean])
    print()
    print_fields({"file": args.input, "format": info.version, **format_sequence_fields(info)})
    return 0


def format_sequence_fields(info: SequenceInfo, typed_unit: Unit | None = None) -> dict[str, object]:
    return {
        "mode": ", ".join(sorted({frame.info.mode for frame in info.frames if frame.info})),
        "frames": f"{len(info.frames):,} at {info.fps:.6g} fps, {info.seconds:.2f} s",
        "points": f"{info.points:,}",
        "error bound": format_length(info.error_bound, get_length_unit(info.metadata), typed_unit),
        "bitrate": f"{info.mbps:.4g} Mbit/s; {info.bpp:.4f} bpp, of which geometry {info.geometry_bpp:.4f}",
        "size": f"{info.size:,} bytes",
        **{f"  {name}": f"{size:,} bytes" for name, size in info.section_bytes.items() if size},
        "left out": "; ".join(info.left_out),
    }


def _format_frame(frame: FrameInfo) -> dict[str, str]:
    row = {"frame": str(frame.index), "name": frame.name}
    if (info := frame.info) is None:
        return row | {"points": "0", "bytes": "0"}
    return row | {
        "references": " ".join(map(str, frame.references)) or "intra",
        "points": f"{info.points:,}",
        "bytes": f"{frame.size:,}",
        "bpp": f"{info.bpp:.4f}",
        "geometry bpp": f"{info.geometry_bpp:.4f}",
        "alpha": f"{info.alpha:.4g}" if info.stride > 1 else "",
        "colour quality": "" if info.colour_quality is None else f"{info.colour_quality:.4g}",
        "error bound": f"{info.error_bound:.4g}",
    }
