"""From a run's checkpoints to one integer weights file."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save

from viewpcgc.codec.engines.quantised_linear import QuantisedLinear
from viewpcgc.codec.entropy.tables import LOGIT_STEPS, MAX_LOGIT, ONE, SCALE_CLASSES
from viewpcgc.codec.errors import ModelError
from viewpcgc.codec.files.atomic import write_atomically
from viewpcgc.codec.models.registry import open_weights
from viewpcgc.codec.networks.colour import ColourNetwork
from viewpcgc.codec.networks.layer import list_named_layers
from viewpcgc.codec.networks.octree import OctreeNetwork
from viewpcgc.codec.networks.quantiser import MAX_SYMBOL
from viewpcgc.codec.training.checkpoint import Checkpoint
from viewpcgc.codec.training.objective import scale_to_sigma


def build_gaussian_table() -> np.ndarray:
    """(SCALE_CLASSES, symbols) counts. A little weight goes to wider Gaussians, as real latents have long tails."""
    width = scale_to_sigma(2 * torch.arange(SCALE_CLASSES, dtype=torch.float64) - 63.5)[:, None]
    edges = torch.arange(-MAX_SYMBOL, MAX_SYMBOL + 2) - 0.5
    mass = sum(
        fraction * torch.special.ndtr(edges / (width * wider)).diff() for fraction, wider in ((0.995, 1), (0.005, 2))
    )
    return torch.as_tensor(4 * ONE * mass).round().int().numpy() + 1


def build_sigmoid_table() -> np.ndarray:
    logits = torch.arange(-MAX_LOGIT, MAX_LOGIT + 1, dtype=torch.float64) / LOGIT_STEPS
    return (ONE * logits.sigmoid()).round().int().numpy()


def export_model(checkpoints: Sequence[Checkpoint], path: Path, others: Path | None = None) -> None:
    """Parts that have no checkpoint come from the weights file `others`."""
    tensors, configs = {}, {}
    if others is not None:
        weights, replaced = open_weights(others), tuple(f"{checkpoint.part}." for checkpoint in checkpoints)
        tensors = {name: tensor for name, tensor in weights.tensors.items() if not name.startswith(replaced)}
        configs = dict(weights.configs)
    for checkpoint in checkpoints:
        part, network = checkpoint.part, checkpoint.restore_network()
        configs[part] = asdict(checkpoint.config)
        for name, layer in list_named_layers(network):
            quantised = layer.export_quantised()
            if not QuantisedLinear(quantised["weight"], quantised["bias"], quantised["scale"], 0, 0).is_exact():
                raise ModelError(f"{part}.{name} cannot be made exact: its training has diverged")
            tensors |= {f"{part}.{name}.{key}": tensor for key, tensor in quantised.items()}
        if isinstance(network, OctreeNetwork):
            tensors |= {"octree.head": network.head.export_quantised(), "sigmoid": build_sigmoid_table()}
        elif isinstance(network, ColourNetwork):
            tensors |= {f"{part}.head.{name}": table for name, table in network.head.export_tables().items()}
            tensors["sigmoid"] = build_sigmoid_table()
        else:
            tensors["gaussian"] = build_gaussian_table()
    tensors["config"] = np.frombuffer(json.dumps(configs).encode(), np.uint8)
    write_atomically(path, save(tensors))
