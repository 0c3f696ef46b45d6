"""viewpcgc compare, where each side is a sequence file or a directory of frames."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from viewpcgc import codec
from viewpcgc.app.commands.console import print_fields, print_json, print_table, show_progress
from viewpcgc.app.commands.options import get_runtime_options
from viewpcgc.app.failures import annotate_errors
from viewpcgc.codec.container.sequence_info import SequenceInfo
from viewpcgc.codec.container.source import is_sequence
from viewpcgc.codec.errors import EmptyCloudError
from viewpcgc.codec.files.frames import find_frames, match_frames

_PSNR_COLUMNS = {"d1_psnr": "D1", "d2_psnr": "D2", "luma_psnr": "luma", "yuv_psnr": "YUV", "view_psnr": "view"}
_PSNR_NAMES = (*_PSNR_COLUMNS, "u_psnr", "v_psnr")

type CloudLoader = Callable[[Path], codec.PointCloud]
type Measure = Callable[[codec.PointCloud, codec.PointCloud], dict[str, Any]]


@dataclass(frozen=True)
class _Frames:
    names: list[str]
    read_frame: Callable[[int], codec.PointCloud]
    info: SequenceInfo | None = None


def run(args: Namespace, load_original: CloudLoader, load_other: CloudLoader, measure: Measure) -> int:
    """measure: returns the metrics of one pair of clouds."""
    rows = []
    with ExitStack() as stack, show_progress("Comparing") as progress:
        original = _open_frames(args.original, args, load_original, stack)
        other = _open_frames(args.other, args, load_other, stack)
        with annotate_errors(args.original):
            original_indices = match_frames(original.names, other.names)
        for index, original_index in enumerate(original_indices):
            a, b = original.read_frame(original_index), other.read_frame(index)
            if bool(len(a)) != bool(len(b)):
                raise ValueError(f"frame {index} ({other.names[index]!r}) has {len(a):,} points in A, {len(b):,} in B")
            size = other.info and other.info.frames[index].size
            metrics = measure(a, b) if len(a) else {"points_a": 0, "points_b": 0}
            rows.append({"index": index, "name": other.names[index], "bytes": size, **metrics})
            progress(len(rows) / len(other.names))
    values = {name: [row[name] for row in rows if row.get(name) is not None] for name in (*_PSNR_NAMES, "max_error")}
    summary = {name: fmean(values[name]) if values[name] else None for name in _PSNR_NAMES}
    summary["max_error"] = max(values["max_error"], default=0.0)
    if args.json:
        rates = {"mbps": other.info and other.info.mbps, "bpp": other.info and other.info.bpp}
        print_json({"frame_count": len(rows), **summary, **rates, "frames": rows})
        return 0
    mean_size = other.info and fmean(frame.size for frame in other.info.frames)
    print_table([*map(_format_row, rows), _format_row(summary | {"bytes": mean_size, "max_error": None})])
    print()
    bitrate = other.info and f"{other.info.mbps:.4g} Mbit/s; {other.info.bpp:.4f} bpp"
    print_fields({"largest error": f"{summary['max_error']:.6g}", "bitrate": bitrate})
    return 0


def _open_frames(path: Path, args: Namespace, load_cloud: CloudLoader, stack: ExitStack) -> _Frames:
    if path.is_dir():
        paths, _ = find_frames(path)

        def load_frame(index: int) -> codec.PointCloud:
            try:
                return load_cloud(paths[index])
            except EmptyCloudError:
                return codec.PointCloud(np.empty((0, 3)))

        return _Frames([frame.stem for frame in paths], load_frame)
    if not is_sequence(path):
        raise ValueError(f"{path}: is a single cloud; compare a sequence with a sequence file or a directory of frames")
    with annotate_errors(path):
        reader = stack.enter_context(codec.open_sequence(path, **get_runtime_options(args)))
        return _Frames(reader.names, reader.read_frame, reader.info)


def _format_row(row: dict[str, Any]) -> dict[str, str]:
    formats = {"bytes": ("bytes", ",.0f")} | {name: (f"{label} dB", ".2f") for name, label in _PSNR_COLUMNS.items()}
    formats["max_error"] = "largest error", ".4g"
    cells = {label: format(row[name], spec) for name, (label, spec) in formats.items() if row.get(name) is not None}
    return {"frame": str(row.get("index", "mean")), "name": row.get("name", ""), **cells}
