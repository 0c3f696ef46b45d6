"""The CUDA path without a GPU. The arithmetic runs on the CPU, under CUDA's rules about which tensors may meet."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from viewpcgc.codec.engines import devices

_aten = torch.ops.aten
_WAITING = {_aten._local_scalar_dense.default, _aten.nonzero.default, _aten.bincount.default}


def _list_tensors(*trees: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, Tensor)]


def get_fake_device(tensor: Tensor) -> torch.device | None:
    return getattr(tensor.untyped_storage(), "gpu", None)


def _set_fake_device(tensor: Tensor, gpu: torch.device | None) -> Tensor:
    tensor.untyped_storage().gpu = gpu  # type: ignore[attr-defined]
    return tensor


def _parse_cuda_device(value: Any) -> torch.device | None:
    if isinstance(value, str | torch.device) and str(value).startswith("cuda"):
        return torch.device("cuda", torch.device(value).index or 0)
    return None


def _multiply_as_floats(rows: Tensor, weight: Tensor) -> Tensor:
    return (rows.float() @ weight.float()).int()


class FakeCudaDispatch(TorchDispatchMode):
    """Refuses to mix devices, and puts results where their operands are.

    counts: `operations` on the GPU, of which `launches` are more than a view, and `waits` for a copy or a value.
    largest_tensor: the bytes above which memory runs out. failure: what every launch raises, if anything.
    """

    def __init__(self) -> None:
        super().__init__()
        self.counts, self.largest_tensor = Counter[str](), math.inf
        self.failure: Exception | None = None

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Keeping clear of torch's compiler means importing it, which takes seconds."""
        return False

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operands = _list_tensors(args, kwargs)
        # Without VNNI, torch's own int8 product is a hundred times slower on a CPU.
        run = _multiply_as_floats if operation is _aten._int_mm.default else operation
        gpus, result = {*map(get_fake_device, operands)} - {None}, run(*args, **kwargs or {})
        if not gpus:
            return result
        if self.failure is not None and not operation.is_view:
            raise self.failure
        self.counts.update(operations=1, launches=not operation.is_view, waits=operation in _WAITING)
        if operation is _aten.copy_.default:
            self.counts["waits"] += get_fake_device(args[0]) != get_fake_device(args[1])
            return result
        # Autograd is not fooled, and makes its own zeros on the CPU.
        backward = torch._C._current_graph_task_id() >= 0
        if len(gpus) > 1 or not (backward or all(get_fake_device(each) or each.dim() == 0 for each in operands)):
            raise AssertionError(f"{operation} mixes devices")
        for each in _list_tensors(result):
            if _set_fake_device(each, *gpus).untyped_storage().nbytes() > self.largest_tensor:
                raise torch.OutOfMemoryError("CUDA out of memory.")
        return result


class _FakeCudaFunctions(TorchFunctionMode):
    """Answers where a tensor is, and moves it."""

    def __init__(self, counts: Counter[str]) -> None:
        super().__init__()
        self.counts = counts

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, function.__name__
        if function in (Tensor.device.__get__, Tensor.is_cuda.__get__) and get_fake_device(args[0]):  # type: ignore[attr-defined]
            return get_fake_device(args[0]) if function == Tensor.device.__get__ else True  # type: ignore[attr-defined]
        target = _parse_cuda_device(args[1]) if name == "to" and len(args) > 1 else None
        if target or name == "cpu":
            moved = args[0]
            if get_fake_device(moved) != target:
                self.counts["waits"] += 1
                moved = _set_fake_device(moved.clone(), target)
            return moved.to(*args[2:]) if len(args) > 2 else moved
        if name in ("numpy", "__array__", "data_ptr") and get_fake_device(args[0]):
            raise AssertionError("the host reads the GPU's memory")
        if target := _parse_cuda_device(kwargs.get("device")):
            self.counts.update(operations=1, launches=name != "empty")
            return _set_fake_device(function(*args, **kwargs | {"device": "cpu"}), target)
        return function(*args, **kwargs)


@contextmanager
def fake_cuda_devices(count: int = 1) -> Iterator[FakeCudaDispatch]:
    """Within it, this thread sees that many GPUs."""
    operations, generator = FakeCudaDispatch(), torch.Generator
    answers = {
        "device_count": count,
        "is_available": True,
        "get_device_capability": (6, 1),
        "get_device_name": "Fake",
    }
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(patch.object(torch.cuda, name, return_value=answer))
        stack.enter_context(patch.object(devices, "may_have_gpu", return_value=True))
        stack.enter_context(
            patch.object(torch, "Generator", type("Generator", (), {"__new__": lambda *_: generator()}))
        )
        stack.callback(devices._verify_exact.cache_clear)
        stack.enter_context(_FakeCudaFunctions(operations.counts))
        yield stack.enter_context(operations)
