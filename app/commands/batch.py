"""viewpcgc batch"""

import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from viewpcgc.app import batch
from viewpcgc.app.commands.console import print_json, show_progress
from viewpcgc.app.commands.options import (
    add_codec_options,
    add_columns_option,
    add_output_options,
    add_runtime_options,
    parse_settings,
)
from viewpcgc.app.commands.sequence_options import add_pool_options
from viewpcgc.codec.files import WRITE_SUFFIXES
from viewpcgc.codec.runtime.progress import Progress

HELP = "encode or decode whole folders; run it again to resume"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", type=Path, nargs="+", metavar="IN", help="files or folders; .vpc files are decoded")
    add("-o", "--output", type=Path, required=True, metavar="OUT_DIR", help="mirrors the input's sub-folders")
    add(
        "--outputs",
        nargs="+",
        choices=batch.OUTPUT_KINDS,
        default=["vpc"],
        help="what to write for each cloud",
    )
    formats = [suffix[1:] for suffix in WRITE_SUFFIXES]
    add("--format", choices=formats, default="ply", help="what .vpc files are decoded to")
    add("--shared-grid", action="store_true", help="one grid for all inputs, so that frames do not shimmer")
    add_pool_options(parser, "files")
    add_output_options(parser)
    add_columns_option(parser)
    add_codec_options(parser, several_alphas=True)
    add_runtime_options(parser)


def run(args: Namespace) -> int:
    request = batch.BatchRequest(
        inputs=tuple(args.inputs),
        output=args.output,
        settings=parse_settings(args),
        alphas=tuple(args.alphas),
        outputs=tuple(args.outputs),
        decoded_suffix=f".{args.format}",
        shared_grid=args.shared_grid,
        overwrite=args.force,
        scheduler=args.scheduler,
        jobs=args.jobs,
        columns=tuple(args.columns),
    )
    with _interruptible() as interrupted, show_progress("Batch") as progress:
        log = _Log(progress, quiet=args.json)
        rows = batch.run_batch(request, log.show, interrupted)

    counts, report = Counter(row.status for row in rows), args.output / batch.REPORT_NAME
    if args.json:
        print_json({"report": report, "counts": counts, "ignored": log.ignored, "rows": [*map(asdict, rows)]})
    else:
        print(f"{', '.join(f'{count} {status}' for status, count in counts.items())}; see {report}")
    if counts["cancelled"]:
        raise KeyboardInterrupt
    return 1 if counts["failed"] else 0


@contextmanager
def _interruptible() -> Iterator[Callable[[], bool]]:
    """The first Ctrl-C lets the batch stop in order and write its report. A second does not wait."""
    times: list[float] = []

    def ask(number: int, _frame: object) -> None:
        times.append(time.monotonic())
        if times[-1] - times[0] > 0.5:  # one request may arrive twice: directly, and through the process group
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    before = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lambda: bool(times)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Log:
    """A line for each finished job above a bar for the whole. Failures go to standard error."""

    def __init__(self, progress: Progress, quiet: bool) -> None:
        self.ignored: tuple[Path, ...] = ()
        self._progress, self._quiet = progress, quiet
        self._running: dict[int, float] = {}
        self._finished = self._total = 0

    def show(self, event: batch.Event) -> None:
        match event:
            case batch.Planned(jobs, ignored):
                self._total, self.ignored = len(jobs), ignored
                if ignored:
                    names = ", ".join(path.name for path in ignored[:5]) + ", ..." * (len(ignored) > 5)
                    self._say(f"passing over {len(ignored)} that hold no point cloud: {names}")
            case batch.Advanced(index, share):
                self._running[index] = share
            case batch.Finished(index, row):
                self._running.pop(index, None)
                self._finished += 1
                self._show_row(row)
        self._progress((self._finished + sum(self._running.values())) / self._total)

    def _show_row(self, row: batch.Row) -> None:
        if row.status == "failed":
            self._say(f"viewpcgc: {row.message}", failure=True)
        elif row.status != "cancelled":
            parts = [
                f"[{self._finished}/{self._total}] {' '.join(row.outputs)}",
                "" if row.bpp is None else f"{row.bpp:.4f} bpp",
                "" if row.d1_psnr is None else f"{row.d1_psnr:.2f} dB",
                "already done" if row.status == "skipped" else row.message,
            ]
            self._say("  ".join(filter(None, parts)))

    def _say(self, line: str, failure: bool = False) -> None:
        from tqdm import tqdm

        if failure or not self._quiet:
            tqdm.write(line, sys.stderr if failure else sys.stdout)
