"""For the benchmark: runs a command as `viewpcgc` does, then prints the process's peak memory as its last line."""

import sys

from viewpcgc.app.bench.memory import get_peak_gigabytes
from viewpcgc.app.cli import main

if __name__ == "__main__":
    try:
        sys.exit(main())
    finally:
        print(get_peak_gigabytes())
