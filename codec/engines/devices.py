"""Where a job runs. A GPU is taken only if it is worth its start and proves exact, and the CPU finishes what it cannot.

Nothing here imports torch on a machine that has no GPU to ask about.
"""

import ctypes
import logging
import os
import re
import threading
import warnings
from collections.abc import Callable
from functools import cache

import numpy as np

from viewpcgc.codec.engines.quantised_linear import GATE_OPEN, MAX_ACTIVATION, MAX_WEIGHT, QuantisedLinear
from viewpcgc.codec.errors import SettingsError, describe_missing_module
from viewpcgc.codec.runtime.arrays import HOST, from_numpy, to_numpy
from viewpcgc.codec.runtime.progress import Progress
from viewpcgc.codec.sparse.kernel_map import KernelMap

LARGE_JOB = 3_000_000
"""Points from which a CPU takes longer than torch and CUDA take to start."""

_many_jobs = threading.Event()


class DeviceError(OSError):
    """A GPU that was asked for by name has failed."""

    def __init__(self, device: str, cause: Exception) -> None:
        super().__init__(f"{device} failed ({_summarise_error(cause)}): choose another device, such as cpu")
        self.out_of_memory = "out of memory" in str(cause) or type(cause).__name__ == "OutOfMemoryError"

    def __reduce__(self) -> tuple:
        return OSError, self.args


def _summarise_error(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:160] or type(error).__name__


def expect_many_jobs() -> None:
    """From now on small jobs take a GPU too, as they share the wait for its start."""
    _many_jobs.set()


@cache
def may_have_gpu() -> bool:
    """Whether there are an NVIDIA driver and a torch that was not built for the CPU alone."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    from importlib.metadata import distributions

    return any(not torch.version.endswith("+cpu") for torch in distributions(name="torch"))


def _list_visible_gpus() -> list[str]:
    import torch

    with warnings.catch_warnings(action="ignore"):
        count, works = torch.cuda.device_count(), torch.cuda.is_available()
    if count and not works:
        raise RuntimeError(f"CUDA does not start; the driver may be too old for torch {torch.__version__}")
    return [f"cuda:{index}" for index in range(count)]


def get_gpu_names() -> dict[str, str]:
    """From each GPU's device to its product name. Empty where CUDA does not start."""
    if not may_have_gpu():
        return {}
    try:
        import torch

        return {device: torch.cuda.get_device_name(device) for device in _list_visible_gpus()}
    except Exception:
        return {}


@cache
def _verify_exact(device: str) -> None:
    """Raises unless a convolution with a gate and a residual gives the CPU's integers. A pass is remembered."""
    from viewpcgc.codec.engines.selection import run_builtin

    rng, rows, width = np.random.default_rng(0), 500, 32
    weight = rng.integers(-MAX_WEIGHT, MAX_WEIGHT + 1, (27, width, width), np.int8)
    linear = QuantisedLinear(
        weight, rng.integers(-9999, 9999, width, np.int32), rng.random(width, np.float32) / 999, 0, GATE_OPEN
    )
    operands = [
        *rng.integers(-MAX_ACTIVATION, MAX_ACTIVATION + 1, (3, rows, width), np.int8),
        rng.integers(0, rows + 1, (rows, 27), np.int32),
    ]

    def run_layer(target_device: str) -> np.ndarray:
        source, gate, residual, table = (from_numpy(operand, target_device) for operand in operands)
        return to_numpy(run_builtin(linear, [source], KernelMap(table, table), gate, residual))

    with warnings.catch_warnings(action="ignore"):
        if not np.array_equal(run_layer(device), run_layer(HOST)):
            raise RuntimeError(f"a test layer's results on {device} differ from the CPU's")


def _validate_gpu(name: str) -> str:
    if not re.fullmatch(r"cuda(:\d+)?", name):
        raise SettingsError(f"there is no device {name!r}: choose cpu, cuda or cuda:N")
    try:
        if int(name.partition(":")[2] or 0) >= (count := len(_list_visible_gpus())):
            raise RuntimeError(f"this torch sees {count} CUDA GPUs")
        _verify_exact(name)
    except ModuleNotFoundError as error:
        raise SettingsError(f"the device {name!r} cannot be used: {describe_missing_module(error)}") from error
    except Exception as error:
        raise SettingsError(f"the device {name!r} cannot be used: {_summarise_error(error)}") from error
    return name


def _find_exact_gpu() -> str:
    """The CPU where no GPU is to be seen. Where all fail, it raises the last one's error."""
    gpus = _list_visible_gpus()
    for device in gpus:
        try:
            _verify_exact(device)
            return device
        except Exception:
            if device == gpus[-1]:
                raise
    return HOST


class DeviceContext:
    """One job's device. notes: the cause of a fallback from a GPU to the CPU."""

    def __init__(self, name: str | None = None, engine: str = "builtin", large: bool = False) -> None:
        self.device, self.notes, self._named = HOST, list[str](), name not in (None, "auto")
        self._gpu_in_use = threading.Lock()  # Tiles are coded on several threads.
        if self._named and str(name) != HOST:
            if engine == "minkowski":
                raise SettingsError(f"the minkowski engine runs on the CPU only, not on {name}")
            self.device = _validate_gpu(str(name))
        elif not self._named and engine == "builtin" and (large or _many_jobs.is_set()) and may_have_gpu():
            try:
                self.device = _find_exact_gpu()
            except Exception as error:
                self._fall_back(error)

    def _fall_back(self, error: Exception) -> None:
        self.device, self.notes = HOST, [f"The GPU failed ({_summarise_error(error)}), so the CPU was used."]

    def log_notes(self) -> None:
        """For jobs whose result has no field for notes."""
        for note in self.notes:
            logging.getLogger("viewpcgc").warning(note)

    def run[Result](self, work: Callable[[str, Progress], Result], progress: Progress) -> Result:
        """`work(device, progress)`. Where a GPU fails at it, the CPU does it again, and the rest of the job."""
        device, cancelled = self.device, False
        if device == HOST:
            return work(HOST, progress)

        def report_progress(fraction: float) -> None:
            nonlocal cancelled
            cancelled = True
            progress(fraction)
            cancelled = False

        try:
            with self._gpu_in_use:
                return work(device, report_progress)
        except Exception as error:
            # CUDA's failures have no common type. Bad input raises ValueErrors, on any device.
            if cancelled or (self._named and isinstance(error, ValueError)):
                raise
            if self._named:
                raise DeviceError(device, error) from error
            failure = RuntimeError(_summarise_error(error))  # Without the frames, which hold the GPU's memory.
        result = work(HOST, progress)
        self._fall_back(failure)
        return result
