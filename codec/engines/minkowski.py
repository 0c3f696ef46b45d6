"""The optional engine on MinkowskiEngine, the paper's library. Its float32 sums of these integers are exact.

Every full 3×3×3 convolution runs on it. Linear maps, the view's convolutions and the octree coder's masked ones
stay on the built-in engine.
"""

import collections
import collections.abc
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from viewpcgc.codec.engines.cpu import run_on_cpu
from viewpcgc.codec.engines.cuda import requantise
from viewpcgc.codec.engines.quantised_linear import QuantisedLinear
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.sparse.kernel_map import KernelMap


class MinkowskiEngine:
    def __init__(self) -> None:
        # Version 0.5.4 imports a name that Python has since moved.
        collections.Sequence = collections.abc.Sequence  # type: ignore[attr-defined]
        try:
            with warnings.catch_warnings(action="ignore"):
                import MinkowskiEngine as library
        except ImportError as error:
            raise SettingsError(f"the minkowski engine is not installed ({error}): see docs/engines.md") from error
        self.library = library

    def _convolution(self, linear: QuantisedLinear) -> Any:
        if "minkowski" not in linear.packed:
            _, inputs, outputs = linear.weight.shape
            convolution = self.library.MinkowskiConvolution(inputs, outputs, kernel_size=3, dimension=3)
            convolution.kernel.data = torch.tensor(linear.weight, dtype=torch.float32)
            linear.packed["minkowski"] = convolution
        return linear.packed["minkowski"]

    def _template(self, kernel_map: KernelMap) -> Any:
        """A sparse tensor on these voxels, kept with them so that the library builds its kernel map once."""
        if "minkowski" not in kernel_map.cache:
            assert kernel_map.coordinates is not None
            # The library's taps run with x fastest and ours with z fastest, so it is given z, y, x.
            coordinates = torch.from_numpy(np.pad(kernel_map.coordinates()[:, ::-1], ((0, 0), (1, 0))))
            kernel_map.cache["minkowski"] = self.library.SparseTensor(
                torch.zeros((len(coordinates), 1), dtype=torch.float32), coordinates
            )
        return kernel_map.cache["minkowski"]

    def __call__(
        self, linear: QuantisedLinear, sources: Sequence[np.ndarray], kernel_map: KernelMap | None,
        gate: np.ndarray | None, residual: np.ndarray | None,
    ) -> np.ndarray:  # fmt: skip
        if kernel_map is None or kernel_map.coordinates is None:
            return run_on_cpu(linear, sources, kernel_map, gate, residual)
        template = self._template(kernel_map)
        features = self.library.SparseTensor(
            torch.tensor(sources[0], dtype=torch.float32), coordinate_map_key=template.coordinate_map_key,
            coordinate_manager=template.coordinate_manager,
        )  # fmt: skip
        extras = (None if extra is None else torch.from_numpy(extra) for extra in (gate, residual))
        return requantise(linear, self._convolution(linear)(features).F.detach(), *extras).numpy()
