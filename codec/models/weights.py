"""A weights file: any set of parts, each a network in its integer form.

The file is read and hashed whole. A part's network is built and checked on first use.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from safetensors import SafetensorError
from safetensors.numpy import load

from viewpcgc.codec.engines.quantised_linear import QuantisedLinear
from viewpcgc.codec.engines.selection import select_engine
from viewpcgc.codec.entropy.stream import make_categorical
from viewpcgc.codec.entropy.tables import MAX_LOGIT, ONE, SCALE_CLASSES
from viewpcgc.codec.errors import ModelError
from viewpcgc.codec.networks.build import build_network
from viewpcgc.codec.networks.config import parse_config
from viewpcgc.codec.networks.layer import list_named_layers
from viewpcgc.codec.networks.octree import HEAD_WIDTH
from viewpcgc.codec.networks.quantiser import MAX_SYMBOL

HASH_BYTES = 8


class WeightsFile:
    """Its tensor `config` is JSON, from each part's name to its configuration. Unknown parts do no harm."""

    def __init__(self, path: Path, engine: str) -> None:
        self.path, self._engine, self._networks = path, select_engine(engine), dict[str, Any]()
        with self._convert_errors():
            # Read once, so that the hash is that of the weights in use.
            self._content = path.read_bytes()

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except ModelError:
            raise
        except (OSError, SafetensorError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise ModelError(f"{self.path}: not a ViewPCGC weights file ({error})") from error

    @cached_property
    def hash(self) -> bytes:
        return hashlib.sha256(self._content).digest()[:HASH_BYTES]

    @cached_property
    def tensors(self) -> dict[str, np.ndarray]:
        with self._convert_errors():
            return load(self._content)

    @cached_property
    def configs(self) -> dict[str, Any]:
        with self._convert_errors():
            return {**json.loads(self.tensors["config"].tobytes())}

    def get_tensor(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        tensor = self.tensors.get(name)
        if tensor is None or tensor.shape != shape or tensor.dtype != dtype:
            found = "missing" if tensor is None else f"{tensor.dtype} of shape {tensor.shape}"
            raise ModelError(f"{self.path}: {name} is {found}, expected {np.dtype(dtype)} of shape {shape}")
        return tensor

    def load_network(self, part: str) -> Any:
        if part not in self._networks:
            if part not in self.configs:
                raise ModelError(f"{self.path}: these weights have no part {part!r}")
            with self._convert_errors():
                network = build_network(parse_config(part, self.configs[part]))
            for name, layer in list_named_layers(network):
                weight = self.get_tensor(f"{part}.{name}.weight", layer.shape, np.int8)
                bias = self.get_tensor(f"{part}.{name}.bias", layer.shape[2:], np.int32)
                scale = self.get_tensor(f"{part}.{name}.scale", layer.shape[2:], np.float32)
                product = QuantisedLinear(weight, bias, scale, layer.low, layer.high)
                if not product.is_exact():
                    raise ModelError(f"{self.path}: the sums of {part}.{name} would differ between machines")
                layer.frozen = (product, self._engine)
            self._networks[part] = network
        return self._networks[part]

    @cached_property
    def head(self) -> np.ndarray:
        """The octree network's `ChildHead`."""
        return self.get_tensor("octree.head", (256, 2 * HEAD_WIDTH + 1), np.int32)

    def _counts(self, name: str, shape: tuple[int, ...], most: int) -> np.ndarray:
        counts = self.get_tensor(name, shape, np.int32)
        if counts.min() < 1 or counts.max() > most:
            raise ModelError(f"{self.path}: {name} does not hold probabilities: {counts.min()} to {counts.max()}")
        return counts

    @cached_property
    def sigmoid(self) -> np.ndarray:
        return self._counts("sigmoid", (2 * MAX_LOGIT + 1,), ONE)

    @cached_property
    def gaussians(self) -> list[Any]:
        return [make_categorical(row) for row in self._counts("gaussian", (SCALE_CLASSES, 2 * MAX_SYMBOL + 1), 8 * ONE)]
