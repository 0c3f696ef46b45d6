"""The peak memory of this process."""

import re
from pathlib import Path


def get_peak_gigabytes() -> float:
    """NaN but on Linux. getrusage would not do: it starts from the peak of the parent process."""
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(peak[1]) * 1024 / 1e9 if peak else float("nan")
