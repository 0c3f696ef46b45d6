"""Loading Triton's native library so that it cannot bind to another LLVM."""

import ctypes
import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache
def preload_triton() -> None:
    """Load libtriton with RTLD_DEEPBIND. Call this before any torch operation that may import Triton.

    Once OpenGL has rendered through Mesa, Mesa's LLVM is in the global symbol scope. A plain import then resolves
    Triton's own LLVM symbols to it, and ends in a segmentation fault. A later import reuses the library loaded here.
    """
    spec = find_spec("triton") if hasattr(os, "RTLD_DEEPBIND") else None
    if spec is not None and spec.origin is not None:
        with suppress(OSError):  # Importing Triton then fails too, and its callers fall back to torch.
            ctypes.CDLL(str(Path(spec.origin).parent / "_C" / "libtriton.so"), os.RTLD_DEEPBIND)
