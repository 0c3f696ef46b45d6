"""Output names: no two inputs share one, and none lands on an input."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from viewpcgc.app.batch.discovery import Source
from viewpcgc.app.batch.request import BatchRequest
from viewpcgc.codec.files.frames import fold_name

_SUFFIXES = {"vpc": ".vpc", "ply": ".ply", "figure": ".png"}


@dataclass(frozen=True)
class Job:
    """One source at one α, with the path of each kind of output, relative to the output folder."""

    source: Source
    alpha: float | None
    outputs: dict[str, str]


def name_jobs(sources: list[Source], request: BatchRequest) -> list[Job]:
    alphas = list(dict.fromkeys(request.alphas))
    rivals = Counter(_folded(source.relative.with_suffix("")) for source in sources)
    taken = {_folded(source.path.resolve()) for source in sources}
    jobs = []
    for source in sources:
        contested = rivals[_folded(source.relative.with_suffix(""))] > 1
        for stem in _stems(source.relative, contested):
            candidates = _jobs_named(stem, source, alphas, request)
            paths = {_folded((request.output / name).resolve()) for job in candidates for name in job.outputs.values()}
            if taken.isdisjoint(paths):
                break
        taken |= paths
        jobs += candidates
    return jobs


def _stems(relative: Path, contested: bool) -> Iterator[str]:
    """scan, then scan_las, then scan_las_2 and so on."""
    stem = relative.with_suffix("").as_posix()
    if not contested:
        yield stem
    stem += relative.suffix.replace(".", "_")
    yield stem
    yield from (f"{stem}_{number}" for number in count(2))


def _jobs_named(stem: str, source: Source, alphas: list[float], request: BatchRequest) -> list[Job]:
    if source.is_coded:
        return [Job(source, None, {"ply": stem + request.decoded_suffix})]
    labels: dict[float | None, str] = {alpha: f"_alpha{float(alpha)!r}".removesuffix(".0") for alpha in alphas}
    if len(alphas) < 2:
        labels = {alphas[0] if alphas else None: ""}
    return [
        Job(source, alpha, {kind: stem + label + _SUFFIXES[kind] for kind in request.outputs})
        for alpha, label in labels.items()
    ]


def _folded(path: Path) -> str:
    return fold_name(str(path))
