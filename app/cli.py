"""The `viewpcgc` command: picks a subcommand or opens the window, and turns every failure into one line."""

import atexit
import gc
import io
import os
import signal
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from viewpcgc.app.commands.console import redirect_report
from viewpcgc.app.commands.options import add_runtime_options, get_runtime_options
from viewpcgc.app.desktop import has_display
from viewpcgc.app.failures import format_error

COMMANDS = ("encode", "decode", "info", "compare", "figure", "study", "batch", "bench", "train", "ablate")
FAILED, MISUSED, INTERRUPTED = 1, 2, 130


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(MISUSED, f"viewpcgc: {message} (see {self.prog} --help)\n")


class _MainParser(_Parser):
    def format_help(self) -> str:
        lines = [f"  {name:<9}{_command(name).HELP}" for name in COMMANDS]
        self.epilog = "\n".join(["commands:", *lines, "", "viewpcgc COMMAND --help describes each."])
        return super().format_help()


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe's encoding may lack α, or a letter of a file's name.
    # numba colours thousands of errors that it catches itself, which adds a twentieth to the first run's wait.
    os.environ.setdefault("NUMBA_DISABLE_ERROR_MESSAGE_HIGHLIGHTING", "1")
    try:
        if arguments and arguments[0] in COMMANDS:
            return _run_command(arguments[0], arguments[1:])
        return _open_window(arguments)
    except KeyboardInterrupt:
        print("viewpcgc: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        return FAILED
    except Exception as error:
        if os.environ.get("VIEWPCGC_TRACEBACK"):
            raise
        print(f"viewpcgc: {format_error(error)}", file=sys.stderr)
        return FAILED


def _command(name: str) -> ModuleType:
    return import_module(f"viewpcgc.app.commands.{name}")


def _run_command(name: str, arguments: list[str]) -> int:
    if name in ("encode", "decode"):
        gc.set_threshold(200_000)
        # Read when numpy loads. Coding makes no large BLAS call, and OpenBLAS's threads spin as they start.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    command = _command(name)
    parser = _Parser(prog=f"viewpcgc {name}", description=command.HELP)
    command.add_arguments(parser)
    args = parser.parse_args(arguments)
    # Searching torch's and numba's objects for garbage, as they load and at exit, costs over half a second.
    atexit.register(gc.freeze)
    # A polite kill unwinds like Ctrl-C, which removes temporary files.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with redirect_report(getattr(args, "output", None)):
            return command.run(args)
    finally:
        signal.signal(signal.SIGTERM, before)


def _open_window(arguments: list[str]) -> int:
    args = _parse_window_arguments(arguments)
    if args.version:
        from importlib.metadata import version

        print(f"viewpcgc {version('viewpcgc')}")
        return 0
    if not has_display():
        raise OSError("the window needs a display; viewpcgc --help lists the commands that run without one")

    from viewpcgc.app.window.launch import launch_window

    return launch_window(args.file, **get_runtime_options(args))


def _parse_window_arguments(arguments: list[str]) -> Namespace:
    parser = _MainParser(
        prog="viewpcgc",
        usage="viewpcgc [FILE] [options]\n       viewpcgc COMMAND ...",
        description="View and compress point clouds. With no command, opens the window.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a point cloud or a .vpc file")
    parser.add_argument("--version", action="store_true", help="print the version")
    add_runtime_options(parser)
    args, unknown = parser.parse_known_args(arguments)
    if args.file is not None and not args.file.exists():
        hint = "".join(f"; did you mean {name}?" for name in get_close_matches(str(args.file), COMMANDS, 1))
        parser.error(f"{args.file}: no such file or command{hint}")
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    return args
