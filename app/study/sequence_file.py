"""A sequence file that is open in the window, and the loading of one frame with its reconstruction."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from viewpcgc import codec
from viewpcgc.app.failures import annotate_errors
from viewpcgc.app.study.document import Document, make_document
from viewpcgc.app.study.runs import RunResult, compare_with_original
from viewpcgc.codec.errors import EmptyCloudError
from viewpcgc.codec.runtime.progress import Progress


@dataclass(frozen=True, eq=False)
class SequenceFrame:
    """The original with its reconstruction, or either alone as `document`."""

    document: Document
    result: RunResult | None = None

    @cached_property
    def memory(self) -> int:
        parts: list[object] = [self.document.cloud, self.document.layer]
        if self.result:
            parts += [self.result.cloud, self.result.original, self.result.layer]
        values = [value for part in parts for value in (*vars(part).values(), *vars(part)["properties"].values())]
        return sum({id(value): value.nbytes for value in values if isinstance(value, np.ndarray)}.values())


class SequenceFile:
    """Its frames must be read from one thread. is_temporary: the window encoded it, and closing deletes it."""

    def __init__(self, path: Path, runtime: Mapping[str, Any], *, is_temporary: bool = False) -> None:
        self.path, self.is_temporary = path, is_temporary
        with annotate_errors(path):
            self.reader = codec.open_sequence(path, **runtime)
        self.size = path.stat().st_size

    @property
    def mbps(self) -> float:
        return 8e-6 * self.size * self.reader.fps / len(self.reader)

    def load_frame(self, index: int, original: Document | None, progress: Progress) -> SequenceFrame:
        """With an `original`, the frame is its reconstruction, and has D1 and luma PSNR."""
        started = time.perf_counter()
        with annotate_errors(self.path):
            cloud, info = self.reader.read_frame(index, progress), self.reader.describe_frame(index)
        seconds, name = time.perf_counter() - started, self.reader.names[index]
        if info is None:
            raise EmptyCloudError(f"frame {index} ({name!r}) is empty")
        if original is None:
            document = replace(make_document(cloud, self.path), frame_name=name, size=info.size, info=info)
            return SequenceFrame(replace(document, view=cloud.view, decode_seconds=seconds))
        result = compare_with_original(original, "", cloud, original.build_layer(cloud, related=True))
        run, result.view = result.run, cloud.view
        run.label, run.info, run.decode_seconds = "Sequence" if self.is_temporary else self.path.name, info, seconds
        run.size, run.bpp, run.geometry_bpp = info.size, info.bpp, info.geometry_bpp
        if result.has_colour:
            from viewpcgc.codec.metrics import colour_psnr

            points = original.layer.points, result.layer.points
            colour = colour_psnr(*map(codec.PointCloud, points, (original.cloud.colours, cloud.colours)))
            run.quality = replace(run.quality, luma_psnr=colour.luma, yuv_psnr=colour.yuv)
        return SequenceFrame(original, result)

    def close(self) -> None:
        self.reader.close()
        if self.is_temporary:
            self.path.unlink(missing_ok=True)
