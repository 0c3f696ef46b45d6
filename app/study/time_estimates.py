"""How long work on a cloud is expected to take. Long work waits to be asked for."""

from collections.abc import Iterable

from viewpcgc.app.study.document import Document
from viewpcgc.app.study.runs import Run
from viewpcgc.codec.settings import Settings

MAX_AUTOMATIC_SECONDS = 10.0
ENCODING, COMPARING, MEASURING = 4e-6, 1e-6, 4e-6
"""Seconds a voxel on two cores: one plain encode; its D1; and the other figures with the check of the file."""
SCAN_FACTOR, TARGET_FACTOR, BOUND_FACTOR, HIGH_EFFORT_FACTOR = 3, 2, 1.5, 12
COLOUR_FRACTION = 0.4
MAX_SLOWDOWN = 3
"""A first run also compiles the kernels, so a time far above the usual is not believed."""


def estimate_compression_seconds(subject: Document, settings: Settings, runs: Iterable[Run] = ()) -> float:
    """From the quickest of this cloud's runs so far, of the same kind if there is one."""
    factor, usual = _factor(settings), ENCODING * _weight(subject)
    times = [(_factor(run.settings), run.encode_seconds) for run in runs if run.settings and not run.recoloured]
    alike = [time for time in times if time[0] == factor] or times
    plain = min((seconds / own for own, seconds in alike), default=usual)
    return factor * min(plain, MAX_SLOWDOWN * usual) + COMPARING * len(subject.cloud)


def estimate_recolouring_seconds(subject: Document) -> float:
    return COLOUR_FRACTION * ENCODING * _weight(subject)


def estimate_metrics_seconds(subject: Document) -> float:
    return MEASURING * _weight(subject)


def is_quick_to_describe(subject: Document) -> bool:
    """Finding the spacing takes about as long as a D1."""
    return COMPARING * len(subject.cloud) < MAX_AUTOMATIC_SECONDS


def _weight(subject: Document) -> float:
    return len(subject.cloud) * (1 if subject.layer.is_voxelised else SCAN_FACTOR)


def _factor(settings: Settings) -> float:
    effort = HIGH_EFFORT_FACTOR if settings.high_effort else 1
    if settings.size or settings.bpp or settings.psnr:
        return TARGET_FACTOR * effort
    return (BOUND_FACTOR if settings.max_error else 1) * effort
