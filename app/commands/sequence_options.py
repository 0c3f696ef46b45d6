"""The options that apply only to sequences."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from fractions import Fraction
from typing import Any


def add_pool_options(parser: ArgumentParser, unit: str) -> None:
    """unit: what one job works on, in the plural."""
    pool = parser.add_mutually_exclusive_group()
    pool.add_argument("-j", "--jobs", type=int, metavar="N", help=f"{unit} at once (default: one a core, up to 4)")
    pool.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_encoding_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("sequence (IN is a directory of frames)").add_argument
    add("--fps", type=_parse_frame_rate, metavar="F", help="frames a second: 25, 29.97 or 30000/1001 (default: 30)")
    add("--mbps", type=float, metavar="M", help="at most this mean bitrate, in Mbit/s")
    add("--intra-period", type=int, metavar="N", help="frames in a group; 1 is all intra (default: 32)")
    add_pool_options(parser, "groups of frames")


def get_explicit_options(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def reject_sequence_options(args: Namespace, *names: str) -> None:
    """Raise if one of these options was given, where the input is a single cloud."""
    for name in get_explicit_options(args, *names):
        raise ValueError(f"{args.input}: is a single cloud, and --{name.replace('_', '-')} applies only to a sequence")


def parse_frame_range(text: str) -> slice:
    """Parse A:B as a Python slice, or a single index."""
    try:
        if ":" not in text:
            return slice(int(text), int(text) + 1 or None)
        start, stop = (int(bound) if bound else None for bound in text.split(":"))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a frame index or a range such as 0:32, 10: or :5") from None
    return slice(start, stop)


def _parse_frame_rate(text: str) -> float:
    try:
        return float(Fraction(text)) if "/" in text else float(text)
    except ValueError, ArithmeticError:
        raise ArgumentTypeError(f"{text!r} is not a frame rate such as 25, 29.97 or 30000/1001") from None
