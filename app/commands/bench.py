"""viewpcgc bench"""

import sys
import time
from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path

from viewpcgc.app.commands.console import print_json
from viewpcgc.app.commands.options import add_output_options, add_runtime_options, get_runtime_options
from viewpcgc.app.failures import format_error
from viewpcgc.codec.settings import DEFAULT_PRESET, PRESETS, Settings

HELP = "measure compression and speed on a directory of clouds, against other codecs"

PARTS = {
    "presets": "presets",
    "rd": "rates",
    "lossless": "lossless",
    "view": "rates",
    "offsets": "rates",
    "effort": "rates",
    "colour": "colour",
    "whole": "whole",
    "favoured": "whole",
    "scans": "scans",
    "grids": "lossless",
    "speed": "speed",
    "targets": "speed",
    "metrics": "speed",
    "engines": "speed",
    "gpu": "gpu",
    "sizes": "sizes",
    "commands": "processes",
    "first_run": "processes",
    "batch": "processes",
    "window": "processes",
    "sequences": "sequences",
}
"""Each part is the function `run_<part>` in this module of app.bench, and yields tables."""

PAPER_ALPHAS = (0.5, 1.0, 2.0, 3.5, 6.0, 10.0)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", type=Path, nargs="+", metavar="CLOUDS", help="voxelised clouds such as 8iVFB, or directories of them")
    add("-o", "--output", type=Path, default=Path("bench-results"), metavar="DIR", help="default: %(default)s")
    add("--only", nargs="+", choices=PARTS, default=list(PARTS), metavar="PART", help="any of %(choices)s")
    add("--skip", nargs="+", choices=PARTS, default=[], metavar="PART", help="leave these parts out")
    add("--clouds", nargs="+", default=[], metavar="WORD", help="only clouds with one of these in their name")
    add("--scans", type=Path, metavar="DIR", help="raw scans, for the parts colour, scans, grids and sizes")
    add("--sequences", type=Path, nargs="+", default=[], metavar="DIR", help="each holds the frames of one sequence")
    add("--alphas", type=float, nargs="+", default=PAPER_ALPHAS, metavar="A", help="default: the paper's six")
    add(
        "--sizes",
        type=int,
        nargs="+",
        default=(10**4, 10**6, 10**7),
        metavar="N",
        help="default: 10k, 1M, 10M",
    )
    add("--preset", choices=PRESETS, default=DEFAULT_PRESET, help="of every part but presets (default: %(default)s)")
    add("--repeats", type=int, default=3, metavar="N", help="a time is the median of N runs (default: 3)")
    add_output_options(parser)
    add_runtime_options(parser)


def run(args: Namespace) -> int:
    from viewpcgc.app.bench.context import BenchContext, PartSkipped, find_clouds
    from viewpcgc.app.bench.sequences import find_sequences

    _check(args)
    test_clouds = find_clouds(args.inputs, args.output, args.clouds)
    scans = find_clouds([args.scans], args.output) if args.scans else []
    sequences = find_sequences(args.sequences)
    context = BenchContext(
        test_clouds,
        scans,
        sequences,
        args.output,
        args.alphas,
        args.sizes,
        args.repeats,
        args.preset,
        get_runtime_options(args),
        _announce,
    )

    from viewpcgc.app.bench.machine import describe_machine
    from viewpcgc.app.bench.table import Results

    results = Results(args.output, echo=not args.json)
    results.add(describe_machine(context))
    not_run, failed = {}, {}
    for part in (part for part in PARTS if part in args.only and part not in args.skip):
        started = time.perf_counter()
        try:
            for table in getattr(import_module(f"viewpcgc.app.bench.{PARTS[part]}"), f"run_{part}")(context):
                _announce("")
                results.add(table)
            outcome = f"took {time.perf_counter() - started:.0f} s"
        except PartSkipped as reason:
            outcome = not_run[part] = f"was not run: {reason}"
        except ModuleNotFoundError as error:
            outcome = not_run[part] = f"was not run: {format_error(error)}"
        except Exception as error:  # the other parts are still worth their time
            outcome = failed[part] = f"failed: {format_error(error)}"
        _announce("")
        print(f"viewpcgc: {part} {outcome}", file=sys.stderr)
    if args.json:
        print_json({"output": args.output, "tables": results.rows, "not_run": not_run, "failed": failed})
    return 1 if failed else 0


def _check(args: Namespace) -> None:
    for alpha in args.alphas:
        Settings(alpha=alpha)
    if (smallest := min(args.repeats, *args.sizes)) < 1:
        raise ValueError(f"--repeats and --sizes must be at least 1, not {smallest}")
    if args.output.resolve() in [
        directory.resolve() for directory in (*args.inputs, args.scans, *args.sequences) if directory
    ]:
        raise ValueError(f"{args.output}: holds the clouds; write the results to another directory")
    if args.output.exists() and any(args.output.iterdir()) and not args.force:
        raise ValueError(f"{args.output}: is not empty; use -f to overwrite the results in it")


def _announce(step: str) -> None:
    """One line that each step overwrites. A progress bar's thread would disturb the timings."""
    if sys.stderr.isatty():
        print(f"\r\033[K{step}", end="", file=sys.stderr, flush=True)
