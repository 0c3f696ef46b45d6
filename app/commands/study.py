"""viewpcgc study"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from viewpcgc.app.commands.console import check_output, print_json, show_progress
from viewpcgc.app.commands.options import (
    add_codec_options,
    add_columns_option,
    add_output_options,
    add_runtime_options,
    get_runtime_options,
    parse_settings,
)
from viewpcgc.app.failures import annotate_errors
from viewpcgc.codec.runtime.progress import Progress, ignore_progress, scale_progress
from viewpcgc.codec.settings import COLOUR, Settings

if TYPE_CHECKING:
    from viewpcgc.app.study.model import Study, StudyCloud
    from viewpcgc.app.study.runs import CodecOutput
    from viewpcgc.app.study.tables import BdTable

HELP = "compare codecs on several clouds: a table of BD-rates, and plots"

Outputs = list[tuple["StudyCloud", "CodecOutput"]]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", type=Path, nargs="*", metavar="IN", help="original clouds, directories of them, or a .vpcstudy file")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="where the tables and plots go")
    add("--format", choices=("png", "pdf", "svg", "jpg"), default="png", help="of the plots (default: png)")
    add = parser.add_argument_group("codecs").add_argument
    add(
        "--add", action="append", nargs=2, default=[], metavar=("NAME", "DIR"),
        help="a codec's decoded clouds, each beside its bitstream. May be repeated.",
    )  # fmt: skip
    add(
        "--curves", action="extend", type=Path, nargs="+", default=[], metavar="CSV",
        help="rate points, with columns such as codec, cloud, bpp, d1_psnr and luma_psnr",
    )  # fmt: skip
    add("--published", action="store_true", help="add the stored curves of other codecs on standard clouds")
    add("--anchor", metavar="NAME", help="compare every codec with this one (default: ViewPCGC with each)")
    add("--only-added", action="store_true", help="do not run ViewPCGC")
    add_columns_option(parser)
    add_codec_options(parser, several_alphas=True)
    add_runtime_options(parser)
    add_output_options(parser)


def run(args: Namespace) -> int:
    from viewpcgc.app.study.tables import build_bd_table

    all_settings = _list_settings(args)
    _check_output_directory(args)
    with show_progress("Comparing") as progress:
        study, new_clouds = _load_inputs(args)
        outputs = _add_codecs(study, args)
        _choose_anchor(study, args, outputs, has_own_runs=bool(new_clouds and all_settings))
        clouds = list(dict.fromkeys([*new_clouds, *(cloud for cloud, _ in outputs)]))
        for index, cloud in enumerate(clouds):
            _measure_cloud(
                cloud,
                [output for owner, output in outputs if owner is cloud],
                all_settings if cloud in new_clouds else [],
                args,
                scale_progress(progress, 0.9 * index / len(clouds), 0.9 * (index + 1) / len(clouds)),
            )
        from viewpcgc.app.figure.study_report import write_report

        files = write_report(
            args.output, study, f".{args.format}", scale_progress(progress, 0.9, 1), overwrite=args.force
        )
    table = build_bd_table(study)
    if args.json:
        print_json({"output": args.output, "files": files, "bd_rates": table.to_records(), "notes": table.list_gaps()})
    else:
        _print_table(table)
        print(f"\nWrote {len(files)} files to {args.output}")
    return 0


def _list_settings(args: Namespace) -> list[Settings]:
    from viewpcgc.app.study.runs import SWEEP_ALPHAS

    settings = parse_settings(args)
    for name in ("lossless", "bpp", "psnr", "size"):
        if getattr(settings, name):
            raise ValueError(f"--{name} gives one rate point, and a curve needs several: use --alpha A...")
    if args.only_added and args.alphas:
        raise ValueError(f"--only-added runs no ViewPCGC, so it cannot be used with --alpha {args.alphas[0]:g}")
    return [] if args.only_added else [replace(settings, alpha=alpha) for alpha in args.alphas or SWEEP_ALPHAS]


def _check_output_directory(args: Namespace) -> None:
    if not (args.inputs or args.curves):
        raise ValueError("a study needs clouds, a .vpcstudy file or --curves")
    if args.output.is_file():
        raise ValueError(f"{args.output}: is a file; name a directory")
    if args.output.is_dir() and any(args.output.iterdir()):
        if not args.force:
            raise ValueError(f"{args.output}: is not empty; use -f to overwrite the results in it")
        from viewpcgc.app.figure.study_report import TABLE_NAMES

        for name in TABLE_NAMES:
            check_output(args.output / name, *args.inputs, *args.curves, force=True)


def _load_inputs(args: Namespace) -> tuple[Study, list[StudyCloud]]:
    """The study, and the clouds that were given as files. Each is read once here, so a bad one fails early."""
    from viewpcgc.app.batch.discovery import discover_sources
    from viewpcgc.app.study.document import open_document
    from viewpcgc.app.study.model import Study
    from viewpcgc.app.study.study_file import STUDY_SUFFIX, read_study

    saved = [path for path in args.inputs if path.suffix.lower() == STUDY_SUFFIX]
    if len(saved) > 1:
        raise ValueError(f"{saved[1]}: only one saved study can be given, and {saved[0]} is the first")
    study = read_study(saved[0]) if saved else Study(published=False)
    study.published |= args.published
    clouds = []
    for path in (path for path in args.inputs if path not in saved):
        files = [source.path for source in discover_sources([path], args.output)[0]] if path.is_dir() else [path]
        if not files:
            raise ValueError(f"{path}: holds no point cloud")
        for file in files:
            clouds.append(
                study.add_cloud(open_document(file, get_runtime_options(args), ignore_progress, args.columns))
            )
    return study, clouds


def _add_codecs(study: Study, args: Namespace) -> Outputs:
    """Imports the CSV files, and returns the decoded clouds that are still to be measured."""
    from viewpcgc.app.study.output_discovery import find_codec_outputs

    only_cloud = study.clouds[0] if len(study.clouds) == 1 else None
    outputs = [output for path in args.curves for output in study.import_curves(path, only_cloud)]
    return outputs + [
        output for codec, directory in args.add for output in find_codec_outputs(codec, Path(directory), study.clouds)
    ]


def _choose_anchor(study: Study, args: Namespace, outputs: Outputs, *, has_own_runs: bool) -> None:
    """Without --anchor and without ViewPCGC, the anchor is the first codec."""
    from viewpcgc.app.study.curves import list_stored_codecs
    from viewpcgc.app.study.runs import OURS

    has_own_runs |= any(run.settings for cloud in study.clouds for run in cloud.runs)
    added = [point.codec for point in study.points] + study.list_codecs() + [output.codec for _, output in outputs]
    codecs = list(dict.fromkeys([OURS] * has_own_runs + added))
    stored = list(
        dict.fromkeys(name for cloud in study.clouds + study.list_clouds() for name in list_stored_codecs(cloud))
    )
    if args.anchor:
        by_key = {name.casefold().rstrip("*"): name for name in reversed(codecs + stored)}
        if (anchor := by_key.get(args.anchor.casefold().rstrip("*"))) is None:
            raise ValueError(f"the anchor {args.anchor!r} is none of the codecs: {', '.join(codecs + stored)}")
        study.anchor = anchor
    elif study.anchor is None and OURS not in codecs:
        study.anchor = next(iter(codecs), None)
    if not codecs or len({*codecs, *stored * study.published, *filter(None, [study.anchor])}) < 2:
        found = f"only {codecs[0]}" if codecs else "none"
        raise ValueError(f"a study needs two codecs, and has {found}: use --add, --curves or --published")


def _measure_cloud(
    cloud: StudyCloud, outputs: list[CodecOutput], all_settings: list[Settings], args: Namespace, progress: Progress
) -> None:
    from viewpcgc.app.study.runs import complete_metrics, compress_document, open_codec_output

    runtime = get_runtime_options(args)
    document = cloud.open_document(runtime, args.columns)
    jobs: list[CodecOutput | Settings] = [*outputs, *all_settings]
    for index, job in enumerate(jobs):
        progress(index / len(jobs))
        with annotate_errors(cloud.path or Path(cloud.name)):
            if isinstance(job, Settings):
                if document.cloud.properties and job.keep is None and not job.geometry_only:
                    # `Run.values` excludes normals and other properties, so coding them would only take time.
                    job = (
                        replace(job, geometry_only=True)
                        if document.cloud.colours is None
                        else replace(job, keep=[COLOUR])
                    )
                result, cloud.settings = compress_document(document, job, ignore_progress), job
            else:
                result = open_codec_output(document, job, runtime, ignore_progress)
            cloud.add_run(complete_metrics(document, result, ignore_progress).run)


def _print_table(table: BdTable) -> None:
    from viewpcgc.app.study.tables import BD_COLUMNS, LEGEND

    lines = [["codec", "anchor", "cloud", *(BD_COLUMNS[axes] for axes in table.columns)]]
    lines += [
        [*row.get_labels(), *(row.get_rate(axes).format_percent() for axes in table.columns)] for row in table.rows
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, strict=True)
        print(
            "  ".join(
                cell.ljust(width) if index < 3 else cell.rjust(width) for index, (cell, width) in enumerate(cells)
            )
        )
    print("", LEGEND, *table.list_gaps(), sep="\n")
