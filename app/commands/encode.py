"""viewpcgc encode"""

import os
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from viewpcgc.app.commands.console import check_output, print_fields, print_json, show_progress
from viewpcgc.app.commands.info import format_info_fields
from viewpcgc.app.commands.options import (
    add_codec_options,
    add_columns_option,
    add_output_options,
    add_runtime_options,
    parse_settings,
)
from viewpcgc.app.commands.sequence_options import add_encoding_options, get_explicit_options, reject_sequence_options
from viewpcgc.app.failures import annotate_errors

HELP = "compress a point cloud, or a directory of frames, to a .vpc file"
_SEQUENCE_OPTIONS = ("fps", "mbps", "intra_period", "jobs", "scheduler")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input",
        type=Path,
        metavar="IN",
        help="PLY, LAS, LAZ, E57, PCD, text or another cloud; or a directory of frames",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="OUT.vpc", help="default: beside the input")
    add_output_options(parser)
    add_columns_option(parser)
    add_codec_options(parser)
    add_encoding_options(parser)
    add_runtime_options(parser)


def run(args: Namespace) -> int:
    from viewpcgc import codec
    from viewpcgc.codec.files import READ_SUFFIXES, read_cloud
    from viewpcgc.codec.files.atomic import write_atomically

    started = time.perf_counter()
    settings = parse_settings(args)
    if args.input.is_dir():
        output = args.output or Path(f"{os.path.abspath(args.input)}.vpc")
    elif args.input.suffix.lower() == ".vpc":
        raise ValueError(f"{args.input}: is compressed already; viewpcgc decode reads it")
    else:
        output = args.output or args.input.with_suffix(".vpc")
    if output.suffix.lower() in set(READ_SUFFIXES) - {".bin"}:
        raise ValueError(f"{output}: encode writes a .vpc file, which must not be named like a point cloud")
    check_output(output, args.input, args.model, force=args.force)
    if args.input.is_dir():
        from viewpcgc.app.commands import sequence_encode

        options = {"jobs": None} | get_explicit_options(args, *_SEQUENCE_OPTIONS)
        return sequence_encode.run(args, output, vars(settings) | options)
    reject_sequence_options(args, *_SEQUENCE_OPTIONS)
    with annotate_errors(args.input), show_progress(f"Encoding {args.input.name}") as progress:
        cloud = read_cloud(args.input, args.columns)
        result = codec.compress(cloud, settings, progress)
    with annotate_errors(output):
        write_atomically(output, result.data, overwrite=args.force)

    seconds, source_bytes = time.perf_counter() - started, args.input.stat().st_size
    unit = result.length_unit
    if args.json:
        run_facts: dict[str, object] = {"decoded_points": result.decoded_points, "length_unit": unit and unit.name}
        run_facts |= {"target_met": result.target_met, "notes": result.notes, "device": result.device}
        files = {"input": args.input, "output": output, "source_bytes": source_bytes}
        print_json({**files, **result.info.as_dict(), **run_facts, "seconds": seconds})
    else:
        print_fields(
            {
                "wrote": output,
                **format_info_fields(result.info, unit, settings.typed_unit, result.decoded_points),
                "source": f"{source_bytes:,} bytes, {source_bytes / result.info.size:,.1f} times the size",
                "time": f"{seconds:.1f} s on {result.device}",
                "note": " ".join(result.notes),
            }
        )
    return 0
