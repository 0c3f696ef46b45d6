"""Starts the application: `python main.py [FILE]` opens the window, and every command works too."""

import sys

from viewpcgc.app.cli import main

if __name__ == "__main__":
    sys.exit(main())
