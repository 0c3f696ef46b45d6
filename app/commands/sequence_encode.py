"""viewpcgc encode, for a directory of frames."""

import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from viewpcgc import codec
from viewpcgc.app.commands.console import print_fields, print_json, show_progress
from viewpcgc.app.commands.options import parse_settings
from viewpcgc.app.commands.sequence_info import format_sequence_fields
from viewpcgc.app.failures import annotate_errors


def run(args: Namespace, output: Path, settings: dict[str, Any]) -> int:
    """settings: the keywords of `encode_sequence`."""
    started = time.perf_counter()
    with annotate_errors(args.input), show_progress(f"Encoding {args.input.name}") as progress:
        result = codec.encode_sequence(
            args.input, output, columns=args.columns, overwrite=args.force, progress=progress, **settings
        )
    seconds = time.perf_counter() - started
    if args.json:
        outcome = {"target_met": result.target_met, "notes": result.notes, "seconds": seconds}
        print_json({"input": args.input, "output": output, **outcome, **result.info.as_dict()})
    else:
        fields = format_sequence_fields(result.info, parse_settings(args).typed_unit)
        print_fields({"wrote": output, **fields, "time": f"{seconds:.1f} s", "note": " ".join(result.notes)})
    return 0
