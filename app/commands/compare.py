"""viewpcgc compare"""

import math
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from viewpcgc.app.commands.console import check_output, is_frame_source, print_fields, print_json, show_progress
from viewpcgc.app.commands.decode import decode_file
from viewpcgc.app.commands.options import add_columns_option, add_output_options, add_runtime_options
from viewpcgc.app.failures import annotate_errors
from viewpcgc.codec.errors import CloudError

if TYPE_CHECKING:
    from viewpcgc.codec import PointCloud

HELP = "measure D1, D2, colour and view PSNR between two clouds or sequences"
TOLERANCE_EXCEEDED = 3


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("original", type=Path, metavar="A", help="the original, whose normals D2 uses")
    parser.add_argument("other", type=Path, metavar="B", help="any cloud, a .vpc file, or a directory of frames")
    parser.add_argument(
        "--peak", type=float, metavar="P",
        help="default: 2^bits - 1 if A is voxelised, otherwise the longest side of its box",
    )  # fmt: skip
    add = parser.add_argument_group("accuracy").add_argument
    add("--tolerance", metavar="E", help="pass or fail each error against 2cm, 0.1ft, or a number in A's units")
    add("--vertical-tolerance", metavar="E", help="for z, which leaves --tolerance to x and y")
    add("--units", metavar="UNIT", help="of A's coordinates, where the file does not say: m, mm, ft, us-ft")
    add("--degrees", action=BooleanOptionalAction, help="whether x and y are longitude and latitude")
    add("--report", type=Path, metavar="FILE", help="save the errors and the result as .txt, .csv or .json")
    add_columns_option(parser)
    add_output_options(parser)
    add_runtime_options(parser)


def run(args: Namespace) -> int:
    if args.peak is not None and not 0 < args.peak < math.inf:
        raise ValueError(f"the peak must be a finite number above 0, not {args.peak}")
    load_original, load_other = partial(_load, args=args, columns=args.columns), partial(_load_other, args=args)
    if is_frame_source(args.original) or is_frame_source(args.other):
        from viewpcgc.app.commands import sequence_compare

        if args.tolerance or args.vertical_tolerance or args.report:
            raise ValueError(f"{args.other}: tolerances and --report apply to single clouds, not to sequences")
        return sequence_compare.run(args, load_original, load_other, partial(_measure, args=args))
    from viewpcgc.app import accuracy

    for tolerance in (args.tolerance, args.vertical_tolerance):
        accuracy.parse_tolerance(tolerance)
    if args.report:
        accuracy.check_report_suffix(args.report)
        check_output(args.report, args.original, args.other, force=args.force)
    with show_progress("Comparing") as progress:
        a, b = load_original(args.original), load_other(args.other)
        progress(0.2)
        options = {name: getattr(args, name) for name in ("vertical_tolerance", "units", "degrees")}
        with annotate_errors(args.original):
            report = accuracy.measure_accuracy(a, b, args.tolerance, **options)
        progress(0.4)
        metrics = _measure(a, b, args)
    if args.report:
        with annotate_errors(args.report):
            accuracy.write_accuracy_report(
                args.report, report, args.original.name, args.other.name, overwrite=args.force
            )
    status = TOLERANCE_EXCEEDED if report.passed is False else 0

    notes = [f"{path.name}: {note}" for path, cloud in ((args.original, a), (args.other, b)) for note in cloud.notes]
    if args.json:
        print_json(metrics | {"accuracy": report.as_dict(), "notes": notes})
        return status
    lines = {"D1 PSNR": "{d1_psnr:.4f} dB", "D2 PSNR": "{d2_psnr:.4f} dB (normals {normals})"}
    if metrics["luma_psnr"] is not None:
        lines["luma PSNR"] = "{luma_psnr:.2f} dB"
        lines["YUV PSNR"] = "{yuv_psnr:.2f} dB (U {u_psnr:.2f}, V {v_psnr:.2f})"
        lines["view PSNR"] = "{view_psnr:.2f} dB"
    lines |= {"peak": "{peak:.6g}", "largest error": "{max_error:.6g}", "points": "{points_a:,} and {points_b:,}"}
    fields = {label: line.format(**metrics) for label, line in lines.items()}
    print_fields(fields | report.format_fields() | {"wrote": args.report, "note": " ".join(notes)})
    return status


def _measure(a: PointCloud, b: PointCloud, args: Namespace) -> dict[str, Any]:
    """Return the metrics of `b` against the original `a`, under their JSON keys. Lengths are in z's unit."""
    from viewpcgc.app.axis_scale import compute_axis_scale, resolve_axis_units
    from viewpcgc.codec.metrics import colour_psnr, compare, view_psnr

    axis_scale = compute_axis_scale(a, resolve_axis_units(a, args.units, args.degrees))
    if (axis_scale != 1).any():
        a, b = (replace(cloud, points=cloud.points * axis_scale) for cloud in (a, b))
    geometry = compare(a.points, b.points, peak=args.peak, normals=a.normals)
    colour = None if a.colours is None or b.colours is None else colour_psnr(a, b)
    return {
        "d1_psnr": geometry.d1_psnr,
        "d2_psnr": geometry.d2_psnr,
        **{f"{name}_psnr": colour and getattr(colour, name) for name in ("luma", "u", "v", "yuv")},
        "view_psnr": colour and view_psnr(a, b),
        "peak": geometry.peak,
        "max_error": geometry.max_error,
        "normals": "estimated" if a.normals is None else "from the file",
        "points_a": len(a),
        "points_b": len(b),
    }


def _load_other(path: Path, args: Namespace) -> PointCloud:
    """A's columns serve B too, where it is of the same kind and leaves its own in doubt."""
    if not args.columns or args.other.suffix.lower() != args.original.suffix.lower():
        return _load(path, args)
    with suppress(CloudError):
        if not (cloud := _load(path, args)).notes:
            return cloud
    return _load(path, args, args.columns)


def _load(path: Path, args: Namespace, columns: Sequence[str] = ()) -> PointCloud:
    from viewpcgc.codec.files import read_cloud

    with annotate_errors(path):
        return decode_file(path, args) if path.suffix.lower() == ".vpc" else read_cloud(path, columns)
