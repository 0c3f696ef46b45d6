"""Training one part of a model, in a run that can be stopped and resumed."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from viewpcgc.codec.colour.learned.levels import ColourModel
from viewpcgc.codec.engines.devices import DeviceContext
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.models.registry import open_colour_weights, open_weights
from viewpcgc.codec.networks.build import Network, build_network, initialise_network
from viewpcgc.codec.networks.colour import ColourNetwork
from viewpcgc.codec.networks.config import SWITCHES, Config
from viewpcgc.codec.networks.octree import OctreeNetwork
from viewpcgc.codec.runtime.progress import Progress, ignore_progress
from viewpcgc.codec.training.checkpoint import Checkpoint
from viewpcgc.codec.training.colour_rows import RowStream
from viewpcgc.codec.training.colour_task import ColourTask
from viewpcgc.codec.training.data.colours import ColourSource
from viewpcgc.codec.training.lossy_task import JointLoss, LossyTask
from viewpcgc.codec.training.octree_task import OctreeTask
from viewpcgc.codec.training.optimiser import Optimiser
from viewpcgc.codec.training.scenes import SceneGenerator, SceneStream
from viewpcgc.codec.training.warm_start import initialise_from

_WARM_UP_STEPS, _DECAY_FRACTION, _REPORT_SECONDS = 60, 0.6, 20


@dataclass(frozen=True)
class TrainingConfig:
    """A run ends after `steps` or `minutes`, whichever comes first, counted across resumptions."""

    data: Sequence[Path]
    steps: float = math.inf
    minutes: float = math.inf
    crops: int = 3
    learning_rate: float = 2e-3
    workers: int = 0
    seed: int = 0
    joint: JointLoss = "A3"
    start: Path | None = None
    """Initial weights. The run then skips the rate ramp and the noisy latents that a new network needs."""

    def __post_init__(self) -> None:
        if min(self.steps, self.minutes, self.crops, self.learning_rate) <= 0 or min(self.workers, self.seed) < 0:
            raise SettingsError(
                f"steps ({self.steps}), minutes ({self.minutes}), crops ({self.crops}) and the learning rate "
                f"({self.learning_rate}) must be positive, and workers ({self.workers}) "
                f"and seed ({self.seed}) at least 0"
            )

    def compute_progress(self, state: Checkpoint) -> float:
        return max(state.steps / self.steps, state.seconds / 60 / self.minutes)


def select_training_device(name: str | None) -> torch.device:
    device_context = DeviceContext(name, large=True)
    device_context.log_notes()
    return torch.device(device_context.device)


def _load_or_create_checkpoint(path: Path, part: str, config: Config, training_config: TrainingConfig) -> Checkpoint:
    if not path.exists():
        torch.manual_seed(training_config.seed)
        if training_config.start is None:
            network = initialise_network(build_network(config))
        else:
            network = initialise_from(open_weights(training_config.start), part, config, training_config.data)
        weights = torch.nn.utils.parameters_to_vector(network.parameters())
        return Checkpoint(part, config, weights.detach())
    state = Checkpoint.load(path)
    if changed := [name for name in SWITCHES if getattr(state.config, name, None) != getattr(config, name, None)]:
        raise SettingsError(
            f"{path}: this run was started with other switches ({', '.join(changed)}); repeat them, or change -o"
        )
    return state


def _create_task_and_stream(
    network: Network, state: Checkpoint, training_config: TrainingConfig, device: torch.device, rng: np.random.Generator
) -> tuple[OctreeTask | LossyTask | ColourTask, Any]:
    """What gives a step's loss, and what it takes its batches from."""
    if isinstance(network, ColourNetwork):
        reference_model = ColourModel.from_weights(open_colour_weights()) if state.part == "inter" else None
        rows = RowStream(network, ColourSource(training_config.data), training_config.crops, rng, reference_model)
        return ColourTask(network, device), rows
    task: OctreeTask | LossyTask
    if isinstance(network, OctreeNetwork):
        task = OctreeTask(network, device, rng)
    else:
        task = LossyTask(network, device, rng, training_config.joint)
        task.log_beta.fill_(state.log_beta)
    generator = SceneGenerator(training_config.data, task.mix, training_config.crops, training_config.seed)
    return task, SceneStream(generator, task.prepare, training_config.workers, state.steps)


def train_part(
    directory: Path,
    part: str,
    config: Config,
    training_config: TrainingConfig,
    device: torch.device,
    progress: Progress = ignore_progress,
) -> None:
    """Keeps `PART.safetensors` and `PART.jsonl` in `directory`: its checkpoint and its log."""
    path = directory / f"{part}.safetensors"
    state = _load_or_create_checkpoint(path, part, config, training_config)
    if training_config.compute_progress(state) >= 1:
        return
    network, first_step = state.restore_network(), state.steps
    optimiser, rng = Optimiser(network, device), np.random.default_rng([training_config.seed, first_step])
    task, stream = _create_task_and_stream(network, state, training_config, device, rng)
    directory.mkdir(parents=True, exist_ok=True)
    history: dict[str, list[Tensor]] = defaultdict(list)

    def record() -> None:
        if not history:
            return
        state.weights = optimiser.master
        if isinstance(task, LossyTask):
            state.log_beta = float(task.log_beta)
        state.save(path)
        line = {"part": part, "step": state.steps, "seconds": round(state.seconds)}
        line |= {name: round(float(torch.stack(values).mean()), 5) for name, values in history.items()}
        history.clear()
        with (directory / f"{part}.jsonl").open("a") as log:
            print(json.dumps(line), file=log)

    with (
        closing(stream) as scenes,
        ExitStack() as ending,
    ):
        # Also on Ctrl+C, so that no work is lost.
        ending.callback(record)
        clock = reported = time.monotonic()
        while (finished := training_config.compute_progress(state)) < 1:
            progress(finished)
            loss, metrics = task.loss(scenes.take(), state.steps, 1 if training_config.start else finished)
            loss.backward()
            rate = min((state.steps - first_step + 1) / _WARM_UP_STEPS, (1 - finished) / _DECAY_FRACTION, 1)
            optimiser.step(training_config.learning_rate * rate)
            for name, value in {"loss": loss, **metrics}.items():
                history[name].append(value.detach())
            state.steps += 1
            # The first steps load data and compile kernels, which would eat a short run's schedule.
            state.seconds += (time.monotonic() - clock) * (state.steps > first_step + 3)
            clock = time.monotonic()
            if clock - reported > _REPORT_SECONDS:
                reported = clock
                record()
