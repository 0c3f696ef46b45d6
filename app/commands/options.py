"""The options that several commands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from decimal import Decimal
from pathlib import Path
from typing import Any

from viewpcgc.codec.camera import Camera
from viewpcgc.codec.settings import DEFAULT_PRESET, PRESETS, RUNTIME, Settings


def add_codec_options(parser: ArgumentParser, *, several_alphas: bool = False) -> None:
    """Everything that `parse_settings` reads, but for the runtime options."""
    rate = parser.add_argument_group("rate (choose one)").add_mutually_exclusive_group()
    if several_alphas:
        rate.add_argument(
            "--alpha", dest="alphas", type=float, nargs="+", default=[], metavar="A",
            help="one or several qualities, from 0.5 (smallest) to 10 (best)",
        )  # fmt: skip
        parser.set_defaults(alpha=None)
    else:
        rate.add_argument("--alpha", type=float, metavar="A", help="quality, from 0.5 (smallest) to 10 (best)")
    rate.add_argument("--lossless", action="store_true", help="keep every point and property exactly")
    rate.add_argument("--bpp", type=float, metavar="B", help="aim at this many bits per point")
    rate.add_argument("--psnr", type=float, metavar="DB", help="aim at this D1 PSNR")
    rate.add_argument("--size", type=_byte_count, metavar="BYTES", help="at most this size: 50000, 50k or 1.5M")

    grid = parser.add_argument_group("grid and error")
    step = grid.add_mutually_exclusive_group()
    step.add_argument("--voxel-size", type=float, metavar="S", help="the grid's step, in the file's units")
    step.add_argument("--bits", type=int, metavar="N", help="step = longest side / (2^N - 1)")
    grid.add_argument(
        "--max-error", metavar="E", help="bound on the error: 2cm, 0.1ft, or a number in the file's units"
    )
    grid.add_argument(
        "--units", metavar="UNIT", help="of the coordinates, where the file does not say: m, mm, ft, us-ft"
    )
    grid.add_argument(
        "--degrees", action=BooleanOptionalAction,
        help="whether x and y are longitude and latitude (default: as the file says, or safe on both readings)",
    )  # fmt: skip
    grid.add_argument(
        "--offsets", action=BooleanOptionalAction,
        help="move decoded points off the grid (default: only if the input was not on one)",
    )  # fmt: skip

    content = parser.add_argument_group("content")
    content.add_argument("--colour-quality", type=float, metavar="Q", help="0 to 100 (default: suits the cloud)")
    content.add_argument(
        "--normal-error", type=float, metavar="DEG", help="keep normals within this angle (default: 10, or exact)"
    )
    content.add_argument("--geometry-only", action="store_true", help="leave out colour and every property")
    content.add_argument("--keep", nargs="+", metavar="NAME", help="keep only these: properties' names, and colour")
    content.add_argument("--keep-order", action="store_true", help="decode every point to its source row")
    content.add_argument("--favour-view", action="store_true", help="spend less on colour that the camera cannot see")
    content.add_argument("--no-view", dest="view", action="store_false", help="code no virtual camera view")
    content.add_argument(
        "--view-direction", type=float, nargs=3, metavar=("X", "Y", "Z"), default=Camera.direction,
        help="where the virtual camera looks (default: 0 0 -1)",
    )  # fmt: skip
    content.add_argument(
        "--view-up", type=float, nargs=3, metavar=("X", "Y", "Z"), default=Camera.up,
        help="the top of its image (default: 0 1 0)",
    )  # fmt: skip
    content.add_argument(
        "--preset", choices=PRESETS, help=f"the models: faster, or smaller files (default: {DEFAULT_PRESET})"
    )
    content.add_argument("--high-effort", action="store_true", help="encode slowly for a better result")


def add_runtime_options(parser: ArgumentParser) -> None:
    """Which weights run, where and on what."""
    group = parser.add_argument_group("runtime")
    group.add_argument("--model", type=Path, metavar="FILE", help="your own weights (default: those shipped)")
    group.add_argument("--device", help="cpu, cuda or cuda:N (default: a working GPU for large jobs)")
    group.add_argument(
        "--engine", choices=("builtin", "minkowski"), default="builtin", help="the sparse convolution engine"
    )


def add_columns_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--columns", nargs="+", default=[], metavar="NAME",
        help="what the columns of a text, NPY or .bin file are, in order: id x y z r g b; _ skips one",
    )  # fmt: skip


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_output_options(parser: ArgumentParser) -> None:
    add_json_option(parser)
    parser.add_argument("-f", "--force", action="store_true", help="overwrite existing outputs")


def get_runtime_options(args: Namespace) -> dict[str, Any]:
    """The runtime options, as keyword arguments of Settings, decode and launch."""
    return {name: getattr(args, name) for name in RUNTIME}


def parse_settings(args: Namespace) -> Settings:
    """Needs both the codec and the runtime options. Raises SettingsError."""
    return Settings(
        alpha=args.alpha,
        lossless=args.lossless,
        bpp=args.bpp,
        psnr=args.psnr,
        size=args.size,
        voxel_size=args.voxel_size,
        bits=args.bits,
        max_error=args.max_error,
        units=args.units,
        degrees=args.degrees,
        offsets=args.offsets,
        colour_quality=args.colour_quality,
        normal_error=args.normal_error,
        geometry_only=args.geometry_only,
        keep=args.keep,
        keep_order=args.keep_order,
        favour_view=args.favour_view,
        view=args.view,
        camera=Camera(tuple(args.view_direction), tuple(args.view_up)),
        preset=args.preset,
        high_effort=args.high_effort,
        **get_runtime_options(args),
    )


def _byte_count(text: str) -> int:
    parts = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([kmg]?)b?", text.strip().lower())
    if parts is None:
        raise ArgumentTypeError(f"{text!r} is not a size such as 50000, 50k or 1.5M")
    return int(Decimal(parts[1]) * 1000 ** ["", "k", "m", "g"].index(parts[2]))
