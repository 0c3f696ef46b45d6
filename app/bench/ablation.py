"""The paper's three studies. Each variant retrains a model's stride-8 network, and is measured from real files.

All start from that model's weights: a short run from nothing would measure mostly its own noise.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from viewpcgc.app.bench.context import BenchCloud, run_round_trip
from viewpcgc.app.bench.table import BPP, Record, Table, average_known
from viewpcgc.codec.metrics import bd_rate, compare
from viewpcgc.codec.models.registry import load_model
from viewpcgc.codec.runtime.progress import Progress
from viewpcgc.codec.training.checkpoint import Checkpoint
from viewpcgc.codec.training.export import export_model
from viewpcgc.codec.training.loop import TrainingConfig, select_training_device, train_part

ALPHAS = (0.8, 1.3, 2.0, 3.0)
"""All of them fall at stride 8."""
VIEW_BPP = f"the view's {BPP}"
BASELINE = "baseline"
BASELINES: dict[str, dict[str, Any]] = {BASELINE: {}, "baseline, second seed": {"seed": 1}}
STUDIES: dict[str, dict[str, dict[str, Any]]] = {
    "modules": {
        "MRRM only": {"ccem": False, "qem": False},
        "CCEM only": {"mrrm": False, "qem": False},
        "VG-QEM only": {"mrrm": False, "ccem": False},
        "no VG-QEM": {"qem": False},
        "no CCEM": {"ccem": False},
        "no MRRM": {"mrrm": False},
        "no view": {"view": False},
    },
    "resolution": {f"view {side}": {"view_resolution": side} for side in (192, 512, 768, 1024)},
    "loss": {"A1": {"joint": "A1"}, "A2": {"joint": "A2"}},
}


@dataclass(frozen=True)
class Ablation:
    """Trained variants stay in `directory`, so studies share their baselines and a stopped one resumes."""

    directory: Path
    recipe: TrainingConfig
    clouds: list[Path]
    device: str | None

    def run(self, studies: list[str], jobs: int, progress: Progress) -> list[Table]:
        variants = BASELINES | {name: changes for study in studies for name, changes in STUDIES[study].items()}
        points: dict[str, list[Record]] = {}
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), torch.set_num_threads, (1,)) as pool:
            started = {pool.submit(self._measure, name, changes): name for name, changes in variants.items()}
            for future in as_completed(started):
                points[started[future]] = future.result()
                progress(len(points) / len(started))
        tables = [
            Table(study, f"Ablation: {study}", [_row(name, points) for name in BASELINES | STUDIES[study]])
            for study in studies
        ]
        return [
            *tables,
            Table("points", "Rate points", [p for name in variants for p in points[name]], printed=False),
        ]

    def _measure(self, name: str, changes: dict[str, Any]) -> list[Record]:
        switches = dict(changes)
        recipe = replace(
            self.recipe, seed=self.recipe.seed + switches.pop("seed", 0), joint=switches.pop("joint", "A3")
        )
        assert recipe.start is not None
        config = load_model(recipe.start, "cpu").get_lossy_network(8).config
        directory = self.directory / name.replace(",", "").replace(" ", "_")
        train_part(directory, "stride8", replace(config, **switches), recipe, select_training_device(self.device))
        weights = directory / "model.safetensors"
        checkpoint = Checkpoint.load(directory / "stride8.safetensors")
        export_model([checkpoint], weights, recipe.start)
        records = []
        for test_cloud in map(BenchCloud, self.clouds):
            for alpha in ALPHAS:
                original = test_cloud.cloud.points
                trip = run_round_trip(original, {"model": weights, "device": "cpu"}, alpha=alpha)
                records.append(
                    {
                        "variant": name,
                        "cloud": test_cloud.name,
                        "α": alpha,
                        BPP: 8 * trip.size / len(original),
                    }
                    | {VIEW_BPP: 8 * trip.info.section_bytes["view"] / len(original)}
                    | {"steps": checkpoint.steps, "D1, dB": compare(original, trip.decoded.points, d2=False).d1_psnr}
                )
        return records


def _row(name: str, points: dict[str, list[Record]]) -> Record:
    def curve(variant: str, cloud: str) -> list[tuple[float, float]]:
        return [(point[BPP], point["D1, dB"]) for point in points[variant] if point["cloud"] == cloud]

    clouds = dict.fromkeys(point["cloud"] for point in points[name])
    return {
        "variant": name,
        "D1 BD-rate, %": average_known(100 * bd_rate(curve(BASELINE, cloud), curve(name, cloud)) for cloud in clouds),
        "steps": points[name][0]["steps"],
        VIEW_BPP: average_known(point[VIEW_BPP] for point in points[name]),
    }
