"""viewpcgc decode"""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from viewpcgc.app.commands.console import check_output, print_fields, print_json, show_progress
from viewpcgc.app.commands.options import add_output_options, add_runtime_options, get_runtime_options
from viewpcgc.app.commands.sequence_options import add_pool_options, parse_frame_range, reject_sequence_options
from viewpcgc.app.failures import annotate_errors
from viewpcgc.codec.container.source import is_sequence
from viewpcgc.codec.files import WRITE_SUFFIXES, check_output_format, write_cloud

if TYPE_CHECKING:
    from viewpcgc.codec import DecodedCloud

HELP = "turn a .vpc file back into a point cloud, or into a directory of frames"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN.vpc")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="OUT",
        help="its suffix sets the format: .ply, .las, .laz, .e57, .glb, .xyz, .csv or .txt (default: IN_decoded.ply)",
    )  # fmt: skip
    parser.add_argument(
        "--bbox", type=float, nargs=6, metavar=("X0", "Y0", "Z0", "X1", "Y1", "Z1"),
        help="only the points inside this box, read from the tiles that it touches",
    )  # fmt: skip
    add = parser.add_argument_group("sequence (OUT is a directory, by default IN_decoded)").add_argument
    add("--frames", type=parse_frame_range, metavar="A:B", help="frames A to B - 1, counted from 0; or one index")
    add("--format", choices=[suffix[1:] for suffix in WRITE_SUFFIXES], help="of the frames (default: ply)")
    add_pool_options(parser, "groups of frames")
    add_output_options(parser)
    add_runtime_options(parser)


def run(args: Namespace) -> int:
    if args.input.is_file() and is_sequence(args.input):
        from viewpcgc.app.commands import sequence_decode

        if args.bbox:
            raise ValueError(f"{args.input}: is a sequence, and --bbox applies only to a single cloud")
        return sequence_decode.run(args)
    reject_sequence_options(args, "frames", "format", "jobs", "scheduler")
    started = time.perf_counter()
    output = args.output or args.input.with_name(f"{args.input.stem}_decoded.ply")
    check_output(output, args.input, args.model, force=args.force)
    check_output_format(output)
    cloud = decode_file(args.input, args, args.bbox)
    if len(cloud) == 0:
        raise ValueError(f"{args.input}: no point lies inside the box from {args.bbox[:3]} to {args.bbox[3:]}")
    with annotate_errors(output):
        left_out = [*cloud.left_out, *write_cloud(output, cloud, overwrite=args.force)]

    if args.json:
        files = {"input": args.input, "output": output}
        print_json({**files, "points": len(cloud), "left_out": left_out, "seconds": time.perf_counter() - started})
    else:
        print_fields({"wrote": output, "points": f"{len(cloud):,}", "left out": "; ".join(left_out)})
    return 0


def decode_file(path: Path, args: Namespace, bbox: list[float] | None = None) -> DecodedCloud:
    from viewpcgc import codec

    with annotate_errors(path), show_progress(f"Decoding {path.name}") as progress:
        return codec.decode(path, bbox=bbox, progress=progress, **get_runtime_options(args))
