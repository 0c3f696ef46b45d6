"""viewpcgc decode, for a sequence file."""

import math
import time
from argparse import Namespace
from contextlib import closing
from dataclasses import dataclass, field
from itertools import batched, chain
from pathlib import Path
from typing import Any

from viewpcgc import codec
from viewpcgc.app.commands.console import check_output, print_fields, print_json, show_progress
from viewpcgc.app.commands.options import get_runtime_options
from viewpcgc.app.failures import annotate_errors
from viewpcgc.codec.container.sequence_info import format_frames
from viewpcgc.codec.errors import CorruptFileError
from viewpcgc.codec.files import WRITE_SUFFIXES
from viewpcgc.codec.files.frames import make_file_stems, write_frame
from viewpcgc.codec.runtime.pools import map_tasks
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.codec.runtime.sequence_pool import create_sequence_pool

_MAX_TASKS = 256  # Each task reads the frame index.


@dataclass
class _DecodeResult:
    points: int = 0
    left_out: dict[str, None] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _DecodeTask:
    """outputs: the absolute path of each frame, by index. A corrupt frame does not stop the others."""

    source: Path
    outputs: dict[int, Path]
    runtime: dict[str, Any]
    overwrite: bool

    def __call__(self, progress: Progress) -> _DecodeResult:
        result, count = _DecodeResult(), len(self.outputs)
        with codec.open_sequence(self.source, **self.runtime) as reader:
            for position, (index, path) in enumerate(self.outputs.items()):
                try:
                    cloud = reader.read_frame(index, scale_progress(progress, position / count, (position + 1) / count))
                except CorruptFileError as error:
                    result.errors[index] = str(error.__cause__)
                    continue
                path.parent.mkdir(exist_ok=True)
                left_out = write_frame(path, cloud, overwrite=self.overwrite)
                result.points += len(cloud)
                result.left_out |= dict.fromkeys([*cloud.left_out, *left_out])
        return result


def run(args: Namespace) -> int:
    started = time.perf_counter()
    output = args.output or args.input.with_name(f"{args.input.stem}_decoded")
    with annotate_errors(args.input), codec.open_sequence(args.input) as reader:
        names, references = reader.names, reader.references
    outputs = _name_outputs(args, output, names)
    tasks = _split_tasks(args, outputs, references)
    with (
        annotate_errors(args.input),
        closing(create_sequence_pool(args.jobs, args.scheduler, len(tasks), len(outputs))) as pool,
        show_progress(f"Decoding {args.input.name}") as progress,
    ):
        results = [result for _, result in sorted(map_tasks(pool, tasks, progress), key=lambda pair: pair[0])]
    if errors := {index: cause for result in results for index, cause in result.errors.items()}:
        raise CorruptFileError(
            f"{args.input}: {format_frames(errors, names)} cannot be decoded: {errors[min(errors)]}. "
            f"Frames written: {len(outputs) - len(errors):,} of {len(outputs):,}"
        )
    points = sum(result.points for result in results)
    left_out = [*dict.fromkeys(item for result in results for item in result.left_out)]
    if args.json:
        files = {"input": args.input, "output": output, "frame_count": len(outputs), "files": [*outputs.values()]}
        print_json({**files, "points": points, "left_out": left_out, "seconds": time.perf_counter() - started})
    else:
        counts = {"frames": f"{len(outputs):,}", "points": f"{points:,}"}
        print_fields({"wrote": output, **counts, "left out": "; ".join(left_out)})
    return 0


def _name_outputs(args: Namespace, output: Path, names: list[str]) -> dict[int, Path]:
    """Return the path of each selected frame, after checking that all of them may be written."""
    indices = range(len(names))[args.frames or slice(None)]
    if not indices:
        raise ValueError(f"{args.input}: --frames selects none of its frames, which are 0 to {len(names) - 1}")
    if output.suffix.lower() in WRITE_SUFFIXES and not output.is_dir():
        if len(indices) > 1:
            raise ValueError(f"{output}: {len(indices):,} frames need a directory; --frames N selects one for a file")
        check_output(output, args.input, args.model, force=args.force)
        return {indices[0]: output}
    stems = make_file_stems(names)
    outputs = {index: output / f"{stems[index]}.{args.format or 'ply'}" for index in indices}
    if output.exists() and not output.is_dir():
        raise ValueError(f"{output}: is a file, and a sequence is decoded into a directory")
    for path in outputs.values() if output.is_dir() else [output]:
        check_output(path, args.input, args.model, force=args.force)
    return outputs


def _split_tasks(args: Namespace, outputs: dict[int, Path], references: list[tuple[int, ...]]) -> list[_DecodeTask]:
    """Split the frames only where no reference crosses, so that no frame is decoded twice."""
    starts = [*range(len(references))]
    for index, frame_references in enumerate(references):
        for reference in frame_references:
            later = max(index, reference)
            starts[later] = min(starts[later], index, reference)
    for index in reversed(range(len(starts) - 1)):
        starts[index] = min(starts[index], starts[index + 1])
    groups: list[list[int]] = []
    for index in outputs:
        if not groups or starts[index] == index:
            groups.append([])
        groups[-1].append(index)
    runtime = get_runtime_options(args) | {"model": args.model and args.model.absolute()}
    return [
        _DecodeTask(args.input.absolute(), {i: outputs[i].absolute() for i in chain(*batch)}, runtime, args.force)
        for batch in batched(groups, math.ceil(len(groups) / _MAX_TASKS), strict=False)
    ]
