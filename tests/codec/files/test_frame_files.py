from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from viewpcgc.codec.files.frames import find_frames, make_file_stems

HOSTILE_NAMES = [
    "../up",
    "/etc/passwd",
    "C:\\a",
    "..",
    ".hidden",
    "NUL",
    "a\0b",
    "\x1b[2J",
    "\udc80",
    "é" * 255,
    "a",
    "A",
    "a_2",
]


@given(st.lists(st.sampled_from(HOSTILE_NAMES) | st.text(min_size=1), max_size=8))
def test_any_names_give_distinct_visible_files_in_the_directory(names):
    files = [f"{stem}.ply" for stem in make_file_stems(names)]
    assert len({file.casefold() for file in files}) == len(names)
    for file in files:
        assert PurePosixPath(file).name == PureWindowsPath(file).name == file
        assert len(file.encode()) <= 255
        assert not file.startswith((".", "NUL."))


def test_ordinary_names_are_unchanged():
    names = ["longdress_vox10_1051", "take 2.final", "кадр 1", "console"]
    assert make_file_stems(names) == names


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("f10.ply f9.ply .f1.ply notes.txt preview.png", "f9.ply f10.ply"),
        ("f1.ply f2.pcd f3.ply", "f1.ply f2.pcd f3.ply"),
        ("f1.ply f1.vpc f2.ply f2.vpc", "f1.ply f2.ply"),
        ("f1.vpc SOURCES.csv f2.vpc", "f1.vpc f2.vpc"),
    ],
)
def test_frames_are_the_main_series_in_natural_order(tmp_path, names, expected):
    for name in names.split():
        (tmp_path / name).touch()
    assert [path.name for path in find_frames(tmp_path)[0]] == expected.split()
