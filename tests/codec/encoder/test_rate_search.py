"""Rate estimates, the curve search, and the rule that a smaller and better file is selected."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viewpcgc.codec import PointCloud, Settings, compress, decode, encode
from viewpcgc.codec.encoder.geometry import coder
from viewpcgc.codec.encoder.plan import resolve_plan
from viewpcgc.codec.encoder.preprocess.source import validate_cloud
from viewpcgc.codec.encoder.rate_control import search
from viewpcgc.codec.encoder.rate_control.curve import Branch, search_curve
from viewpcgc.codec.encoder.rate_control.space import OperatingPoint
from viewpcgc.codec.rate import RatePoint
from viewpcgc.codec.runtime.progress import PassProgress, ignore_progress


def create_search(points, tile_voxels=10**6):
    plan = replace(resolve_plan(validate_cloud(PointCloud(points)), Settings(bpp=1)), tile_voxels=tile_voxels)
    return search.RateSearch(plan, plan.voxels, PassProgress(ignore_progress, len(points)))


@pytest.fixture(scope="module")
def terrain():
    random = np.random.default_rng(5)
    xy = random.random((70_000, 2)) * 100
    return np.column_stack([xy, 4 * np.sin(xy / 7).sum(axis=1) + random.normal(0, 0.3, len(xy))])


@pytest.mark.parametrize(("stride", "tile_voxels"), [(2, 10**6), (4, 10**6), (8, 10**6), (16, 10**6), (8, 12_000)])
def test_the_latents_give_a_learned_points_size(voxels, stride, tile_voxels):
    rate_search, point = create_search(voxels, tile_voxels), OperatingPoint(1.0, RatePoint(stride, 200))
    candidate = rate_search.space.encode(point)
    assert rate_search.estimator.estimate_size(point).size == pytest.approx(
        candidate.size, abs=3 * len(candidate.tiles)
    )


def test_a_sample_gives_a_grids_size(terrain):
    rate_search, point = create_search(terrain), OperatingPoint(1.0)
    estimate = rate_search.estimator.estimate(point)
    assert estimate.size == pytest.approx(rate_search.space.encode(point).size, rel=0.15)


def test_a_large_scan_is_coded_once_and_keeps_its_bound(terrain, measure_errors, monkeypatch):
    point_counts, encode_whole = [], coder.GeometryEncoder.encode

    def count_points(encoder, *arguments):
        point_counts.append(len(encoder.source.points))
        return encode_whole(encoder, *arguments)

    monkeypatch.setattr(search, "_LARGE_VOXEL_COUNT", 10_000)
    monkeypatch.setattr(coder.GeometryEncoder, "encode", count_points)
    file = compress(PointCloud(terrain))
    assert point_counts.count(len(terrain)) == 1 < len(point_counts)
    assert measure_errors(terrain, file.decoded.points)[0] <= file.info.error_bound


@pytest.mark.parametrize("size", [160, 240, 330, 480])
def test_a_size_takes_at_most_two_syntheses(voxels, size, monkeypatch):
    calls, encode_tile = [], coder.encode_tile
    monkeypatch.setattr(coder, "encode_tile", lambda *args, **kwargs: calls.append(1) or encode_tile(*args, **kwargs))
    assert 0.9 * size <= len(encode(voxels, size=size)) <= size
    assert len(calls) <= 2


def test_a_size_on_a_large_scan_is_met_by_a_real_file(terrain):
    file = compress(PointCloud(terrain), Settings(size=50_000))
    assert 48_500 <= len(file.data) <= 50_000
    assert np.array_equal(decode(file.data).points, file.decoded.points)


def test_exact_points_replace_a_larger_lossy_file(scan, sort_rows):
    points = scan[:2000].round(2)
    size = round(1.1 * len(encode(points, lossless=True)))
    assert sort_rows(decode(encode(points, size=size)).points) == sort_rows(points)


@given(root=st.floats(-80, 80), slope=st.floats(0.5, 2), bias=st.floats(-30, 30), capped=st.booleans())
def test_a_curve_corrects_its_priors_and_estimates(root, slope, bias, capped):
    priors, measured = np.linspace(-200, 200, 2001), []

    def measure(point):
        measured.append(slope * (point - root))
        return measured[-1]

    search_curve([Branch(priors.item, priors)], lambda point: slope * (point - root) + bias, measure, capped)
    assert abs(measured[-1]) <= 1
    assert len(measured) <= 3


@pytest.mark.parametrize(("capped", "expected"), [(True, -5), (False, 2)])
def test_a_curve_with_a_jump_ends_at_the_nearest_point_allowed(capped, expected):
    errors, measured = np.array([-9.0, -7, -5, 2, 4]), []
    search_curve(
        [Branch(errors.item, np.linspace(-9, 4, 5))], float, lambda error: measured.append(error) or error, capped
    )
    assert measured == [expected]
