"""Each import of the little package below stands for a new process."""

import importlib
import subprocess
import sys

import numpy as np
import pytest
from numba.core import config

from viewpcgc.codec.runtime import jit

SOURCES = {
    "constants": """
import numpy as np
from typing import NamedTuple
STEP, UNUSED = 3, 0
TABLE = np.arange(2000)
class Pair(NamedTuple):
    low: int
    high: int
""",
    "inner": """
from viewpcgc.codec.runtime.jit import kernel
from little import constants
@kernel
def scaled(value):
    return value * constants.STEP
""",
    "outer": """
from viewpcgc.codec.runtime.jit import kernel
from little.constants import TABLE, Pair
from little.inner import scaled
@kernel
def total(pair: Pair):
    return scaled(pair.low) + TABLE[pair.high]
""",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "little"
    folder.mkdir()
    for name, text in SOURCES.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setattr(jit, "user_cache_dir", lambda *_, **__: tmp_path / "home")
    return folder


def run():
    """The kernel's result, and whether it came from the cache."""
    try:
        outer = importlib.import_module("little.outer")
        return outer.total(outer.Pair(low=10, high=1000)), bool(outer.total.stats.cache_hits)
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "little"]:
            del sys.modules[name]


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_kernel_is_compiled_again_only_when_something_in_it_changes(package):
    assert [run(), run()] == [(1030, False), (1030, True)]
    edit(package / "constants.py", "3, 0", "3, 1  # A comment.")
    assert run() == (1030, True)
    for name, old, new, expected in [
        ("constants", "3, 1", "4, 1", 1040),
        ("constants", "np.arange(2000)", "np.arange(2000) + (np.arange(2000) == 1000)", 1041),
        ("constants", "low: int\n    high: int", "high: int\n    low: int", 1041),
        ("inner", "value *", "value +", 1015),
    ]:
        edit(package / f"{name}.py", old, new)
        assert run() == (expected, False), new


def test_a_damaged_cache_is_written_anew(package):
    run()
    for damage in (lambda data: b"", lambda data: data[:-99], lambda data: data[:999] + bytes(999) + data[1998:]):
        for path in package.glob("__pycache__/*"):
            path.write_bytes(damage(path.read_bytes()))
        assert [run(), run()] == [(1030, False), (1030, True)]


def test_kernels_run_where_nothing_can_be_written(package, tmp_path):
    # Files in place of the folders, as permissions do not stop root.
    (package / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert [run(), run()] == [(1030, False), (1030, False)]
    (tmp_path / "home").unlink()
    assert [run(), run()] == [(1030, False), (1030, True)]


def test_another_process_loads_the_cache():
    """Nothing in a kernel's key may differ from one process to the next, as addresses and hashes do."""
    from viewpcgc.codec.sparse.morton import to_keys

    program = """
import numpy as np
from viewpcgc.codec.sparse import morton
print(morton.to_keys(np.array([[1, 2, 3]]))[0], len(morton._interleave.stats.cache_hits))
"""
    key = to_keys(np.array([[1, 2, 3]]))[0]
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [str(key), "1"]


def test_only_a_run_that_compiles_says_so_and_only_once(package, caplog):
    for notices in (1, 0):
        caplog.clear()
        jit._announce_compiling.cache_clear()
        run()
        assert len(caplog.messages) == notices
