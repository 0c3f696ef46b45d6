import ast
import re
import runpy
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
OPTIONAL = {"viewpcgc", "MinkowskiEngine", "distributed", "triton"}
BROUGHT_ALONG = {"vtkmodules", "llvmlite", "shiboken6"}


def imported_names():
    for folder in PROJECT["tool"]["setuptools"]["package-dir"].values():
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield node.module.partition(".")[0]


def test_every_import_is_a_declared_dependency():
    declared = {canonicalize_name(Requirement(line).name) for line in PROJECT["project"]["dependencies"]}
    providers = packages_distributions()
    names = set(imported_names()) - sys.stdlib_module_names - OPTIONAL - BROUGHT_ALONG
    assert "torch" in names
    assert [name for name in names if declared.isdisjoint(map(canonicalize_name, providers.get(name, [])))] == []


def test_every_resource_is_packaged():
    folder = ROOT / "resources"
    patterns = PROJECT["tool"]["setuptools"]["package-data"]["viewpcgc.resources"]
    packaged = {path for pattern in patterns for path in folder.glob(pattern)}
    needed = {path for path in folder.rglob("*.*") if path.suffix not in (".py", ".pyc", ".md")}
    assert needed and needed <= packaged


def test_the_lock_file_pins_every_dependency_and_names_no_host():
    lock = (ROOT / "requirements.lock").read_text()
    pinned = dict(re.findall(r"^([\w.-]+)==(\S+)", lock, re.MULTILINE))
    extras = PROJECT["project"]["optional-dependencies"].values()
    for requirement in map(Requirement, chain(PROJECT["project"]["dependencies"], *extras)):
        assert pinned[canonicalize_name(requirement.name)] in requirement.specifier
    assert "://" not in lock


@pytest.fixture
def bootstrap(tmp_path):
    """The script's globals, with its environments under `tmp_path` and its commands recorded in `commands`."""
    names = runpy.run_path(str(ROOT / "bootstrap.py"))["main"].__globals__
    commands = []
    names.update(VENV=tmp_path, PYTHON=tmp_path / "python", STATE_FILE=tmp_path / "setup.json")
    names.update(commands=commands, run_command=lambda *command, **_: commands.append(" ".join(map(str, command))))
    names.update(install_system_packages=lambda packages: None, has_nvidia_gpu=lambda: False)
    names["PYTHON"].touch()
    (tmp_path / "pyvenv.cfg").write_text("version_info = 3.14.8")
    return names


@pytest.mark.parametrize(("version", "is_replaced"), [("version = 3.11.7", True), ("version_info = 3.14.8", False)])
def test_set_up_replaces_an_environment_of_another_version(bootstrap, tmp_path, version, is_replaced):
    (tmp_path / "pyvenv.cfg").write_text(version)
    bootstrap["set_up"]({"window"}, None)
    assert any("--python 3.14" in command for command in bootstrap["commands"]) == is_replaced


def test_set_up_runs_again_only_for_new_features(bootstrap):
    bootstrap["set_up"]({"window"}, None)
    bootstrap["commands"].clear()
    bootstrap["set_up"](set(), None)
    assert bootstrap["commands"] == []
    bootstrap["set_up"]({"window", "test"}, None)
    assert any(command.endswith("[test]") for command in bootstrap["commands"])


def test_codec_only_excludes_torch_and_qt(bootstrap, tmp_path):
    bootstrap["set_up"](set(), None)
    assert any("--excludes" in command for command in bootstrap["commands"])
    assert {"torch", "PySide6-Essentials", "pyvista"} <= {*(tmp_path / "excludes.txt").read_text().split()}


@pytest.mark.parametrize(
    ("system", "uses_gpu", "expected"),
    [("linux", True, None), ("win32", False, None), ("win32", True, "https://download.pytorch.org/whl/cu132")],
)
def test_an_nvidia_gpu_gets_the_cuda_build(bootstrap, system, uses_gpu, expected):
    assert bootstrap["select_torch_index"](system, uses_gpu, None) == expected


@pytest.mark.parametrize("system", ["linux-aarch64", "macosx-x86_64"])
def test_set_up_refuses_an_unsupported_platform_before_it_downloads(bootstrap, system, monkeypatch):
    bootstrap["get_platform"] = lambda: system
    monkeypatch.setattr(sys, "argv", ["bootstrap.py"])
    with pytest.raises(SystemExit, match=system):
        bootstrap["main"]()
    assert bootstrap["commands"] == []
