"""The base of every network: a tree of named parts, like torch's `Module` but without its import."""

from collections.abc import Iterable, Iterator
from typing import Any

from viewpcgc.codec.runtime.arrays import Array


class Module:
    """Its parts are its attributes that are modules. Their names and order are those of weights files and checkpoints.

    Calling it runs `forward`.
    """

    own_parameters: tuple[str, ...] = ()
    """The attributes that training changes. They are tensors, made on first use."""

    def __init_subclass__(cls) -> None:
        # With no frame in between, as a file takes thousands of short calls.
        if "forward" in vars(cls):
            cls.__call__ = cls.forward  # type: ignore[attr-defined, method-assign]

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        raise TypeError(f"{type(self).__name__} has no forward pass")

    def initialise(self) -> None:
        """Sets its own parameters for the start of training."""

    def named_modules(self, name: str = "") -> Iterator[tuple[str, Module]]:
        """Itself and all below it, each before its parts."""
        yield name, self
        for key, part in list(vars(self).items()):
            if isinstance(part, Module):
                yield from part.named_modules(f"{name}.{key}" if name else key)

    def named_parameters(self) -> list[tuple[str, Array]]:
        modules = self.named_modules()
        return [(f"{name}.{key}", getattr(module, key)) for name, module in modules for key in module.own_parameters]

    def parameters(self) -> list[Array]:
        return [parameter for _, parameter in self.named_parameters()]


class ModuleList(Module):
    def __init__(self, modules: Iterable[Module]) -> None:
        vars(self).update((str(index), module) for index, module in enumerate(modules))

    def __iter__(self) -> Iterator[Any]:
        return iter(vars(self).values())

    def __getitem__(self, index: int) -> Any:
        return vars(self)[str(index)]


def create_parameter(*shape: int) -> Array:
    import torch

    return torch.nn.Parameter(torch.zeros(shape, dtype=torch.float32, device="cpu"))
