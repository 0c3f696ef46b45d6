"""viewpcgc train"""

import math
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from viewpcgc.app.commands.console import check_output, print_fields, print_json, show_progress
from viewpcgc.app.commands.options import add_output_options

if TYPE_CHECKING:
    from viewpcgc.codec.training.loop import TrainingConfig

HELP = "train a model on meshes or clouds; run it again to resume"

GEOMETRY = ("octree", "stride8", "stride4")
COLOUR = ("colour", "inter")
PARTS = (*GEOMETRY, *COLOUR)
SWITCHES = {"view": "the view", "ssa": "SSA", "mrrm": "MRRM", "ccem": "CCEM", "qem": "VG-QEM"}


def add_training_options(parser: ArgumentParser, steps: int, learning_rate: float) -> None:
    add = parser.add_argument
    add(
        "data",
        type=Path,
        nargs="+",
        metavar="DATA",
        help="folders of meshes or clouds, and of pictures for colour, searched at any depth",
    )
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="RUN_DIR",
        help="for checkpoints, logs and weights",
    )
    length = parser.add_mutually_exclusive_group().add_argument
    length("--steps", type=int, default=steps, metavar="N", help="for each part, in all (default: %(default)s)")
    length("--minutes", type=float, metavar="M", help="for each part, in all, in place of --steps")
    add("--crops", type=int, default=4, metavar="N", help="128³ crops a step (default: 4; on a GPU try 25)")
    add("--workers", type=int, default=0, metavar="N", help="processes that make crops (on a GPU try 4)")
    add("--learning-rate", type=float, default=learning_rate, metavar="R", help="default: %(default)s")
    add("--seed", type=int, default=0)
    add("--device", help="cpu, cuda or cuda:N (default: a GPU where there is one)")
    add(
        "--model",
        type=Path,
        metavar="FILE",
        help="weights for all that is not trained anew (default: those shipped)",
    )
    add_output_options(parser)


def parse_training_config(args: Namespace) -> TrainingConfig:
    from viewpcgc.codec.training.loop import TrainingConfig

    steps, minutes = (args.steps, math.inf) if args.minutes is None else (math.inf, args.minutes)
    return TrainingConfig(args.data, steps, minutes, args.crops, args.learning_rate, args.workers, args.seed)


def add_arguments(parser: ArgumentParser) -> None:
    add_training_options(parser, steps=20_000, learning_rate=2e-3)
    add = parser.add_argument
    add("--part", choices=PARTS, nargs="+", default=GEOMETRY, help="default: the three of geometry, one after another")
    add(
        "--start",
        metavar="WEIGHTS",
        help="start from this weights file, or from a shipped model such as viewpcgc-1 (default: random weights)",
    )
    add(
        "--architecture",
        choices=("standard", "small", "wide"),
        help="small: narrower geometry; wide: wider colour. --start's weights are pruned or widened to fit "
        "(default: that of --start, or standard)",
    )
    add(
        "--export",
        type=Path,
        metavar="FILE",
        help="where the weights go (default: RUN_DIR/model.safetensors)",
    )
    add = parser.add_argument_group("ablation").add_argument
    for switch, name in SWITCHES.items():
        add(f"--no-{switch}", dest=switch, action="store_false", help=f"train without {name}")
    add("--view-resolution", type=int, default=256, metavar="N", help="a multiple of 16 (default: 256)")
    add(
        "--joint-loss",
        choices=("A1", "A2", "A3"),
        default="A3",
        help="A1: no view terms; A2: its rate; A3: both",
    )


def _select_base_weights(model: Path | None, trained: set[str]) -> Path | None:
    """Where the parts that were not trained come from. Colour can stand alone, and geometry's parts cannot."""
    from viewpcgc.codec.models.registry import DEFAULT_MODEL

    return model or (DEFAULT_MODEL if 0 < len(trained & {*GEOMETRY}) < len(GEOMETRY) else None)


def _find_start_weights(name: str | None) -> Path | None:
    from viewpcgc.codec.models.registry import SHIPPED_MODELS

    if name is None:
        return None
    shipped_path = SHIPPED_MODELS / f"{name}.safetensors"
    return shipped_path if shipped_path.exists() else Path(name)


def run(args: Namespace) -> int:
    from viewpcgc.codec.files.atomic import create_atomic_path
    from viewpcgc.codec.models.registry import SHIPPED_MODELS, open_weights
    from viewpcgc.codec.networks.config import ARCHITECTURES, LossyConfig
    from viewpcgc.codec.training.checkpoint import Checkpoint
    from viewpcgc.codec.training.data import CropSource
    from viewpcgc.codec.training.data.colours import ColourSource
    from viewpcgc.codec.training.export import export_model
    from viewpcgc.codec.training.loop import select_training_device, train_part
    from viewpcgc.codec.training.warm_start import find_start_config

    start = _find_start_weights(args.start)
    training_config = replace(parse_training_config(args), joint=args.joint_loss, start=start)
    device, configs = select_training_device(args.device), ARCHITECTURES[args.architecture or "standard"]
    if start is not None:
        start_configs = {part: find_start_config(open_weights(start), part) for part in args.part}
        configs = configs if args.architecture else start_configs
    switches: dict[str, Any] = {name: getattr(args, name) for name in (*SWITCHES, "view_resolution")}
    # Refuses bad data before any directory is made.
    (ColourSource if {*COLOUR} & {*args.part} else CropSource)(args.data)
    args.output.mkdir(parents=True, exist_ok=True)
    weights = args.export or args.output / "model.safetensors"
    # Files that name the old weights would no longer open.
    check_output(weights, args.model, start, *SHIPPED_MODELS.iterdir(), force=args.force)
    for part in args.part:
        config = configs[part]
        config = replace(config, **switches) if isinstance(config, LossyConfig) else config
        with show_progress(f"training {part}") as progress:
            train_part(args.output, part, config, training_config, device, progress)
    checkpoints = [Checkpoint.load(path) for part in PARTS if (path := args.output / f"{part}.safetensors").exists()]
    with create_atomic_path(weights, overwrite=args.force) as draft:
        export_model(
            checkpoints,
            draft,
            _select_base_weights(args.model or start, {checkpoint.part for checkpoint in checkpoints}),
        )
    result = {"weights": weights, "model": open_weights(weights).hash.hex()}
    (print_json if args.json else print_fields)(result | {f"{c.part} steps": c.steps for c in checkpoints})
    return 0
