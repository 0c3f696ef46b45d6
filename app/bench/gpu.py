"""A GPU against the CPU: whether both write and read the same files, and how long each takes."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from viewpcgc import codec
from viewpcgc.app.bench.context import BenchContext, PartSkipped, extract_warm_up_patch
from viewpcgc.app.bench.processes import measure_command
from viewpcgc.app.bench.table import DECODE, ENCODE, Record, Table
from viewpcgc.codec.engines.devices import get_gpu_names
from viewpcgc.codec.files import read_cloud, write_cloud

HIGH_EFFORT_POINTS = 30_000
"""High effort takes minutes for a whole cloud on a CPU, so it is timed on a patch."""


@dataclass(frozen=True)
class _Case:
    """flags: the fields of `Settings` that are true, which are also the command's options."""

    name: str
    path: Path
    flags: tuple[str, ...]


def run_gpu(context: BenchContext) -> Iterator[Table]:
    gpu = _select_gpu(context)
    reference, agreement_rows, time_rows = context.reference, [], []
    with tempfile.TemporaryDirectory() as directory:
        patch_path = Path(directory, "patch.ply")
        write_cloud(patch_path, extract_warm_up_patch(reference.cloud.points, HIGH_EFFORT_POINTS))
        cases = [
            _Case("geometry", reference.path, ("geometry_only",)),
            *[_Case("with colour", reference.path, ())] * (reference.cloud.colours is not None),
            _Case("lossless geometry", reference.path, ("geometry_only", "lossless")),
            _Case("high effort, on a patch", patch_path, ("geometry_only", "high_effort")),
        ]
        for case in cases:
            cloud, files = read_cloud(case.path), {}
            for device in (gpu, "cpu"):
                files[device], row = _measure_case(context, case, cloud, device, Path(directory))
                time_rows.append(row)
            agreement_rows.append(_compare_devices(context, case, files[gpu], files["cpu"], gpu))
    yield Table("gpu_agreement", f"{get_gpu_names().get(gpu, gpu)} against the CPU", agreement_rows)
    yield Table("gpu_times", f"Times on each device, for {reference.name}", time_rows)
    if failed := [row["case"] for row in agreement_rows if not all(row.values())]:
        raise OSError(f"{gpu} and the CPU disagree in: {', '.join(failed)}")


def _select_gpu(context: BenchContext) -> str:
    device = context.runtime["device"]
    if device not in (None, "auto", "cpu"):
        return device
    if device == "cpu" or not get_gpu_names():
        raise PartSkipped("it needs a CUDA GPU")
    return next(iter(get_gpu_names()))


def _get_runtime(context: BenchContext, device: str) -> dict[str, Any]:
    return context.runtime | {"device": device}


def _measure_case(
    context: BenchContext, case: _Case, cloud: codec.PointCloud, device: str, directory: Path
) -> tuple[bytes, Record]:
    """The file that `device` writes, and its warm and whole-process times."""
    context.announce(f"{case.name} on {device}")
    runtime = _get_runtime(context, device)
    flags: dict[str, Any] = dict.fromkeys(case.flags, True)
    encode = partial(codec.encode, cloud, **runtime, **flags)
    data = encode()  # The first calls load weights and compile kernels.
    decode = partial(codec.decode, data, **runtime)
    decode()
    row = {"case": case.name, "device": device, "points": len(cloud), "bytes": len(data)}
    row |= {f"warm {ENCODE}": context.measure_seconds(encode), f"warm {DECODE}": context.measure_seconds(decode)}
    options = ["-f", *(f"--{name}={value}" for name, value in runtime.items() if value is not None)]
    coded_path, encode_options = directory / "cloud.vpc", [f"--{flag.replace('_', '-')}" for flag in case.flags]
    commands = {
        ENCODE: ["encode", case.path, "-o", coded_path, *options, *encode_options],
        DECODE: ["decode", coded_path, "-o", directory / "decoded.ply", *options],
    }
    for column, arguments in commands.items():
        row[f"whole process {column}"] = measure_command(context, case.name, arguments, context.repeats)["seconds"]
    return data, row


def _compare_devices(context: BenchContext, case: _Case, gpu_file: bytes, cpu_file: bytes, gpu: str) -> Record:
    on_gpu, on_cpu = (codec.decode(gpu_file, **_get_runtime(context, device)) for device in (gpu, "cpu"))
    same_colours = on_cpu.colours is None or np.array_equal(np.asarray(on_gpu.colours), on_cpu.colours)
    row = {"case": case.name, "same decoded cloud": np.array_equal(on_gpu.points, on_cpu.points) and same_colours}
    # High effort searches in floating point, so each device may write a different file.
    return row if "high_effort" in case.flags else row | {"same bytes": gpu_file == cpu_file}
