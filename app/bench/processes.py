"""What needs a process of its own: whole commands, batch and the window."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from viewpcgc.app.anchors import get_anchor_rows
from viewpcgc.app.bench.context import BenchContext, PartSkipped, memoise, time_call
from viewpcgc.app.bench.speed import compare_with_gpcc
from viewpcgc.app.bench.table import DECODE, ENCODE, PEAK, Record, Table
from viewpcgc.app.desktop import has_display
from viewpcgc.codec.files import write_cloud
from viewpcgc.codec.runtime.threads import count_cores

BATCH_FILES = 8


def run_commands(context: BenchContext) -> Iterator[Table]:
    rows = [measure_command(context, "--help", ["--help"], context.repeats), *measure_round_trip_commands(context)]
    rows += [
        row | {"command": f"{row['command']}, geometry only"}
        for row in measure_round_trip_commands(context, "--geometry-only")
    ]
    yield Table("commands", f"Whole processes, file to file, on {context.reference.name}", rows)
    yield Table("commands_against_gpcc", "Whole processes with no setting", [measure_process_times(context)])


def run_first_run(context: BenchContext) -> Iterator[Table]:
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for name, arguments in _list_round_trip_commands(context, Path(directory)).items():
            empty_cache = {"NUMBA_CACHE_DIR": str(Path(directory, f"{name}-kernels"))}
            rows.append(measure_command(context, name, arguments, 1, empty_cache))
    yield Table("first_run", "Whole processes that must compile every kernel", rows)


def measure_process_times(context: BenchContext) -> Record:
    """Encoding and decoding the reference cloud with no setting, against G-PCC at its highest rate."""
    encode, decode = measure_round_trip_commands(context)
    row = {"case": "whole process, no setting", ENCODE: encode["seconds"], DECODE: decode["seconds"]}
    anchors = get_anchor_rows("gpcc_whole", context.reference.name)
    finest = max(anchors, key=lambda anchor: float(anchor["bpp"]), default=None)
    return row | compare_with_gpcc(row, finest, context.measure_yardstick())


@memoise
def measure_round_trip_commands(context: BenchContext, *encode_options: str) -> list[Record]:
    context.warm_up()  # Fills the kernel cache that the commands read.
    with tempfile.TemporaryDirectory() as directory:
        commands = _list_round_trip_commands(context, Path(directory), *encode_options)
        return [measure_command(context, name, arguments, context.repeats) for name, arguments in commands.items()]


def _list_round_trip_commands(context: BenchContext, directory: Path, *encode_options: str) -> dict[str, list[Any]]:
    reference, coded = context.reference, directory / "cloud.vpc"
    source = reference.path
    if reference.cloud.properties or source.suffix.lower() == ".vpc":
        write_cloud(source := directory / "source.ply", reference.without_properties)
    return {
        "encode": ["encode", source, "-f", "-o", coded, *_format_options(context.settings), *encode_options],
        "decode": ["decode", coded, "-f", "-o", directory / "cloud.ply", *_format_options(context.runtime)],
    }


def run_batch(context: BenchContext) -> Iterator[Table]:
    source = context.reference.path
    context.warm_up()
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        frames = Path(directory, "frames")
        frames.mkdir()
        for number in range(BATCH_FILES):
            shutil.copyfile(source, frames / f"{number}{source.suffix}")
        arguments = ["batch", frames, "-o", Path(directory, "out"), *_format_options(context.settings)]
        for name in ("first run", "resumed, with nothing left to do"):
            before = _children_seconds()
            seconds = measure_command(context, name, arguments, 1)["seconds"]
            rows.append({"run": name, "seconds": seconds, "busy cores": (_children_seconds() - before) / seconds})
    yield Table("batch", f"A batch of {BATCH_FILES} copies of {context.reference.name}, on {count_cores()} cores", rows)


def run_window(context: BenchContext) -> Iterator[Table]:
    if not has_display():
        raise PartSkipped("it needs a display, which xvfb-run -a gives")
    figures = call_in_subprocess(_measure_window, context.reference.path)
    rows = [{"figure": name, "value": value} for name, value in figures.items()]
    yield Table("window", f"The window, with {context.reference.name}", rows)


def _measure_window(path: Path) -> dict[str, float]:
    from viewpcgc.app.bench.window import measure_window

    return measure_window(path)


def call_in_subprocess(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _format_options(settings: dict[str, Any]) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items() if value is not None]


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure_command(
    context: BenchContext, name: str, arguments: list[Any], repeats: int, environment: dict[str, str] | None = None
) -> Record:
    def run() -> float:
        command = [sys.executable, "-m", "viewpcgc.app.with_peak_memory", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (environment or {}))
        if done.returncode:
            raise ChildProcessError(f"{name}: {done.stderr.strip()}")
        return float(done.stdout.splitlines()[-1])

    context.announce(name)
    seconds, peaks = zip(*(time_call(run) for _ in range(repeats)))
    return {"command": name, "seconds": median(seconds), PEAK: max(peaks)}
