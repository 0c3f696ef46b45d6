import csv
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import CloudError, SettingsError
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.metrics import (
    bd_rate,
    colour_psnr,
    compare,
    estimate_normals,
    get_default_peak,
    luma_psnr,
    view_psnr,
)
from viewpcgc.codec.metrics.frame import FrameQuality, measure_frame
from viewpcgc.codec.metrics.neighbours import compute_squared_voxel_distances
from viewpcgc.codec.sparse.morton import to_keys, to_voxels

seeded = settings(derandomize=True, max_examples=40)
UTM = np.array([512345.0, 5412345, 300])


def squared_distances(a, b):
    return ((a[:, None] - b[None]) ** 2).sum(axis=2)


def by_definition(a, b, normals, peak):
    """D1 and D2 of distinct points, from the table of all distances."""
    squared = squared_distances(a, b)
    ties_a = squared == squared.min(axis=1, keepdims=True)
    ties_b = squared.T.min(axis=1, keepdims=True) == squared.T
    givers = np.where(ties_a.T.any(axis=1, keepdims=True), ties_a.T, ties_b)
    normals_b = givers @ normals / givers.sum(axis=1, keepdims=True)
    d2 = [
        ((((x[:, None] - y[None]) * planes).sum(axis=2) ** 2 * ties).sum(axis=1) / ties.sum(axis=1)).mean()
        for x, y, planes, ties in [(a, b, normals_b, ties_a), (b, a, normals, ties_b)]
    ]
    d1 = [squared.min(axis=1).mean(), squared.min(axis=0).mean()]
    return [10 * math.log10(3 * peak**2 / max(errors)) if max(errors) else math.inf for errors in (d1, d2)]


@seeded
@given(
    seed=st.integers(0, 999),
    counts=st.tuples(st.integers(1, 400), st.integers(1, 400)),
    side=st.sampled_from([2, 8, 40, 10**6]),
    shift=st.sampled_from([0, 3, 10**6]),
)
def test_d1_and_d2_follow_their_definition(seed, counts, side, shift):
    random = np.random.default_rng(seed)
    a, b = (random.integers(0, side, (count, 3)) + UTM for count in counts)
    b[:, 0] += shift
    distinct, rows = np.unique(a, axis=0, return_inverse=True)
    normals = random.normal(size=distinct.shape)
    result = compare(a, b, peak=63, normals=normals[rows])
    assert [result.d1_psnr, result.d2_psnr] == pytest.approx(by_definition(distinct, np.unique(b, axis=0), normals, 63))
    assert compare(a, b, peak=63, d2=False).d1_psnr == result.d1_psnr


@seeded
@given(arrays(np.float64, (2, 80, 3), elements=st.floats(-1e9, 1e9)))
def test_each_point_gets_its_own_distance(clouds):
    a, b = clouds
    result, distances = compare(a, b, peak=1), np.sqrt(squared_distances(a, b))
    assert result.errors_a == pytest.approx(distances.min(axis=1))
    assert result.errors_b == pytest.approx(distances.min(axis=0))
    assert result.max_error == max(result.errors_a.max(), result.errors_b.max())
    assert not math.isnan(result.d2_psnr)


def test_the_figures_are_those_of_pc_error(shared_data):
    original = read_cloud(shared_data / "metric/original.ply")
    rows = list(csv.DictReader((shared_data / "metric/expected.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        decoded = read_cloud(shared_data / "metric" / row["decoded"])
        result = compare(original.points, decoded.points, normals=original.normals)
        expected = [float(row[name]) for name in ("peak", "d1_psnr", "d2_psnr")]
        assert [result.peak, result.d1_psnr, result.d2_psnr] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "points",
    [UTM[None], np.ones((50_000, 3)), np.outer(0.5 ** np.arange(300), [1, 1, 1])],
    ids=["one", "same", "deep"],
)
def test_identical_clouds_have_no_error(points):
    result = compare(points, points[::-1])
    assert (result.d1_psnr, result.d2_psnr, result.max_error) == (math.inf, math.inf, 0)


def test_normals_are_the_least_principal_axis_of_16_neighbours():
    points = np.random.default_rng(0).normal(size=(600, 3)) + UTM
    around = points[np.argsort(squared_distances(points, points), axis=1)[:, :16]]
    expected = np.linalg.svd(around - around.mean(axis=1, keepdims=True))[2][:, 2]
    assert np.abs((estimate_normals(points) * expected).sum(axis=1)) == pytest.approx(1)


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (0, 1, 1), (1, 2, 3), (0, 0, 0)])
def test_a_line_gets_unit_normals_across_it(direction):
    normals = estimate_normals(np.outer(np.arange(40), direction))
    assert np.linalg.norm(normals, axis=1) == pytest.approx(1)
    assert normals @ direction == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("filler", [0, np.nan])
def test_blank_normals_are_estimated(filler):
    plane = np.mgrid[:9, :9, :1].reshape(3, -1).T
    result = compare(plane, plane + np.array([0, 0, 1]), normals=np.full(plane.shape, filler))
    assert result.d2_psnr == pytest.approx(result.d1_psnr)


@pytest.mark.parametrize(
    ("corner", "peak"),
    [((1023, 5, 5), 1023), ((512, 5, 5), 1023), ((511, 5, 5), 511), ((2.5, 1, 1), 2.5), ((-7, 1, 1), 7)],
)
def test_default_peak(corner, peak):
    assert get_default_peak(np.array([(0, 0, 0), corner])) == peak


def test_bad_input_is_refused():
    for points in (np.empty((0, 3)), np.ones((4, 2)), np.full((1, 3), np.nan)):
        with pytest.raises(CloudError):
            compare(np.ones((1, 3)), points)
    with pytest.raises(SettingsError):
        compare(np.ones((1, 3)), np.ones((1, 3)), peak=0)


def test_luma_is_compared_by_place_at_any_depth():
    points = np.eye(3)
    grey = np.array([[10] * 3, [100] * 3, [200] * 3], np.uint8)
    brighter = PointCloud(points[::-1], (grey[::-1].astype(np.uint16) + 5) * 257)
    assert luma_psnr(PointCloud(points, grey), brighter) == pytest.approx(20 * math.log10(255 / 5))


def test_each_channel_has_its_own_psnr():
    a = PointCloud(np.eye(3), np.full((3, 3), 100, np.uint8))
    result = colour_psnr(a, PointCloud(a.points, a.colours + np.uint8([0, 0, 20])))
    luma, u, v = 20 * np.log10(255 / (20 * np.array([0.0722, 0.5, 0.0458])))
    assert (result.luma, result.u, result.v, result.yuv) == pytest.approx((luma, u, v, (6 * luma + u + v) / 8))


def drawn(cloud, axis, sign):
    image = {}
    for point, colour in sorted(zip(cloud.points.tolist(), cloud.colours), key=lambda row: -sign * row[0][axis]):
        image[tuple(np.delete(np.rint(point), axis))] = colour @ [0.2126, 0.7152, 0.0722]
    return image


@pytest.mark.parametrize("outlier", [9, 10**4, 2**38])
def test_view_psnr_is_that_of_six_drawn_images(outlier):
    random = np.random.default_rng(outlier)
    voxels = np.unique(np.vstack([random.integers(7, size=(90, 3)), [outlier] * 3]), axis=0)
    a, b = (
        PointCloud(points, random.integers(256, size=points.shape, dtype=np.uint8))
        for points in (voxels * 1.0, voxels[9:] + random.uniform(-1, 1, voxels[9:].shape))
    )
    views = [(drawn(a, axis, sign), drawn(b, axis, sign)) for axis in range(3) for sign in (1, -1)]
    errors = [of_a.get(pixel, 128) - of_b.get(pixel, 128) for of_a, of_b in views for pixel in of_a | of_b]
    assert view_psnr(a, b) == pytest.approx(10 * math.log10(255**2 / np.mean(np.square(errors))))


def test_view_psnr_of_a_scan_does_not_depend_on_its_units():
    random = np.random.default_rng(0)
    directions = random.normal(size=(5000, 3))
    points = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    colours, shake = (127 * points + 128).astype(np.uint8), random.normal(size=points.shape)

    def measure(scale, error):
        return view_psnr(*(PointCloud(each * scale + UTM, colours) for each in (points, points + error * shake)))

    assert measure(1, 0) == math.inf
    assert measure(1, 0.001) > measure(1, 0.01) + 3
    assert measure(0.01, 0.01) == pytest.approx(measure(1000, 0.01), abs=0.1)


def test_bd_rate_averages_over_the_shared_range():
    anchor = [(2 ** (psnr / 3), psnr) for psnr in (60, 64, 70, 75)]
    test = [(0.75 * 2 ** (psnr / 3), psnr) for psnr in (80, 66, 66, 72)] + [(1, math.inf)]
    assert bd_rate(anchor, test) == pytest.approx(-0.25)
    assert math.isnan(bd_rate(anchor, [(1, 80), (2, 85)]))
    assert math.isnan(bd_rate(anchor, [(1, 65)]))


@pytest.mark.parametrize(("side", "corner"), [(12, 0), (60, 0), (12, 2**21 - 12)])
def test_distances_between_voxels_are_those_of_a_full_search(side, corner):
    source, target = (
        np.unique(to_keys(each)) for each in np.random.default_rng(side).integers(side, size=(2, 300, 3)) + corner
    )
    squared = np.square(to_voxels(source)[:, None] - to_voxels(target)).sum(axis=2).min(axis=1)
    assert compute_squared_voxel_distances(source, target) == pytest.approx(squared)


def test_a_frames_metrics_equal_the_separate_ones():
    random = np.random.default_rng(0)
    a, b = (
        PointCloud(random.integers(9, size=(n, 3)) * 1.0, random.integers(256, size=(n, 3), dtype=np.uint8))
        for n in (300, 200)
    )
    assert measure_frame(a, b, 15) == FrameQuality(compare(a.points, b.points).d1_psnr, luma_psnr(a, b))


def make_sheet(pitch, repeats=1):
    """A flat white square of side 120, sampled at the centres of cells of side `pitch`."""
    cells = np.indices((round(120 / pitch),) * 2).reshape(2, -1).T
    points = np.tile(np.column_stack([(cells + 0.5) * pitch - 0.5, np.zeros(len(cells))]), (repeats, 1))
    return PointCloud(points, np.full(points.shape, 255, np.uint8))


@pytest.mark.parametrize("pitch", [1.2, 2, 3, 7.5, 10])
@pytest.mark.parametrize("repeats", [1, 5])
def test_view_psnr_counts_no_gap_of_a_coarse_grid(pitch, repeats):
    assert view_psnr(make_sheet(1), make_sheet(pitch, repeats), (2, 1)) == math.inf


def test_view_psnr_counts_a_hole_in_a_coarse_grid():
    coarse = make_sheet(4)
    half = PointCloud(coarse.points[:450], coarse.colours[:450])
    assert view_psnr(make_sheet(1), half, (2, 1)) == pytest.approx(10 * math.log10(255**2 / (127**2 / 2)))
