from pathlib import Path

import numpy as np
import pytest
from plyfile import PlyData, PlyElement

from viewpcgc.codec import PointCloud, encode
from viewpcgc.codec.files import read_cloud, write_cloud

COUNT = 60
rng = np.random.default_rng(0)
POINTS = (rng.random((COUNT, 3)) * 90).round(3) + (431000, 5411000, 200)
POINTS = POINTS[POINTS[:, 0].argsort()].round(3)
COLOURS = (rng.integers(40, 200, (COUNT, 1)) + rng.integers(-20, 20, (COUNT, 3))).astype(np.uint8)
BYTES, LABELS = rng.integers(0, 256, COUNT), rng.integers(0, 13, COUNT)
NUMBERS = np.r_[1:4, 100 : 97 + COUNT]


def save(name, *columns, header=None, separator=" "):
    rows = np.column_stack(columns)
    if name.endswith(".npy"):
        np.save(name, rows)
    else:
        np.savetxt(name, rows, "%.15g", separator, header=header or "", comments="")
    return name


def damage(name, line_number, change):
    lines = Path(name).read_text().splitlines()
    lines[line_number - 1] = change(lines[line_number - 1])
    Path(name).write_text("\n".join(lines) + "\n")


def restored_rows(name="out.ply"):
    """As another program reads them, in the order of POINTS."""
    return np.sort(PlyData.read(name)["vertex"].data, order="x")


def points_of(rows):
    return np.column_stack([rows[name] for name in "xyz"])


def colours_of(rows):
    assert rows["red"].dtype == np.uint8
    return np.column_stack([rows[name] for name in ("red", "green", "blue")])


@pytest.mark.parametrize("name", ["scan.txt", "scan.npy"])
@pytest.mark.parametrize(
    ("columns", "taken"),
    [
        ((POINTS, COLOURS, LABELS), "x y z red green blue column_7"),
        ((POINTS, COLOURS, BYTES), "x y z red green blue column_7"),
        ((POINTS, COLOURS, LABELS, LABELS[::-1] * 3), "x y z red green blue column_7 column_8"),
        ((POINTS, BYTES, COLOURS), "x y z column_4 red green blue"),
        ((POINTS, COLOURS.mean(axis=1).round(), COLOURS), "x y z column_4 red green blue"),
        ((POINTS, COLOURS / 255), "x y z red green blue"),
        ((POINTS, BYTES, COLOURS * np.uint16(256)), "x y z column_4 red green blue"),
        ((NUMBERS, POINTS, COLOURS), "column_1 x y z red green blue"),
        ((rng.permutation(NUMBERS), POINTS, COLOURS), "column_1 x y z red green blue"),
        ((1.7e9 + NUMBERS / 8, POINTS, COLOURS), "column_1 x y z red green blue"),
    ],
)
def test_unnamed_columns_are_guessed_and_the_guess_is_told(ask, name, columns, taken):
    assert f"taken as: {taken}." in ask("info", save(name, *columns))["notes"][0]
    write_cloud("out.ply", read_cloud(name))
    assert np.array_equal(points_of(restored_rows()), POINTS)
    assert np.array_equal(colours_of(restored_rows()), COLOURS)


@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("OBJECTID X_UTM Y_UTM Z_NAVD88", [0, 1, 2]),
        ("timestamp x_pos y_pos z_pos", [0, 1, 2]),
        ("Time Lat Long Height", [1, 0, 2]),
        ("Sample GridNorthing GridEasting OrthoHeight", [1, 0, 2]),
        ("fid lat lon value", [1, 0, 2]),
    ],
)
def test_the_named_axes_are_taken(ask, header, order, separator):
    save("scan.csv", NUMBERS, POINTS[:, order], header=header.replace(" ", separator), separator=separator)
    facts = ask("info", "scan.csv")
    assert facts["low"] == POINTS.min(axis=0).tolist()
    assert "were taken as x, y, z" in facts["notes"][0]


@pytest.mark.parametrize(
    ("header", "units"),
    [("lon,lat,alt", "degree, with z in m"), ("X (US ft),Y (US ft),Z (US ft)", "us-ft"), ("x_mm,y_mm,z_mm", "mm")],
)
def test_a_header_gives_the_units(ask, header, units):
    assert ask("info", save("scan.csv", POINTS % 80, header=header, separator=","))["units"] == units


def test_axes_that_cannot_be_told_need_the_option(ask, refusal, restore):
    save("scan.csv", BYTES, POINTS, header="a,b1,c,d", separator=",")
    assert "a, b1, c, d; give their three names with --columns" in refusal("scan.csv")
    assert "names 5 columns, and the file has 4" in refusal("scan.csv", "--columns", "x,y,z,i,j")
    assert "must include x, y and z" in refusal("scan.csv", "--columns", "x", "y")
    for names, left_out in ((["b1", "c", "d"], []), (["_,x,y,z"], ["property column_1, which --columns skips"])):
        assert restore("scan.csv", "out.ply", "--columns", *names) == left_out
        assert np.array_equal(points_of(restored_rows()), POINTS)


def test_every_command_takes_the_columns(ask):
    Path("in").mkdir()
    name, columns = save("in/scan.txt", POINTS[:, ::-1], LABELS), ("--columns", "z", "y", "x", "class")
    assert "x y z column_4" in ask("encode", name, "-o", "guess.vpc")["notes"][0]
    ask("batch", "in", "-o", "out", "-j", 1, *columns)
    assert ask("batch", "in", "-o", "out", "-j", 1, "-f")["counts"] == {"done": 1}
    assert ask("batch", "in", "-o", "out", "-j", 1, "-f", *columns)["counts"] == {"done": 1}
    ask("decode", "out/scan.vpc", "-o", "back.txt")
    assert Path("back.txt").read_text().startswith("x y z class\n")
    assert [ask("compare", name, other, *columns)["max_error"] for other in ("back.txt", name)] == [0, 0]


@pytest.mark.parametrize("line_number", [1, 30, 250])
def test_a_stray_byte_costs_only_its_row_the_colour(ask, line_number):
    save("scan.txt", np.tile(POINTS, (5, 1)), np.tile(COLOURS, (5, 1)))
    damage("scan.txt", line_number, lambda line: "{} {}\x10{}".format(*line.rsplit(" ", 2)))
    assert ask("info", "scan.txt")["left_out"][0].endswith(f"on line {line_number}")
    wrong = (read_cloud("scan.txt").colours != np.tile(COLOURS, (5, 1))).any(axis=1)
    assert np.flatnonzero(wrong).tolist() == [line_number - 1]


@pytest.mark.parametrize("line_number", [1, 30, 250])
def test_a_blank_between_tabs_drops_its_point(ask, line_number):
    save("scan.txt", np.tile(POINTS, (5, 1)), np.tile(BYTES, 5), separator="\t")
    damage("scan.txt", line_number, lambda line: "{0}\t{1}\t\t{3}".format(*line.split()))
    facts = ask("info", "scan.txt")
    assert (facts["points"], facts["low"], facts["fields"]) == (299, POINTS.min(axis=0).tolist(), {"column_4": "uint8"})
    assert facts["left_out"] == ["1 point with non-finite coordinates"]


@pytest.mark.parametrize(("name", "header"), [("scan.pts", "800"), ("scan.asc", "//X Y Z\n800")])
def test_a_count_that_the_rows_fall_short_of_is_refused(refusal, name, header):
    assert "holds 60 of the 800 points" in refusal(save(name, POINTS, header=header))


@pytest.mark.parametrize("mark", [-3.4028235e38, 1.70141e38, -9999, -32768])
def test_no_data_heights_are_dropped_and_counted(ask, mark):
    marked = np.vstack([POINTS, POINTS[:2] * (1, 1, 0) + (0, 0, mark)])
    facts = ask("info", save("grid.xyz", marked))
    assert facts.pop("left_out") == [f"2 points with the no-data value {mark:.7g}"]
    assert facts.items() <= ask("info", save("grid.xyz", POINTS)).items()


def test_a_scan_in_whole_millimetres_is_coded_as_in_metres(ask):
    across = rng.integers(4000, size=(3000, 2))
    millimetres = np.column_stack([across, np.rint(300 * np.sin(across[:, 0] / 500))])
    small, large = (ask("encode", save("scan.npy", millimetres / n), "-f", "--alpha", 0.5) for n in (1, 1000))
    assert small["voxel_size"] == pytest.approx(1000 * large["voxel_size"], rel=0.01)
    assert small["size"] < 1.2 * large["size"]


@pytest.mark.parametrize(("white", "stray"), [(1, 2.0), (1, -0.5), (1, 255), (255, 300)])
def test_one_colour_out_of_range_is_clipped(restore, white, stray):
    colours, expected = COLOURS * (white / 255), COLOURS.copy()
    colours[7, 1], expected[7, 1] = stray, 255 * (stray > 0)
    assert restore(save("scan.asc", POINTS, colours, header="//X Y Z Rf Gf Bf"), "out.ply") == []
    assert np.array_equal(colours_of(restored_rows()), expected)
    assert (
        restored_rows()["exact_green"][7]
        == read_cloud("out.ply").properties["green"].flat[read_cloud("out.ply").points[:, 0].argsort()[7]]
        == stray
    )


def test_primaries_written_as_fractions_are_bright():
    Path("scan.xyzrgb").write_text("1 2 3 1.000 0.000 0.000\n")
    assert read_cloud("scan.xyzrgb").colours.tolist() == [[255, 0, 0]]


@pytest.mark.parametrize(("factor", "stored"), [(256, "u1"), (257, "u1"), (200, "u2")])
def test_16_bit_colour_becomes_bytes_where_nothing_is_lost(restore, factor, stored):
    write_cloud("scan.las", PointCloud(POINTS, COLOURS * np.uint16(factor)))
    restore("scan.las", "out.ply")
    assert restored_rows()["blue"].dtype == stored
    assert np.array_equal(restored_rows()["blue"], COLOURS[:, 2] * np.uint16(1 if stored == "u1" else factor))


def test_scaled_up_colour_is_still_bytes_after_points_have_merged(ask):
    np.save("scan.npy", np.hstack([POINTS, COLOURS * 256.0]))
    ask("encode", "scan.npy", "--voxel-size", 30)
    assert ask("decode", "scan.vpc", "-o", "out.ply")["points"] < COUNT
    assert colours_of(restored_rows()).mean() == pytest.approx(COLOURS.mean(), abs=15)


def test_a_gaussian_splat_shows_its_colour_and_keeps_its_properties(restore):
    harmonics = rng.normal(0, 1.5, (4, COUNT)).astype("f4")
    rows = np.rec.fromarrays([*POINTS.T, *harmonics], names="x,y,z,f_dc_0,f_dc_1,f_dc_2,opacity")
    PlyData([PlyElement.describe(rows, "vertex")]).write("splat.ply")
    restore("splat.ply", "out.ply")
    cloud, expected = read_cloud("out.ply"), np.rint(255 * (0.5 + 0.28209479 * harmonics[:3].T).clip(0, 1))
    assert np.array_equal(cloud.colours[cloud.points[:, 0].argsort()], expected)
    assert all(np.array_equal(restored_rows()[name], rows[name]) for name in rows.dtype.names)


def save_pcd(fields, types, rows, counts=None, height=1):
    Path("scan.pcd").write_text(
        f"FIELDS {fields}\nSIZE {' '.join('4' * len(types))}\nTYPE {' '.join(types)}\n"
        f"COUNT {counts or ' '.join('1' * len(types))}\nWIDTH {len(rows) // height}\nHEIGHT {height}\nDATA ascii\n"
        + "\n".join(rows)
    )
    return "scan.pcd"


@pytest.mark.parametrize(
    ("cell", "colour"),
    [("4.2108e+06", [128, 128, 224]), ("-2.1476417e+38", [33, 146, 19]), ("4280390163", [33, 146, 19])],
)
def test_packed_colour_in_ascii_pcd(restore, cell, colour):
    restore(save_pcd("x y z rgb", "FFFF", [f"1 2 3 {cell}"]), "out.ply")
    assert colours_of(restored_rows()).tolist() == [colour]


@pytest.mark.parametrize("padding", ["0 0 0 0 ", ""])
def test_pcd_padding_names_and_grid(restore, padding):
    rows = [f"{x} 2 3 {padding}0.5 7" for x in range(6)]
    save_pcd("x y z _ Roughness_(0.5) label", "FFFUFU", rows, "1 1 1 4 1 1", height=2)
    assert restore("scan.pcd", "out.csv") == ["the grid of an organised cloud: width and height 3 × 2"]
    assert Path("out.csv").read_text().splitlines()[:2] == ["x,y,z,Roughness_(0.5),label", "0,2,3,0.5,7"]


@pytest.mark.parametrize("suffix", [".ply", ".las", ".laz", ".csv", ".xyz", ".txt"])
def test_a_property_of_several_values_gets_a_column_for_each(ask, suffix):
    features = np.arange(COUNT * 3.0).reshape(COUNT, 3)
    Path("scan.vpc").write_bytes(encode(PointCloud(POINTS, None, {"feature": features}), lossless=True))
    assert ask("decode", "scan.vpc", "-o", f"out{suffix}")["left_out"] == []
    cloud = read_cloud(f"out{suffix}")
    order = cloud.points[:, 0].argsort()
    assert np.array_equal(np.column_stack([cloud.properties[f"feature_{n}"] for n in range(3)])[order], features)
