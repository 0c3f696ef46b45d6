"""No default loses data on an uncertain inference."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

from viewpcgc.codec import PointCloud, Settings, compress, encode, inspect
from viewpcgc.codec.errors import CloudError, SettingsError
from viewpcgc.codec.files import read_cloud

METRES_PER_DEGREE = np.array([111_320 * np.cos(np.radians(47.5)), 111_320, 1])


def make_sphere(count, seed=0):
    directions = np.random.default_rng(seed).normal(size=(count, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def make_tile(width, relief, decimals=(7, 3)):
    """A terrain in unnamed degrees."""
    u, v = np.random.default_rng(0).random((2, 1500))
    heights = relief * (0.5 + 0.3 * np.sin(7 * u) * np.cos(5 * v))
    return np.column_stack([(np.c_[u, v] * width + (8, 47)).round(decimals[0]), heights.round(decimals[1])])


def make_pole(x, y):
    heights, angles = np.random.default_rng(0).random((2, 2000))
    return np.c_[x + 0.1 * np.cos(7 * angles), y + 0.1 * np.sin(7 * angles), 12 * heights].round(4)


def make_survey():
    random, points = np.random.default_rng(1), make_sphere(3000) + 500
    return PointCloud(points, properties={"class": (points[:, 2] > 500).astype("u1"), "time": random.random(3000)})


@pytest.mark.parametrize("tile", [(1, 100), (1, 2000), (0.5, 0.3), (0.5, 0.3, (12, 12)), (0.001, 30), (20, 5)], ids=str)
def test_a_bound_holds_on_both_interpretations_of_unnamed_degrees(measure_errors, tile):
    points = make_tile(*tile)
    decoded = compress(PointCloud(points), Settings(max_error="10cm", units="m")).decoded.points
    assert measure_errors(points * METRES_PER_DEGREE, decoded * METRES_PER_DEGREE)[0] <= 0.1
    assert measure_errors(points, decoded)[0] <= 0.1


@pytest.mark.parametrize("kind", ["noisy heights", "near the origin"])
def test_a_bound_holds_on_an_unusual_tile_in_unnamed_degrees(measure_errors, kind):
    if kind == "noisy heights":
        points = (np.random.default_rng(0).random((2000, 3)) * (5, 5, 3) + (30, 47, 0)).round(4)
    else:
        points = make_tile(0.5, 100, (7, 0)) - (6, 45, 0)
    decoded = compress(PointCloud(points), Settings(max_error="10cm", units="m")).decoded.points
    assert measure_errors(points * METRES_PER_DEGREE, decoded * METRES_PER_DEGREE)[0] <= 0.1


def test_possible_degrees_are_lossless_by_default_and_the_note_names_the_option():
    file = compress(PointCloud(make_tile(0.5, 0.3)))
    assert file.info.lossless
    assert "--no-degrees" in " ".join(file.notes)


@pytest.mark.parametrize(("x", "y", "degrees"), [(0, 0, None), (3, -2, None), (20, 30, False)])
def test_a_pole_in_metres_codes_as_it_does_a_kilometre_away(x, y, degrees):
    settings = {"units": "m", "max_error": "2cm", "degrees": degrees}
    near, far = (len(encode(make_pole(x + shift, y + shift), **settings)) for shift in (0, 1000))
    assert near == pytest.approx(far, rel=0.05)


def test_declared_degrees_need_no_evidence(measure_errors):
    points = make_sphere(500) * 0.001
    decoded = compress(PointCloud(points), Settings(max_error="1m", degrees=True)).decoded.points
    assert measure_errors(points * (111_320, 111_320, 1), decoded * (111_320, 111_320, 1))[0] <= 1


def test_degrees_out_of_range_are_refused():
    with pytest.raises(SettingsError, match="cannot be degrees.*1000"):
        encode(make_pole(1000, 1000), degrees=True)


@pytest.mark.parametrize("shift", [(0, 0, 0), (30, 40, 0), (80, 5, 1)])
def test_an_object_in_local_coordinates_is_not_taken_for_degrees(shift):
    assert inspect(encode(make_sphere(1500) + shift)).mode == "lossy"


def read_table(directory, points, columns, header=""):
    np.savetxt(directory / "a.txt", np.c_[points, columns], "%.9g", header=header, comments="")
    return read_cloud(directory / "a.txt")


@pytest.mark.parametrize("settings", [{}, {"alpha": 3}, {"max_error": 0.01}], ids=str)
def test_unnamed_columns_that_may_be_labels_keep_their_values(tmp_path, settings):
    points = make_sphere(1000)
    labels = np.floor((points + 1) * (10, 15, 12))
    decoded = compress(read_table(tmp_path, points, labels), Settings(**settings)).decoded
    assert set(map(tuple, decoded.colours.tolist())) <= set(map(tuple, labels.tolist()))


def test_unnamed_colour_is_lossy_by_default(tmp_path):
    points = make_sphere(1000)
    cloud = read_table(tmp_path, points, np.rint(128 + 100 * np.sin(3 * points)))
    assert compress(cloud).info.colour_quality is not None


@pytest.mark.parametrize("highlight", [50, 255, 65504])
def test_float_colour_with_highlights_is_lossless_by_default(tmp_path, highlight):
    points = make_sphere(1000)
    colours = np.where(points[:, 2:] > 0.94, highlight, 0.5 + 0.4 * points)
    cloud = read_table(tmp_path, points, colours, "x y z red green blue")
    assert cloud.colours / 255 == pytest.approx(colours.clip(0, 1), abs=0.003)
    assert compress(cloud).info.lossless


def test_the_order_is_refused_after_no_data_rows(tmp_path):
    cloud = read_table(tmp_path, np.r_[[[0, 0, -9999], [0, 1, -9999]], make_sphere(200)], np.zeros(202))
    with pytest.raises(CloudError, match="order cannot be kept.*no-data"):
        encode(cloud, keep_order=True)


def test_a_saturated_region_does_not_ruin_10_bit_colour():
    points = make_sphere(3000)
    clean = (512 + 400 * np.sin(4 * points)).astype("u2")
    decoded = compress(PointCloud(points, np.where(points[:, 2:] > 0.8, np.uint16(65535), clean))).decoded
    differences = decoded.colours.astype(float) - clean[cKDTree(points).query(decoded.points)[1]]
    assert np.sqrt(np.mean(differences[decoded.points[:, 2] < 0.5] ** 2)) < 40


@pytest.mark.parametrize("white", [255, 1023, 4095])
def test_a_few_bright_points_cost_the_others_no_colour(white):
    points = make_sphere(4000)
    clean = (white * (0.5 + 0.35 * np.sin(points @ np.random.default_rng(1).normal(size=(3, 3)) * 4))).astype("u2")

    def measure_psnr(bright_count):
        colours = clean.copy()
        colours[:bright_count] = 65535
        decoded = compress(PointCloud(points, colours)).decoded
        is_distant = cKDTree(points[:2]).query(decoded.points)[0] > 0.4
        differences = decoded.colours.astype(float) - clean[cKDTree(points).query(decoded.points)[1]]
        return -10 * np.log10(np.mean(differences[is_distant] ** 2))

    assert measure_psnr(2) > measure_psnr(0) - 0.5


@pytest.mark.parametrize("sparse_count", [300, 3000])
def test_an_integer_scan_with_a_dense_part_stays_within_two_spacings(measure_errors, sparse_count):
    points = np.unique(np.rint(np.r_[make_sphere(40_000) * 16, make_sphere(sparse_count, 1) * 150]), axis=0)
    spacing = np.median(cKDTree(points).query(points, 2)[0][:, 1])
    assert measure_errors(points, compress(PointCloud(points)).decoded.points)[0] <= 2 * spacing


def test_a_closed_voxel_surface_has_no_default_bound(voxels):
    assert encode(voxels) == encode(voxels, alpha=3)


@pytest.mark.parametrize("settings", [{"alpha": 3}, {"psnr": 45}, {"size": 40_000}], ids=str)
def test_a_lossy_survey_keeps_its_properties(settings):
    assert list(compress(make_survey(), Settings(**settings)).decoded.properties) == ["class", "time"]


def test_a_tight_size_keeps_the_properties_that_fit_and_names_the_rest():
    file = compress(make_survey(), Settings(size=2000))
    assert list(file.decoded.properties) == ["class"]
    assert "properties: time" in file.info.left_out


def test_a_property_named_like_one_colour_channel_is_kept():
    points = make_sphere(500)
    cloud = PointCloud(points, np.zeros((500, 3), "u1"), {"red": points[:, 0]})
    assert list(compress(cloud, Settings(alpha=3)).decoded.properties) == ["red"]


def test_a_bound_that_merges_most_points_reports_it():
    file = compress(PointCloud(make_sphere(3000)), Settings(max_error=0.5))
    assert file.decoded_points == len(file.decoded) < 200
    assert "shared a voxel" in file.info.left_out[0]


@pytest.mark.skipif(np.finfo(np.longdouble).bits <= 64, reason="needs a float wider than 64 bits")
def test_coordinates_wider_than_float64_are_refused():
    with pytest.raises(CloudError, match="float64"):
        encode(np.ones((3, 3), np.longdouble) / 3, lossless=True)


@pytest.mark.parametrize("settings", [{"lossless": True}, {"max_error": 0.03}], ids=str)
def test_recolouring_gives_the_file_of_a_fresh_encode(settings):
    points = make_sphere(2000)
    cloud = PointCloud(points, (128 + 90 * np.sin(points * 5)).astype("u1"))
    lossy_colour = Settings(**settings, colour_quality=30)
    assert compress(cloud, Settings(**settings)).recoloured(lossy_colour).data == compress(cloud, lossy_colour).data
