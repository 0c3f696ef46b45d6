"""Frames in, one .vpc file out, and back. docs/sequences.md describes the parameters and the guarantees."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from viewpcgc.codec.container.source import FileSource
from viewpcgc.codec.decoder.sequence import SequenceReader
from viewpcgc.codec.encoder.sequence.settings import DEFAULT_FPS, DEFAULT_INTRA_PERIOD, SequenceSettings
from viewpcgc.codec.results import CompressedSequence
from viewpcgc.codec.runtime.progress import Progress, ignore_progress, make_monotonic
from viewpcgc.codec.settings import Settings

if TYPE_CHECKING:
    from viewpcgc.codec.encoder.sequence.sources import SequenceInput


def encode_sequence(
    frames: SequenceInput,
    output: str | os.PathLike[str],
    *,
    fps: float = DEFAULT_FPS,
    mbps: float | None = None,
    intra_period: int = DEFAULT_INTRA_PERIOD,
    names: Sequence[str] | None = None,
    columns: Sequence[str] = (),
    overwrite: bool = True,
    jobs: int | None = 1,
    scheduler: str | None = None,
    progress: Progress = ignore_progress,
    **settings: Any,
) -> CompressedSequence:
    """Write a directory of frames, or an iterable of paths, clouds or N×3 arrays, to the file `output`.

    The other keywords are those of `Settings`. After an interruption, the same call resumes.
    """
    sequence_settings = SequenceSettings(Settings(**settings), fps, mbps, intra_period)
    from viewpcgc.codec.encoder.sequence.pipeline import SequenceEncoder, check_sequence_output
    from viewpcgc.codec.encoder.sequence.sources import list_frames

    with tempfile.TemporaryDirectory(prefix="viewpcgc-") as scratch:
        sources, notes = list_frames(frames, names, columns, Path(scratch))
        check_sequence_output(Path(output), sources, overwrite)
        encoder = SequenceEncoder(sources, Path(output), sequence_settings, Path(scratch), make_monotonic(progress))
        result = encoder.encode(jobs, scheduler, overwrite)
    result.notes[:0] = notes
    progress(1.0)
    return result


def open_sequence(
    source: FileSource, *, model: str | Path | None = None, device: str | None = None, engine: str = "builtin"
) -> SequenceReader:
    """Open a sequence file from its path, its bytes or a binary file. Only its index is read."""
    return SequenceReader(source, {"model": model, "device": device, "engine": engine})
