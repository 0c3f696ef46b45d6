"""Refuses work that cannot fit in memory. Begun, it would end with a killed process, or a machine that swaps."""

import sys
from contextlib import suppress
from pathlib import Path

from viewpcgc.codec.errors import TooLargeError

TILE_BYTES_PER_POINT = 600
"""What coding one tile needs, beside the cloud itself."""
_ALWAYS_FITS = 100e6
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # By controller: cgroups 2, and 1.


def require_memory(needed: float, work: str) -> None:
    if needed > _ALWAYS_FITS and needed > (free := get_free_memory()):
        raise TooLargeError(f"{work} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free")


def get_free_memory() -> int:
    """In bytes, within a container's limit and the process's own."""
    import psutil

    process = psutil.Process()
    free = [psutil.virtual_memory().available + psutil.swap_memory().free]
    if sys.platform == "linux":
        used = process.memory_info()
        free += [limit - used.rss for limit in _read_cgroup_limits()]
        if (address_space := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free.append(address_space - used.vms)
    return max(min(free), 0)


def _read_cgroup_limits() -> list[int]:
    """Of this process's group and those above it. psutil does not read them."""
    limits = []
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for each in (group, *group.parents) if controller in _LIMIT_FILES else ():
            with suppress(OSError, ValueError):  # A container hides the groups above its own, and "max" is no limit.
                limits.append(int((_CGROUPS / controller / each / _LIMIT_FILES[controller]).read_text()))
    return limits
