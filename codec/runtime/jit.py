"""How the project's numba kernels are compiled and cached. The widgets' kernels use this too.

numba's own cache is keyed on a kernel's file alone, though the kernels that it calls and the constants that it reads
are compiled into it. After an upgrade, old and new code would mix and write other bytes.
"""

import hashlib
import inspect
import logging
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, config, serialize
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

_DIGEST_BYTES = 32
_NO_C_WRAPPER: dict[str, Any] = {"no_cfunc_wrapper": True}  # Nothing calls it, and it takes time to compile.
_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, **_NO_C_WRAPPER}


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator for a cached kernel that releases the GIL. The options are numba's."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(nogil=True, **options | _NO_C_WRAPPER)(function)
        dispatcher._cache = _KernelCache(dispatcher)
        return dispatcher

    return decorate


_PLAIN_LOOPS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_rewrites": True}
kernel = compile_kernel(**_PLAIN_LOOPS)
"""For kernels that never allocate: without numba's runtime they do not count references at every call."""
subkernel: Any = numba.njit(**_PLAIN_LOOPS | _NO_WRAPPERS, forceinline=True)
"""For those that only other kernels call. They are inlined, as a call pushes seven words for each array in a tuple."""
# Casts for kernels. They are untyped, as numba mixes numpy's scalars with Python's more freely than mypy does.
float32: Any = np.float32
int32: Any = np.int32
int64: Any = np.int64
uint64: Any = np.uint64


@cache
def _announce_compiling() -> None:
    logging.getLogger("viewpcgc").warning(
        "ViewPCGC is compiling kernels for this CPU. Later runs will not wait for it."
    )


class _KernelCache(caching.NullCache):
    """A file for each signature and CPU. It starts with a digest of the kernel's ingredients and of the file's rest.

    So a stale, damaged or half-written file is a miss, and is written anew if any folder allows it.
    """

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._paths(signature, context):
            try:
                content = path.read_bytes()
            except OSError:
                continue
            if content[:_DIGEST_BYTES] == self._digest(payload := content[_DIGEST_BYTES:]):
                # Not `context.refresh`, which takes 0.3 s to import all that only a compiler needs.
                rtsys.initialize(context)
                return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # It holds addresses in this process.
            return
        *parts, environments = result._reduce()
        # Nothing reads an empty one, and loading it would import the part of the compiler that it comes from.
        payload = serialize.dumps((*parts, [each for each in environments if each.consts]))
        for path in self._paths(signature, result.target_context):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self._digest(payload) + payload)
                return

    def _paths(self, signature: Any, context: Any) -> list[Path]:
        function, chosen = self.dispatcher.py_func, config.CACHE_DIR  # type: ignore[attr-defined]
        target = signature, context.codegen().magic_tuple(), sys.version, numba.__version__
        name = f"{function.__module__}.{function.__name__}.{hashlib.sha256(repr(target).encode()).hexdigest()[:16]}.nbc"
        usual = [Path(inspect.getfile(function)).with_name("__pycache__"), user_cache_dir("viewpcgc", appauthor=False)]
        return [Path(folder, name) for folder in ([chosen] if chosen else usual)]

    def _digest(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._fingerprint + payload).digest()

    @cached_property
    def _fingerprint(self) -> bytes:
        package = self.dispatcher.__module__.partition(".")[0]
        return hashlib.sha256("\0".join(_list_dependencies(self.dispatcher, package, {})).encode()).digest()


def _list_dependencies(value: Any, package: str, seen: dict[int, Any]) -> Iterator[str]:
    """All that compiling `value` can read within a package: its code, and all that this refers to, in turn.

    They are taken from memory, as the files may have been replaced since they were imported.
    """
    parts: list[Any] = []
    if isinstance(value, (int, float, str, bytes, np.generic)):
        yield repr(value)
    elif isinstance(value, (tuple, list, dict)):
        yield str(len(value))
        parts = list(value.items() if isinstance(value, dict) else value)
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif hasattr(value, "__wrapped__"):
        parts = [getattr(value, "targetoptions", None), value.__wrapped__]
    elif isinstance(value, FunctionType | type):
        yield f"{value.__module__}.{value.__qualname__}"
        if value.__module__.partition(".")[0] == package and id(value) not in seen:
            seen[id(value)] = value
            parts = [dict(vars(value)), value.__bases__] if isinstance(value, type) else _list_references(value)
    elif isinstance(value, CodeType):
        parts = [value.co_code, value.co_names, value.co_varnames, value.co_consts]
    elif isinstance(value, np.ndarray):
        parts = [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()]
    else:
        yield re.sub(r"0x\w+", "", repr(value))  # Without its address.
    for part in parts:
        yield from _list_dependencies(part, package, seen)


def _list_references(function: FunctionType) -> list[Any]:
    """Its annotations count, because a named tuple's fields are compiled to their places."""
    names = _list_names(function.__code__)
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    own = function.__module__.partition(".")[0]
    for module in [each for each in used if isinstance(each, ModuleType) and each.__name__.startswith(own)]:
        used += [vars(module)[name] for name in names if name in vars(module)]
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    return [function.__code__, function.__defaults__, function.__annotations__, closure, used]


def _list_names(code: CodeType) -> list[str]:
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in _list_names(each)]
    return [*code.co_names, *inner]
