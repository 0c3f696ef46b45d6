"""A part's float weights and how far its training has come."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from viewpcgc.codec.files.atomic import write_atomically
from viewpcgc.codec.networks.build import Network, build_network
from viewpcgc.codec.networks.config import Config, parse_config


@dataclass
class Checkpoint:
    """weights: all parameters in one row. The optimiser's averages refill in a few steps, and are not kept."""

    part: str
    config: Config
    weights: Tensor
    steps: int = 0
    seconds: float = 0.0
    log_beta: float = -5.3

    def save(self, path: Path) -> None:
        state = vars(self) | {"config": asdict(self.config), "weights": None}
        write_atomically(path, save({"weights": self.weights.half().cpu()}, {"state": json.dumps(state)}))

    @staticmethod
    def load(path: Path) -> Checkpoint:
        with safe_open(path, "pt") as file:
            state, weights = json.loads(file.metadata()["state"]), file.get_tensor("weights").float()
        return Checkpoint(**state | {"config": parse_config(state["part"], state["config"]), "weights": weights})

    def restore_network(self) -> Network:
        network = build_network(self.config)
        torch.nn.utils.vector_to_parameters(self.weights, network.parameters())
        return network
