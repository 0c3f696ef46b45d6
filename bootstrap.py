#!/usr/bin/env python3
"""Sets up .venv and the system packages that Qt needs, once, then opens the window or runs the tests.

python3 bootstrap.py [FILE]        open the window; any arguments of `viewpcgc` work here
python3 bootstrap.py --test        run the tests; further arguments go to pytest
python3 bootstrap.py --codec-only  install without torch, Qt and VTK; further arguments go to `viewpcgc`
"""

# This script runs on any Python from 3.9, because it installs the version that the project requires.
from __future__ import annotations

import argparse
import hashlib
import importlib.util
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
LOCK_FILE = ROOT / "requirements.lock"
STATE_FILE = VENV / "setup.json"
SCRIPTS_DIRECTORY = "Scripts" if os.name == "nt" else "bin"
PYTHON = VENV / SCRIPTS_DIRECTORY / ("python.exe" if os.name == "nt" else "python")
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
UV_REQUIREMENT = "uv>=0.14,<0.15"

# Those that both constriction and torch have builds for.
PLATFORMS = {
    "linux-x86_64": "Linux with glibc on x86-64",
    "win-amd64": "Windows on x86-64",
    "macosx-arm64": "macOS on ARM",
}
WINDOWS_CUDA_INDEX = "https://download.pytorch.org/whl/cu132"
CODEC_ONLY_EXCLUDES = ["torch", "PySide6-Essentials", "pyqtgraph", "pyvista", "pyvistaqt"]
SYSTEM_PACKAGES = {
    "window": (
        "libgl1 libegl1 libgl1-mesa-dri libglib2.0-0 libdbus-1-3 libfontconfig1 fonts-dejavu-core "
        "libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libgomp1"
    ),
    "test": "xvfb xauth",
}
PYTEST_PARALLEL_OPTIONS = "--numprocesses logical --maxprocesses 4 --dist loadgroup"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--test", action="store_true", help="run the tests, on a virtual screen on Linux")
    mode.add_argument("--codec-only", action="store_true", help="do not install torch, Qt or VTK")
    parser.add_argument("--setup-only", action="store_true", help="set up, and run nothing")
    parser.add_argument("--extras", default="", metavar="LIST", help="also install these: cluster,lint")
    parser.add_argument("--torch-index", metavar="URL", help="take torch from this index")
    args, forwarded_arguments = parser.parse_known_args()
    if (system := get_platform()) not in PLATFORMS:
        supported = ", ".join(PLATFORMS.values())
        sys.exit(f"constriction or torch has no build for {system}. ViewPCGC installs on: {supported}.")

    features = {*filter(None, args.extras.split(",")), *["test"] * args.test, *["window"] * (not args.codec_only)}
    try:
        set_up(features, args.torch_index)
    except subprocess.CalledProcessError as error:
        sys.exit(f"Set-up failed at: {' '.join(map(str, error.cmd))}")
    if args.setup_only or (args.codec_only and not forwarded_arguments):
        return 0
    if not args.test:
        return subprocess.call([PYTHON, ROOT / "main.py", *forwarded_arguments])
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1920x1200x24"] if shutil.which("xvfb-run") else []
    pytest = [PYTHON, "-m", "pytest", *PYTEST_PARALLEL_OPTIONS.split()]
    return subprocess.call([*screen, *pytest, *forwarded_arguments], cwd=ROOT)


def get_platform() -> str:
    """The interpreter's platform, which under emulation is not the machine's."""
    if sys.platform == "darwin":
        return f"macosx-{platform.machine()}"
    musl = "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or "")
    return "musl" * musl + sysconfig.get_platform()


def set_up(features: set[str], torch_index: str | None) -> None:
    """Install `features`, which are extras and "window", in addition to those installed by earlier runs."""
    has_venv = read_venv_version() == PYTHON_VERSION
    previous = json.loads(STATE_FILE.read_text()) if has_venv and STATE_FILE.exists() else {}
    inputs = (ROOT / "pyproject.toml").read_bytes() + LOCK_FILE.read_bytes() + bytes(ROOT)
    features = features | {*previous.get("features", [])}
    torch_index = torch_index or previous.get("torch_index")
    state = {"digest": hashlib.sha256(inputs).hexdigest(), "features": sorted(features), "torch_index": torch_index}
    if state == previous:
        return

    packages = [name for feature in sorted(features) for name in SYSTEM_PACKAGES.get(feature, "").split()]
    install_system_packages(packages + ["python3-venv"] * (importlib.util.find_spec("ensurepip") is None))
    uses_gpu = "window" in features and has_nvidia_gpu()
    with tempfile.TemporaryDirectory(prefix=".uv", dir=ROOT) as uv_directory:
        uv = install_uv(Path(uv_directory))
        if not has_venv:
            create_venv(uv)
        install_packages(uv, features, select_torch_index(sys.platform, uses_gpu, torch_index))
    if uses_gpu and subprocess.call([PYTHON, "-c", "import torch; raise SystemExit(not torch.cuda.is_available())"]):
        print("torch cannot use the NVIDIA GPU, so jobs will run on the CPU. See docs/install.md.")
    run_command(PYTHON, "-m", "viewpcgc.app.warm_up", check=False)  # Any other kernel compiles on first use.
    STATE_FILE.write_text(json.dumps(state))


def read_venv_version() -> str | None:
    """The major.minor version of .venv, or None if it is missing or its interpreter has been removed."""
    if not PYTHON.exists():
        return None
    match = re.search(r"^version(?:_info)? = (\d+\.\d+)", (VENV / "pyvenv.cfg").read_text(), re.MULTILINE)
    return match[1] if match else None


def install_uv(directory: Path) -> list[object]:
    """Install a known version of uv in `directory`, and return the command that runs it."""
    scripts = directory / SCRIPTS_DIRECTORY
    run_command(sys.executable, "-m", "venv", directory)
    run_command(scripts / "python", "-m", "pip", "install", "--quiet", UV_REQUIREMENT)
    return [scripts / "uv", "--system-certs"]


def create_venv(uv: list[object]) -> None:
    """Replace .venv. uv finds the required Python on PATH, or downloads it."""
    # pyenv's shims run only the selected version, so its interpreters are put on PATH directly.
    pyenv_root = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    directories = [*map(str, sorted(pyenv_root.glob(f"versions/{PYTHON_VERSION}.*/bin"))), *os.get_exec_path()]
    environment = {**os.environ, "PATH": os.pathsep.join(directories)}
    try:
        run_command(*uv, "venv", "--clear", "--seed", "--python", PYTHON_VERSION, VENV, environment=environment)
    except subprocess.CalledProcessError:
        sys.exit(f"Could not create {VENV}. Install Python {PYTHON_VERSION}, put it on PATH, and run this again.")


def select_torch_index(system: str, uses_gpu: bool, requested_index: str | None) -> str | None:
    """None selects PyPI, whose torch has CUDA on Linux and none on Windows."""
    return requested_index or (WINDOWS_CUDA_INDEX if uses_gpu and system == "win32" else None)


def install_packages(uv: list[object], features: set[str], torch_index: str | None) -> None:
    """Install the project, editable, with the versions and hashes of the lock file."""
    # Where Python may not write bytecode, every command would otherwise compile numba's source again.
    install = [*uv, "pip", "install", "--compile-bytecode", "--python", PYTHON]
    excludes = [] if "window" in features else CODEC_ONLY_EXCLUDES
    if torch_index and not excludes:
        # The lock file has only the hashes of PyPI's build.
        requirement = re.findall(r"^torch==\S+", LOCK_FILE.read_text(), re.MULTILINE)[0]
        run_command(*install, "--reinstall-package", "torch", "--default-index", torch_index, requirement)
        excludes = ["torch"]
    excludes_file = VENV / "excludes.txt"
    excludes_file.write_text("\n".join(excludes))
    project = f"{ROOT}[{','.join(sorted(features - {'window'}))}]".removesuffix("[]")
    run_command(*install, "--constraints", LOCK_FILE, *["--excludes", excludes_file] * bool(excludes), "-e", project)


def has_nvidia_gpu() -> bool:
    tool = shutil.which("nvidia-smi")
    return tool is not None and b"GPU" in subprocess.run([tool, "--list-gpus"], capture_output=True).stdout[:3]


def install_system_packages(packages: list[str]) -> None:
    """On Debian and Ubuntu. Other desktops mostly have these libraries already."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-query")):
        return
    layout = "${db:Status-Status} ${Package} ${Provides}\n"
    listing = subprocess.check_output(["dpkg-query", "--show", f"--showformat={layout}"], text=True)
    lines = [line.replace(",", " ").split() for line in listing.splitlines()]
    installed = {name for status, *names in lines if status == "installed" for name in names}
    missing = [name for name in packages if name not in installed]
    if not missing:
        return
    apt = [*["sudo"] * (os.geteuid() != 0), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
    try:
        run_command(*apt, "update", check=False)  # An unreachable repository may not be one that is needed.
        run_command(*apt, "install", "-y", "--no-install-recommends", *missing)
    except (OSError, subprocess.CalledProcessError):
        print(f"The window may not open until these packages are installed: {' '.join(missing)}")


def run_command(*command: object, check: bool = True, environment: dict[str, str] | None = None) -> None:
    arguments = [str(argument) for argument in command]
    print("+", " ".join(arguments), flush=True)
    subprocess.run(arguments, check=check, env=environment)


if __name__ == "__main__":
    sys.exit(main())
