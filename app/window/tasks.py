"""The work that the window sends to its threads. Nothing here touches a widget."""

import gc
import importlib
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from viewpcgc.app import failures
from viewpcgc.app.study.document import Document, make_sample_document, open_document
from viewpcgc.app.study.runs import CodecOutput, Run, RunResult, complete_metrics, compress_document, open_codec_output
from viewpcgc.app.study.sequence_file import SequenceFile, SequenceFrame
from viewpcgc.codec.engines.devices import expect_many_jobs, get_gpu_names
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.codec.settings import Settings
from viewpcgc.widgets.scene.frame import draw_frame
from viewpcgc.widgets.scene.layer import make_layer
from viewpcgc.widgets.scene.pose import Pose, make_home_pose
from viewpcgc.widgets.scene.style import RenderStyle

if TYPE_CHECKING:
    from viewpcgc.codec.files.summary import CloudSummary


@cache
def load_drawing() -> None:
    """Imports and compiles what the first picture needs, so that the UI thread does not.

    Nothing here may touch Qt: PySide makes its classes on first use, and crashes if two threads do that at once.
    """
    importlib.import_module("pyvista.plotting")
    draw_frame(make_layer(np.zeros((1, 3)), None), Pose(), RenderStyle(), 8, 8)


@cache
def load_codec() -> dict[str, str]:
    """Returns the GPUs, from a device to its name."""
    expect_many_jobs()
    for module in ("viewpcgc.codec.encoder.pipeline", "viewpcgc.codec.metrics"):
        importlib.import_module(module)
    gpus = get_gpu_names()
    # A full collection over these libraries' objects would hold up every thread.
    gc.freeze()
    return gpus


def load_bd_rate(progress: Progress) -> None:
    """The plot wants it from the second run on, and its import would stall the UI thread."""
    from viewpcgc.codec.metrics import bd_rate

    bd_rate([], [])


def load_document(path: Path | None, runtime: Mapping[str, Any], progress: Progress) -> Document:
    """No path gives the sample."""
    document = open_document(path, runtime, progress) if path else _sample()
    load_drawing()
    return document


_sample = cache(make_sample_document)


def render_sample_preview(side: int) -> np.ndarray:
    document = _sample()
    pose = make_home_pose(document.layer.outline, document.up, 1)
    return draw_frame(document.layer, pose, RenderStyle("colour"), side, side).to_image()


def summarise_document(document: Document, progress: Progress) -> CloudSummary:
    from viewpcgc.codec.files.summary import summarise_cloud

    return summarise_cloud(document.cloud)


def run_compression(document: Document, settings: Settings, like: RunResult | None, progress: Progress) -> RunResult:
    """Loads the model first, so that the run's time is the encoder's alone."""
    from viewpcgc.codec.models.registry import load_model

    load_codec()
    load_model(**settings.runtime, preset=settings.preset)
    return compress_document(document, settings, progress, like)


def run_and_measure(document: Document, make: Callable[[Progress], RunResult], progress: Progress) -> RunResult:
    """With every figure at once, for a run that goes straight to the plot."""
    return complete_metrics(document, make(scale_progress(progress, 0, 0.6)), scale_progress(progress, 0.6, 1))


def recompute_result(document: Document, run: Run, runtime: Mapping[str, Any], progress: Progress) -> RunResult:
    if run.settings:
        result = run_compression(document, run.settings, None, progress)
        # A run from a saved study has no FileInfo, and another release may have made it.
        return replace(result, run=run) if run.info else result
    assert run.path is not None
    return replace(open_codec_output(document, CodecOutput(run.codec, run.path), runtime, progress), run=run)


def load_frame(
    source: Document | Path | None,
    file: SequenceFile | None,
    index: int,
    runtime: Mapping[str, Any],
    progress: Progress,
) -> SequenceFrame | Exception:
    """An error is returned, as one bad frame must not end playback."""
    try:
        if isinstance(source, Path):
            with failures.annotate_errors(source):
                source = open_document(source, runtime, progress)
        load_drawing()
        if file:
            return file.load_frame(index, source, progress)
    except Exception as error:
        return error
    assert source is not None
    return SequenceFrame(source)


def build_networks(settings: Settings, progress: Progress) -> None:
    """Each stride's network is built on first use. Built while the user looks, it delays no later α."""
    from viewpcgc.codec.models.registry import load_model
    from viewpcgc.codec.networks.config import DEFAULT_CONFIGS, LossyConfig

    model = load_model(**settings.runtime, preset=settings.preset)
    for config in DEFAULT_CONFIGS.values():
        progress(0)
        if isinstance(config, LossyConfig):
            model.get_lossy_network(config.stride)


def check_file(outcome: RunResult, progress: Progress) -> None:
    """Decodes the bytes as a recipient would, for the time, and checks that they give what the window shows."""
    from viewpcgc.codec import decode

    compressed, settings = outcome.compressed, outcome.run.settings
    assert compressed is not None and settings is not None
    start = time.perf_counter()
    decoded = decode(compressed.data, progress=progress, **settings.runtime)
    seconds = time.perf_counter() - start
    if not np.array_equal(decoded.points, compressed.decoded.points):
        raise ValueError(
            f"The file of {outcome.run.name} decodes to {len(decoded):,} points, "
            f"which differ from the {len(compressed.decoded):,} points shown."
        )
    outcome.run.decode_seconds = seconds
