"""Initialising a network from a weights file: at the same size, pruned (geometry) or widened (colour)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.models.weights import WeightsFile
from viewpcgc.codec.networks.build import Network, build_network, initialise_network
from viewpcgc.codec.networks.colour import HEAD_SHAPES, REFERENCE_VALUES, ColourNetwork
from viewpcgc.codec.networks.config import Config, InterColourConfig
from viewpcgc.codec.networks.layer import copy_dequantised_weights, list_named_layers
from viewpcgc.codec.networks.octree import OctreeNetwork
from viewpcgc.codec.training.channel_groups import describe_channel_groups
from viewpcgc.codec.training.channel_pruning import prune_into
from viewpcgc.codec.training.lossy_task import LossyTask
from viewpcgc.codec.training.octree_task import OctreeTask
from viewpcgc.codec.training.scenes import SceneGenerator

_CALIBRATION_SCENES, _CALIBRATION_CROPS = 4, 4


def find_start_config(weights: WeightsFile, part: str) -> Config:
    """Return the configuration that `part` has when it starts from `weights` at their own size."""
    source_part = _find_source_part(weights, part)
    config = weights.load_network(source_part).config
    return config if source_part == part else InterColourConfig(**vars(config))


def _find_source_part(weights: WeightsFile, part: str) -> str:
    return "colour" if part == "inter" and part not in weights.configs else part


@torch.no_grad()
def initialise_from(weights: WeightsFile, part: str, config: Config, data: Sequence[Path]) -> Network:
    """A trainable network of `config`. Pruning ranks channels on crops from the directories in `data`."""
    teacher = _load_trainable(weights, _find_source_part(weights, part))
    student = initialise_network(build_network(config))
    if isinstance(teacher, ColourNetwork) or isinstance(student, ColourNetwork):
        _widen_into(student, teacher)
    elif describe_channel_groups(teacher.config) == describe_channel_groups(student.config):
        copy_dequantised_weights(student, weights.load_network(part))
    else:
        prune_into(student, teacher, lambda: _run_calibration(teacher, data))
    if isinstance(teacher, OctreeNetwork | ColourNetwork):
        vars(student)["head"] = teacher.head
    return student


def _load_trainable(weights: WeightsFile, part: str) -> Network:
    quantised = weights.load_network(part)
    network = initialise_network(build_network(quantised.config))
    copy_dequantised_weights(network, quantised)
    if isinstance(network, OctreeNetwork):
        network.head.load_quantised(weights.head)
    elif isinstance(network, ColourNetwork):
        tables = {
            name: weights.get_tensor(f"{part}.head.{name}", shape, np.float32) for name, shape in HEAD_SHAPES.items()
        }
        network.head.load_tables(tables)
    return network


def _widen_into(student: Network, teacher: Network) -> None:
    """`student` then computes what `teacher` does, as no new channel or block feeds an old channel."""
    old_layers, new_layers = dict(list_named_layers(teacher)), dict(list_named_layers(student))
    for name, old in old_layers.items():
        new_shape = new_layers[name].shape if name in new_layers else (0, 0, 0)
        if np.less(new_shape, old.shape).any():
            raise SettingsError(f"colour cannot be pruned: {name} has the shape {old.shape} and would get {new_shape}")
    for name, layer in new_layers.items():
        if name in old_layers:
            old = old_layers[name]
            _, input_count, output_count = old.shape
            layer.weight.data[:, :output_count] = 0
            inputs = torch.arange(input_count)
            if name.endswith(".enter") and type(student.config) is not type(teacher.config):
                # An inter trunk reads the prediction's luma between luma and chroma.
                inputs[getattr(teacher, name.removesuffix(".enter")).intra_values :] += REFERENCE_VALUES
            layer.weight.data[inputs, :output_count] = old.weight
            layer.bias.data[:output_count] = old.bias
        elif layer.kind == "residual":
            layer.weight.data.zero_()


def _run_calibration(network: Network, data: Sequence[Path]) -> None:
    assert not isinstance(network, ColourNetwork)
    device, rng = torch.device("cpu"), np.random.default_rng(0)
    task: OctreeTask | LossyTask
    if isinstance(network, OctreeNetwork):
        task = OctreeTask(network, device, rng)
    else:
        task = LossyTask(network, device, rng, "A3")
    generator = SceneGenerator(data, task.mix, _CALIBRATION_CROPS, seed=0)
    for index in range(_CALIBRATION_SCENES):
        task.loss(task.prepare(generator.make(index)), step=0, finished=1)  # type: ignore[arg-type]
