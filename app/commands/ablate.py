"""viewpcgc ablate"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from viewpcgc.app.commands.console import print_json, show_progress
from viewpcgc.app.commands.train import add_training_options, parse_training_config

HELP = "repeat one of the paper's ablation studies, at an equal, short training budget"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("study", choices=("modules", "resolution", "loss", "all"))
    add_training_options(parser, steps=240, learning_rate=4e-4)
    parser.add_argument("--test", type=Path, required=True, metavar="FOLDER", help="voxelised clouds to measure on")
    parser.add_argument("--jobs", type=int, default=2, metavar="N", help="variants at a time (default: 2)")


def run(args: Namespace) -> int:
    from viewpcgc.app.bench.ablation import STUDIES, Ablation
    from viewpcgc.app.bench.context import find_clouds
    from viewpcgc.app.bench.table import Results
    from viewpcgc.codec.models.registry import DEFAULT_MODEL

    clouds = [cloud.path for cloud in find_clouds([args.test], args.output)]
    recipe = replace(parse_training_config(args), start=args.model or DEFAULT_MODEL)
    ablation = Ablation(args.output, recipe, clouds, args.device)
    results = Results(args.output, echo=not args.json)
    with show_progress("training and measuring") as progress:
        tables = ablation.run(list(STUDIES) if args.study == "all" else [args.study], args.jobs, progress)
    for table in tables:
        results.add(table)
    if args.json:
        print_json(results.rows)
    return 0
