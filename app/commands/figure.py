"""viewpcgc figure"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from viewpcgc.app.commands.console import check_output, print_fields, print_json, show_progress
from viewpcgc.app.commands.options import (
    add_codec_options,
    add_columns_option,
    add_output_options,
    add_runtime_options,
    get_runtime_options,
    parse_settings,
)
from viewpcgc.app.failures import annotate_errors
from viewpcgc.codec.runtime.progress import scale_progress
from viewpcgc.codec.settings import Settings

if TYPE_CHECKING:
    from viewpcgc.app.study.runs import CodecOutput, RunResult

HELP = "compress a cloud and draw it beside its reconstruction, with no display"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="a point cloud, or a .vpc file to draw by itself")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a .png, .pdf, .svg or .jpg file")
    parser.add_argument("--camera", type=Path, metavar="FILE", help="a camera that the window saved")
    parser.add_argument("--title", help="the figure's title (default: the input's name)")
    columns = parser.add_argument_group("more columns")
    columns.add_argument(
        "--add", action="append", nargs="+", default=[], metavar=("LABEL DECODED", "FILE_OR_SIZE"),
        help="another codec's decoded cloud, with its compressed file or size; or a .vpc file. May be repeated.",
    )  # fmt: skip
    columns.add_argument("--alphas", type=float, nargs="+", default=[], metavar="A", help="a column for each quality")
    columns.add_argument("--only-added", action="store_true", help="compress nothing, and draw only the --add columns")
    add_columns_option(parser)
    add_codec_options(parser)
    add_runtime_options(parser)
    add_output_options(parser)


def run(args: Namespace) -> int:
    from viewpcgc.app.figure.camera_state import read_camera_state
    from viewpcgc.app.figure.export import draw_figure
    from viewpcgc.app.figure.panels import check_figure_path
    from viewpcgc.app.study.document import open_document
    from viewpcgc.app.study.runs import compress_document, open_codec_output
    from viewpcgc.codec.files.atomic import create_atomic_path

    check_figure_path(args.output)
    entries, all_settings, runtime = _entries(args), _all_settings(args), get_runtime_options(args)
    check_output(args.output, args.input, args.camera, *(entry.path for entry in entries), force=args.force)
    shot = read_camera_state(args.camera) if args.camera else None
    title = args.input.name if args.title is None else args.title
    with (
        create_atomic_path(args.output, overwrite=args.force) as draft,
        annotate_errors(args.input),
        show_progress("Drawing") as progress,
    ):
        count = 1 + len(entries) + len(all_settings)
        steps = (scale_progress(progress, 0.5 * step / count, 0.5 * (step + 1) / count) for step in range(count))
        subject = open_document(args.input, runtime, next(steps), args.columns)
        outcomes = [open_codec_output(subject, entry, runtime, next(steps)) for entry in entries]
        outcomes += [compress_document(subject, settings, next(steps)) for settings in all_settings]
        labels = [outcome.run.name if outcome.compressed else outcome.run.codec for outcome in outcomes]
        unit, columns = subject.get_unit_name(args.units), list(zip(labels, outcomes, strict=True))
        draw_figure(draft, title, subject, columns, shot, unit, scale_progress(progress, 0.5, 1))
    runs = [{"label": label} | _figures(outcome) for label, outcome in columns]
    single = runs[0] if len(runs) == 1 else {"points": len(subject.cloud)}
    if args.json:
        print_json({"output": args.output} | single | ({"runs": runs} if len(runs) > 1 else {}))
        return 0
    for fields in [{"output": args.output} | single, *(runs if len(runs) > 1 else ())]:
        print_fields({name.replace("_", " "): _plain(value) for name, value in fields.items() if value is not None})
    return 0


def _entries(args: Namespace) -> list[CodecOutput]:
    from viewpcgc.app.study.entries import make_codec_output

    if words := next((words for words in args.add if len(words) not in (2, 3)), None):
        raise ValueError(f"--add takes a label, a decoded cloud, and its compressed file or size, not {words}")
    if args.only_added and (args.alphas or not args.add):
        cause = f"--alphas is {args.alphas}" if args.alphas else "there is no --add"
        raise ValueError(f"--only-added needs --add, and cannot be used with --alphas: {cause}")
    return [make_codec_output(label, Path(decoded), *cost) for label, decoded, *cost in args.add]


def _all_settings(args: Namespace) -> list[Settings]:
    settings = parse_settings(args)
    if args.alphas and settings.alpha:
        raise ValueError(f"--alpha {settings.alpha:g} and --alphas cannot be used together: give one")
    if args.only_added or args.input.suffix.lower() == ".vpc":
        return []
    return [replace(settings, alpha=alpha) for alpha in args.alphas] or [settings]


def _figures(outcome: RunResult) -> dict[str, Any]:
    run = outcome.run
    figures = {"bytes": run.size, "bpp": run.bpp, "geometry_bpp": run.geometry_bpp} | asdict(run.quality)
    if outcome.compressed is None:
        return figures
    return figures | {"notes": outcome.compressed.notes, "left_out": outcome.compressed.info.left_out}


def _plain(value: object) -> object:
    if isinstance(value, list):
        return "; ".join(value)
    return f"{value:.4g}" if isinstance(value, float) else value
