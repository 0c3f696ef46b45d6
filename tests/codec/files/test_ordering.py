from pathlib import Path

from viewpcgc.codec.files.ordering import sort_naturally


def test_digit_runs_sort_by_value_and_letters_without_case():
    names = ["2.ply", "10.ply", "frame1.ply", "Frame2.ply", "frame10.ply", "take2/z.ply", "take10/a.ply"]
    assert sort_naturally(map(Path, sorted(names))) == list(map(Path, names))
