import errno
import os
import subprocess
import sys

import pytest

from viewpcgc.codec.files import atomic
from viewpcgc.codec.files.atomic import create_atomic_path, open_atomically, write_atomically

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's files and signals")


@pytest.fixture
def target(tmp_path):
    (tmp_path / "out.ply").write_bytes(b"old")
    return tmp_path / "out.ply"


@pytest.fixture(params=["nameless draft", "named draft"])
def either_draft(request, monkeypatch):
    if request.param == "named draft":
        monkeypatch.setattr(atomic, "_open_anonymous", lambda folder: None)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_output_changes_only_at_the_end(target, either_draft):
    with create_atomic_path(target) as draft:
        assert draft.suffix == ".ply"
        draft.write_bytes(b"new")
        assert target.read_bytes() == b"old"
    assert contents(target.parent) == {"out.ply": b"new"}


def test_a_full_disk_names_the_output_and_leaves_the_old_one(target, either_draft):
    with pytest.raises(OSError, match=r"No space.*out\.ply"), open_atomically(target) as stream:
        stream.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert contents(target.parent) == {"out.ply": b"old"}


@linux_only
def test_a_killed_write_leaves_nothing(target):
    if (descriptor := atomic._open_anonymous(target.parent)) is None:
        pytest.skip("this file system has no nameless files")
    os.close(descriptor)
    script = (
        "import os, sys\nfrom viewpcgc.codec.files.atomic import open_atomically\n"
        "with open_atomically(sys.argv[1]) as stream:\n stream.write(bytes(99999)); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, target], check=False).returncode == -9
    assert contents(target.parent) == {"out.ply": b"old"}


@linux_only
def test_a_link_and_the_permissions_stay(target):
    target.chmod(0o600)
    link = target.with_name("link.ply")
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"new", 0o600)


@linux_only
@pytest.mark.parametrize("suffix", [".ply", ".las", ".laz", ".xyz"])
def test_every_format_reports_a_refused_write(tmp_path, suffix):
    script = (
        "import resource, sys, numpy\nfrom viewpcgc.codec import cloud, files\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))\n"
        "files.write_cloud(sys.argv[1], cloud.PointCloud(numpy.random.default_rng(0).random((50_000, 3))))"
    )
    command = [sys.executable, "-B", "-c", script, tmp_path / f"out{suffix}"]
    last_line = subprocess.run(command, capture_output=True, text=True, check=False).stderr.splitlines()[-1]
    assert last_line == f"OSError: [Errno 27] File too large: '{tmp_path}/out{suffix}'"
    assert contents(tmp_path) == {}
