import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viewpcgc.widgets.scene.camera_gizmo import make_camera_gizmo
from viewpcgc.widgets.scene.frame import draw_frame
from viewpcgc.widgets.scene.layer import infer_up_axis, make_layer
from viewpcgc.widgets.scene.legend import choose_error_scale
from viewpcgc.widgets.scene.point_filter import CropBox, PointFilter
from viewpcgc.widgets.scene.pose import UP_AXES, Pose, make_home_pose, make_side_pose
from viewpcgc.widgets.scene.region import find_worst_region
from viewpcgc.widgets.scene.style import RenderStyle

angles, shares = st.floats(-7, 7), st.floats(-1, 1)
poses = st.builds(lambda up, turn, tilt: Pose(up=UP_AXES[up]).orbit(turn, tilt), st.sampled_from("XYZ"), angles, angles)


def sheet(side: int = 60, z: float = 0) -> np.ndarray:
    return np.c_[np.indices((side, side)).reshape(2, -1).T, np.full(side * side, z)].astype(float)


@given(poses)
def test_a_turned_camera_stays_upright(pose):
    axes = pose.get_axes()
    assert axes @ axes.T == pytest.approx(np.eye(3))
    assert axes[0] @ pose.up == pytest.approx(0, abs=1e-9) and axes[1] @ pose.up > 0


@given(poses, st.floats(0.1, 10), shares, shares)
def test_a_zoom_keeps_the_spot_under_the_pointer(pose, factor, right, up):
    spot = pose.pan(right, up).centre
    assert pose.zoom(factor, right, up).to_screen(spot, 400, 300) == pytest.approx(
        pose.to_screen(spot, 400, 300), abs=1e-6
    )


@given(poses, st.integers(0, 99), st.floats(0.4, 2.5))
def test_a_fitted_camera_draws_each_pixels_nearest_point(pose, seed, aspect):
    points = np.random.default_rng(seed).normal(size=(3000, 3)) * (1, 3, 0.5) + (5e5, 5e6, 0)
    pose, width = pose.fit_points(points, aspect), round(20 * aspect)
    frame = draw_frame(make_layer(points, None), pose, RenderStyle(point_scale=0.01), width, 20)
    seen = (points - pose.centre) @ pose.get_axes().T * pose.get_pixels_per_unit(20)
    columns, rows = np.floor(seen[:, :2] * (1, -1) + (width / 2, 10)).astype(int).T
    assert columns.min() >= 0 and columns.max() < width and rows.min() >= 0 and rows.max() < 20
    nearest = np.full((20, width), np.inf)
    np.minimum.at(nearest, (rows, columns), seen[:, 2])
    drawn = np.where(frame.owners >= 0, seen[frame.indices, 2][frame.owners], np.inf)
    assert drawn == pytest.approx(nearest, abs=1e-4)


@given(st.floats(2, 25), st.floats(-0.6, 0.6), st.floats(-0.6, 0.6))
def test_a_surface_has_no_holes_at_any_zoom(half_height, turn, tilt):
    layer = make_layer(np.vstack([sheet(120), sheet(120, -9)]), None)
    frame = draw_frame(layer, Pose((60, 60, 0), half_height=half_height).orbit(turn, tilt), RenderStyle(), 90, 90)
    assert frame.owners.min() >= 0 and (layer.points[frame.indices, 2] == 0).all()


def test_a_far_outlier_does_not_shrink_the_cloud():
    layer = make_layer(np.vstack([sheet(), [1e6, 0, 0]]), None)
    assert make_home_pose(layer.outline, UP_AXES["Y"], 1).half_height < 40
    assert infer_up_axis(layer) == UP_AXES["Z"]


def test_a_depth_cameras_scan_has_y_down_and_a_narrow_room_stands_on_its_floor():
    wall = (sheet() - (30, 30, 0)) / 30 + (0, 0, 2.1)
    assert infer_up_axis(make_layer(wall, None)) == (0, -1, 0)
    assert make_home_pose(wall, (0, -1, 0), 1).direction == (0, 0, 1)
    assert infer_up_axis(make_layer(wall * 100.5, None)) == UP_AXES["Z"], "terrain"
    cabinet = np.random.default_rng(0).uniform(0, 60, (4000, 3))
    assert infer_up_axis(make_layer(np.vstack([sheet() + 0.5, cabinet]), None)) == UP_AXES["Z"]


@pytest.mark.parametrize(("side", "right", "up"), [("top", 0, 1), ("front", 0, 2), ("side", 1, 2)])
def test_square_views_of_a_survey_keep_their_axes_rising(side, right, up):
    axes = make_side_pose(side, sheet(), UP_AXES["Z"], 1).get_axes()
    assert axes[:2] == pytest.approx(np.eye(3)[[right, up]], abs=1e-4)


@pytest.mark.parametrize("top", [255, 65535])
def test_sixteen_bit_colours_are_scaled_only_if_they_use_their_range(top):
    assert make_layer(sheet(2), np.full((4, 3), top, np.uint16)).colours.min() == 255


def test_the_worst_regions_come_in_order_until_none_is_left():
    points = sheet(100)
    errors = sum(size * (np.abs(points[:, :2] - at).max(axis=1) < 2) for size, at in ((1, 20), (3, 70)))
    layers, viewer, found = [make_layer(points, None).with_errors(errors)], Pose(half_height=50), []
    while region := find_worst_region(layers, viewer, found):
        found.append(region)
    assert np.array([region.pose.centre[:2] for region in found]) == pytest.approx(
        np.array([[70] * 2, [20] * 2]), abs=1
    )


def test_the_error_scale_is_round_and_ignores_an_outlier():
    assert choose_error_scale(np.append(np.linspace(0, 0.027, 5000), 90)) == pytest.approx(0.03)
    assert choose_error_scale(np.zeros(9)) == 1


@given(poses, poses, st.integers(0, 99))
def test_a_cropped_frame_equals_the_frame_of_the_cropped_points(viewer, box_pose, seed):
    points, axes = np.random.default_rng(seed).normal(size=(500, 3)), box_pose.get_axes()
    box = CropBox((-0.5, -np.inf, 0), (1, 0.5, np.inf), tuple(map(tuple, axes)))
    inside = np.flatnonzero(((box.low <= points @ axes.T) & (points @ axes.T <= box.high)).all(axis=1))
    style = RenderStyle(point_scale=0.01, point_filter=PointFilter(box))
    cropped = draw_frame(make_layer(points, None), viewer, style, 20, 20)
    expected = draw_frame(make_layer(points[inside], None), viewer, RenderStyle(point_scale=0.01), 20, 20)
    assert np.array_equal(cropped.indices, inside[expected.indices])


@given(poses, poses)
def test_dropping_the_camera_handle_where_it_is_keeps_its_direction(viewer, camera):
    gizmo = make_camera_gizmo(sheet(5), camera.direction, camera.up)
    x, y = viewer.to_screen(gizmo.handle, 2, 2)
    direction = gizmo.compute_direction(viewer, x - 1, 1 - y, near_side=gizmo.faces(viewer))
    assert direction == pytest.approx(camera.direction, abs=1e-6)
