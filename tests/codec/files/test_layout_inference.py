"""What readers infer where a file does not state its columns or its colour range."""

import numpy as np
import pytest

from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.files.kitti_reader import has_float_rows

COUNT = 600
rng = np.random.default_rng(0)
POINTS = (rng.random((COUNT, 3)) * (40, 20, 1.3)).round(3)
BYTES, FRACTIONS = rng.integers(0, 256, (COUNT, 3)), rng.random((COUNT, 3))
PTX_HEADER = "{}\n1\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n"


def save_rows(path, *columns, header=""):
    rows = np.column_stack(columns)
    if path.suffix == ".bin":
        rows.astype("<f4").tofile(path)
    else:
        np.savetxt(path, rows, "%.15g", header=header, comments="")
    return path


@pytest.mark.parametrize(
    "columns", [(POINTS, BYTES[:, 0]), (FRACTIONS, FRACTIONS[::-1, 0]), (POINTS, BYTES[:, 0], np.arange(COUNT) % 32)]
)
def test_kitti_and_nuscenes_rows_need_no_negative_value(tmp_path, columns):
    assert np.array_equal(read_cloud(save_rows(tmp_path / "a.bin", *columns)).points, columns[0].astype("f4"))


@pytest.mark.parametrize(
    "others", [(), (BYTES,), (FRACTIONS,), (FRACTIONS[:, :2],), (BYTES, FRACTIONS[:, 0]), (BYTES, FRACTIONS[:, :2])]
)
def test_other_row_widths_are_refused_with_the_width_and_the_option(tmp_path, others):
    path = save_rows(tmp_path / "a.bin", POINTS, *others)
    with pytest.raises(CloudError, match=f"rows have {path.stat().st_size // (4 * COUNT)} floats.*--columns"):
        read_cloud(path)
    assert has_float_rows(path)


@pytest.mark.parametrize(
    "columns",
    [
        (BYTES[:, 0], rng.choice([1, 2, 9], COUNT), np.zeros(COUNT)),
        (BYTES[:, 0], BYTES[:, 1] % 20, BYTES[:, 2]),
        (BYTES[:, 0], BYTES[:, 1] % 12, BYTES[:, 2] % 30),
        (BYTES[:, 0] % 10, BYTES[:, 1] % 12, BYTES[:, 2] % 9),
        (BYTES[:, 0], BYTES[:, 1], np.zeros(COUNT)),
        (FRACTIONS[:, 0], BYTES[:, 1] % 4 / 4, FRACTIONS[:, 2]),
    ],
)
def test_unnamed_labels_stay_properties(tmp_path, columns):
    cloud = read_cloud(save_rows(tmp_path / "a.txt", POINTS, *columns))
    assert cloud.colours is None
    assert cloud.properties["column_5"] == pytest.approx(columns[1])


@pytest.mark.parametrize(
    "colours",
    [
        BYTES,
        BYTES[:, :1].repeat(3, axis=1),
        BYTES[:, :1] // (1, 2, 5),
        np.array([[255, 0, 0], [0, 255, 0], [128, 128, 255]])[BYTES[:, 0] % 3],
        BYTES[:, :1] * (1, -1, 0) + (0, 255, 0),
        np.full((COUNT, 3), (200, 120, 90)),
    ],
)
def test_unnamed_colours_are_recognised(tmp_path, colours):
    assert np.array_equal(read_cloud(save_rows(tmp_path / "a.txt", POINTS, colours)).colours, colours)


@pytest.mark.parametrize(
    "columns",
    [
        BYTES % (20, 30, 25),
        BYTES % (200, 160, 128),
        BYTES[:, :1] % 40 * (1, 3, 2),
        np.arange(COUNT)[:, None] + (0, 300, 7),
        FRACTIONS / FRACTIONS.sum(axis=1, keepdims=True),
        FRACTIONS[:, :1] * (0.01, 0.012, 0.03),
    ],
)
def test_unnamed_columns_that_only_resemble_colour_are_marked_exact(tmp_path, columns):
    assert read_cloud(save_rows(tmp_path / "a.txt", POINTS, columns)).metadata == {"exact_colour": "unnamed"}


def test_one_hot_labels_are_not_normals(tmp_path):
    assert read_cloud(save_rows(tmp_path / "a.txt", POINTS, np.eye(3)[BYTES[:, 0] % 3])).normals is None


@pytest.mark.parametrize("beam_count", [2, 3, 4, 5, 6])
def test_kitti_rows_may_interleave_a_few_beams(tmp_path, beam_count):
    beams = np.arange(COUNT) % beam_count
    azimuths, ranges = np.linspace(0, 6.28, COUNT), 4 + 6 * beams + FRACTIONS[:, 0]
    points = np.c_[ranges * np.cos(azimuths), ranges * np.sin(azimuths), beams - 1.7]
    cloud = read_cloud(save_rows(tmp_path / "a.bin", points, FRACTIONS[:, 1]))
    assert np.array_equal(cloud.points, points.astype("f4"))


def test_centred_coordinates_tell_eight_floats_from_four(tmp_path):
    path = save_rows(tmp_path / "a.bin", FRACTIONS * 60 - 30, np.random.default_rng(1).random((COUNT, 5)))
    with pytest.raises(CloudError, match="rows have 8 floats"):
        read_cloud(path)


@pytest.mark.parametrize("peak", [1.3, 2.2, 12])
def test_hdr_colour_is_scaled_and_a_note_gives_the_factor(tmp_path, peak):
    colours = FRACTIONS / FRACTIONS.max() * peak
    cloud = read_cloud(save_rows(tmp_path / "a.txt", POINTS, colours, header="x y z red green blue"))
    assert cloud.colours / 255 * peak == pytest.approx(colours, abs=peak / 500)
    assert cloud.notes == [f"Colour has a high dynamic range, and was divided by {peak}."]


def test_clipping_is_reported(tmp_path):
    colours = np.vstack([FRACTIONS[1:], [2, 0, 0]])
    cloud = read_cloud(save_rows(tmp_path / "a.txt", POINTS, colours, header="x y z red green blue"))
    assert cloud.notes == ["Colour values outside 0 to 1 were clipped: 1 of them."]


@pytest.mark.parametrize("plain_count", [250, 17_000])
@pytest.mark.parametrize(
    ("name", "header", "plain_row", "coloured_row"),
    [
        ("a.obj", "", "v 1 1 1\n", "v 1 2 3 0.2 0.4 1.0\n"),
        ("a.xyz", "", "1 1 1\n", "1 2 3 51 102 255\n"),
        ("a.ptx", PTX_HEADER, "0 0 0 0.5\n", "1 2 3 0.5 51 102 255\n"),
    ],
)
def test_colour_that_begins_late_is_read(tmp_path, name, header, plain_row, coloured_row, plain_count):
    (tmp_path / name).write_text(header.format(plain_count + 3) + plain_row * plain_count + coloured_row * 3)
    cloud = read_cloud(tmp_path / name)
    assert cloud.colours[-1].tolist() == [51, 102, 255]
    assert len(cloud) == 3 + plain_count * (name != "a.ptx")


def test_obj_polypaint_is_colour(tmp_path):
    (tmp_path / "a.obj").write_text("v 1 2 3\nv 4 5 6\n#MRGB ff679740\n#MRGB 80000102\n")
    cloud = read_cloud(tmp_path / "a.obj")
    assert (cloud.colours.tolist(), cloud.properties["mask"].tolist()) == ([[103, 151, 64], [0, 1, 2]], [255, 128])


def test_obj_content_that_is_not_read_is_named(tmp_path):
    (tmp_path / "a.obj").write_text("v 1 2 3\nv 4 5 6\n#MRGB ff679740\nl 1 2\nusemtl red\n")
    colours, *others = read_cloud(tmp_path / "a.obj").left_out
    assert "#MRGB colours" in colours
    assert others == ["1 'l' statement", "the materials"]
