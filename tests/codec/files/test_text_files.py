import numpy as np
import pytest

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files import read_cloud, write_cloud

POINTS = [[0.5, -1.25, 2], [3, 4.5, 5.75], [6.25, 7, 8.5]]
ROWS = "0.5 -1.25 2\n3 4.5 5.75\n6.25 7 8.5\n"
CSV = ROWS.replace(" ", ",")


def numbered(rows, pattern):
    return "".join(pattern.format(number, row) + "\n" for number, row in enumerate(rows.splitlines(), 1))


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="scan.xyz"):
        (tmp_path / name).write_bytes(text.encode())
        return read_cloud(tmp_path / name)

    return read_text


SAVED_AS = {
    **{repr(mark): ROWS.replace(" ", mark) for mark in (" ", "   ", ",", ", ", ";", "\t", "\t\t", " | ")},
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac": ROWS.replace("\n", "\r"),
    "empty rows": "\n,,\n" + CSV.replace("\n", "\n\n,,\n"),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "quotes": '"X","Y","Z"\n' + numbered(ROWS.replace(" ", '","'), '"{1}"'),
    "title": "Survey of 12 March 2024 at 10 30\n\n" + ROWS,
    "title of three words": "Number of points\n" + ROWS,
    "title and header": "Site 4,,\nX (m),Y (m),Z (m)\n" + CSV,
    "units row": "x;y;z\nm;m;m\n" + ROWS.replace(" ", ";"),
    "units in a spaced header": "X [m] Y [m] Z [m]\n" + ROWS,
    "cloudcompare": "//X Y Z\n3\n" + ROWS,
    "comments": "# 1 2 3\n" + ROWS.replace("\n", "\n# note\n"),
    "joined files": "x,y,z\n" + CSV.replace("\n", "\nx,y,z\n", 1),
    "decimal commas": ROWS.replace(" ", ";").replace(".", ","),
    "decimal commas and spaces": ROWS.replace(".", ","),
    "other order": "Northing,Easting,Elevation\n-1.25,0.5,2\n4.5,3,5.75\n7,6.25,8.5\n",
    "pandas index": ",x,y,z\n" + numbered(CSV, "{0},{1}"),
    "unknown names after an id": "Point ID,Rechts,Hoch,Tiefe\n" + numbered(CSV, "{0}0,{1}"),
    "point numbers": numbered(ROWS, "{0} {1}"),
    "point labels": numbered(CSV, "P{0},{1},tree"),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_text_is_read_as_people_save_it(read, name):
    assert read(SAVED_AS[name]).points.tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,z\n", "no points"),
        ("1 2\n3 4\n", "no row holds three numbers"),
        (ROWS + "1 2\n", "line 4 has no z"),
        (CSV + "1,2", "line 4 has no z"),
        (ROWS + "1 two 3\n", "line 4 has y = 'two'"),
        ("about 1,2,3\n" + CSV, "line 1 has x = 'about 1'"),
        ("x,y,z\n#DIV/0!,2,3\n" + CSV, "line 2 has x = '#DIV/0!'"),
        ("x,y,z\n0,5,1,5,2,5\n", "names 3 columns and the rows have 6"),
        ("1.234,5;2,5;3,5\n", "thousands separators"),
        ("1,234\t5,678\t9,012\n", "decimals or thousands"),
        (ROWS.encode("utf-16-le").decode(), "save it as UTF-8"),
    ],
)
def test_doubtful_text_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(CloudError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("row", "properties"),
    [
        ("10 20 30", []),
        ("99 10 20 30", ["column_4"]),
        ("10 20 30 255", ["alpha"]),
        ("10 20 30 0 0.6 0.8", ["nx", "ny", "nz"]),
        ("0 0 1 10 20 30", ["nx", "ny", "nz"]),
    ],
)
def test_unnamed_colour_and_normals_are_recognised(read, row, properties):
    cloud = read(f"1 2 3 {row}\n")
    assert cloud.colours.tolist() == [[10, 20, 30]]
    assert list(cloud.properties) == properties


def test_intensity_return_and_class_are_not_taken_for_colour(read):
    cloud = read("1 2 3 180 1 2\n4 5 6 90 2 6\n")
    assert cloud.colours is None
    assert len(cloud.measurement_names) == 3


def test_gaps_and_text_are_named(read):
    cloud = read("x,y,z,i,class,note,ns\n1,2,3,7,,oak,1700000000000000001\n4,,6,8,2,,1\n7,8,9,9,2,elm,1\n")
    assert cloud.properties["i"].tolist() == [7, 9]
    assert np.array_equal(cloud.properties["class"], [np.nan, 2], equal_nan=True)
    assert cloud.left_out == [
        "1 point with non-finite coordinates",
        "property note, which holds text",
        "the blank or unreadable values of class on line 2",
    ]


def test_a_long_file_with_labels_keeps_its_points_and_skips_its_comments(read):
    cloud = read("name,x,y,z\n" + "a,1,2,3\n" * 40_000 + "#b,4,5,6\n")
    assert cloud.points.sum(axis=0).tolist() == [40_000, 80_000, 120_000]


def test_a_fraction_after_whole_numbers_is_not_cut(read):
    assert read("1 2 3\n4 5.5 6e-1\n").points.tolist() == [[1, 2, 3], [4, 5.5, 0.6]]


@pytest.mark.parametrize("note", ['"oak,\nfelled"', '12" pipe', '"stray'])
def test_a_quoted_line_break_or_a_lone_quote_loses_no_row(read, note):
    cloud = read(f'x,y,z,note\n1,2,3,{note}\n4,5,6,elm\n7,8,9,6" post\n', "survey.csv")
    assert cloud.points.tolist() == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]


def test_pts_scans_are_joined(read):
    assert read(f"3\n{ROWS}3\n{ROWS}", "scans.pts").points.tolist() == POINTS * 2


def test_voxels_with_colour_are_written_as_plain_rows(tmp_path):
    write_cloud(tmp_path / "out.xyz", PointCloud(np.array([[1.0, 2, 3]]), np.array([[40, 50, 60]], np.uint8)))
    assert (tmp_path / "out.xyz").read_text() == "1 2 3 40 50 60\n"


def test_a_name_is_never_written_as_a_formula(tmp_path):
    write_cloud(tmp_path / "out.csv", PointCloud(np.zeros((1, 3)), properties={"=A1,B": np.array([True])}))
    assert (tmp_path / "out.csv").read_text() == 'x,y,z,"\'=A1,B"\n0,0,0,1\n'
