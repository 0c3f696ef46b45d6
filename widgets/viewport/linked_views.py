"""Two views with one camera, one render style and the same marked regions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QPoint, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QResizeEvent
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QWidget

from viewpcgc.widgets.common import make_row
from viewpcgc.widgets.scene.camera_gizmo import CameraGizmo
from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.scene.point_filter import CropBox, PointFilter
from viewpcgc.widgets.scene.pose import Pose, Vector, make_home_pose, make_side_pose, to_vector
from viewpcgc.widgets.scene.region import MAX_REGIONS, Region, make_region
from viewpcgc.widgets.scene.style import RenderStyle
from viewpcgc.widgets.viewport.cloud_view import Annotations, CloudView, ViewContent
from viewpcgc.widgets.viewport.opengl import prepare_opengl

SETTLE_MS = 160
PickHandler = Callable[[Layer, int], None]
"""Takes the clicked layer and the index of a point in it."""


class LinkedViews(QWidget):
    changed = Signal()
    """The clouds, their order, the render style or the regions changed. A camera move is no change."""
    class_clicked = Signal(str, object)
    hidden_classes_clicked = Signal()
    camera_dragged = Signal(object, bool)
    menu_requested = Signal(int, QPoint)
    """The caption of the reference (0) or of the other side (1) was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.left, self.right = CloudView(), CloudView()
        self.setLayout(make_row(self.left, self.right, spacing=8))
        self.pose, self.render_style = Pose(), RenderStyle()
        self.regions: tuple[Region, ...] = ()
        self.probes: tuple[Vector, ...] = ()
        self.unit = ""
        self.flipped = self.single = self.playing = False
        self.camera_gizmo: CameraGizmo | None = None
        self._region_aspect = 1.0
        self._crop_corners: tuple[Vector, ...] = ()
        self._pick_handlers: list[PickHandler] = []
        self._fit: Callable[[float], Pose] | None = None
        self._sides: tuple[ViewContent, ...] = (ViewContent(),)
        self._moving = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._moving.timeout.connect(self._present)
        for view_index, view in enumerate((self.left, self.right)):
            view.moved.connect(self._follow)
            view.picked.connect(partial(self._pick, view_index))
            view.caption_clicked.connect(partial(self._ask_menu, view_index))
            view.class_clicked.connect(self.class_clicked)
            view.hidden_classes_clicked.connect(self.hidden_classes_clicked)
            view.camera_dragged.connect(self.camera_dragged)
        if prepare_opengl():
            # Qt closes and reopens a window that gains its first OpenGL widget after it is shown.
            QOpenGLWidget(self).hide()

    @property
    def sides(self) -> tuple[ViewContent, ...]:
        """From left to right."""
        return self._sides[::-1] if self.flipped else self._sides

    @property
    def layers(self) -> list[Layer]:
        """The reference first, however they are flipped."""
        return [side.layer for side in self._sides if side.layer]

    @property
    def aspect(self) -> float:
        """Of one view. Known before the layout has caught up with a change."""
        return self.width() / self._count / self.height()

    @property
    def square_pose(self) -> Pose:
        """Of the largest square in a view, which sets the size of a new region."""
        return self.pose.zoom(1 / min(self.aspect, 1))

    @property
    def _count(self) -> int:
        return 1 if self.single else len(self._sides)

    def show_sides(self, *sides: ViewContent) -> None:
        count, self._sides = self._count, sides
        if count != self._count:
            self._refit()
        self._change()

    def set_render_style(self, style: RenderStyle) -> None:
        self.render_style = style
        self._change()

    def set_pose(self, pose: Pose) -> None:
        self.pose, self._fit = pose, None
        self._present()

    def reset_pose(self, up: Vector) -> None:
        self._fit = partial(make_home_pose, self._get_framed_points(), up)
        self._refit()

    def set_view_side(self, side: str) -> None:
        self._fit = partial(make_side_pose, side, self._get_framed_points(), self.pose.up)
        self._refit()

    def set_view_direction(self, direction: Vector) -> None:
        self._fit = partial(replace(self.pose, direction=direction).fit_points, self._get_framed_points())
        self._refit()

    def save_pose(self) -> Callable[[], None]:
        """Return a function that restores the current pose, or its fit."""
        pose, fit = self.pose, self._fit

        def restore_pose() -> None:
            self.set_pose(pose)
            self._fit = fit
            self._refit()

        return restore_pose

    def refit_if_fitted(self) -> None:
        """Frame the points that are now shown, unless the user has moved the camera since the last fit."""
        if self._fit:
            self.set_view_direction(self.pose.direction)

    def reveal_region(self, region: Region) -> None:
        """Turn to the region's direction, and centre it if it is then outside the view."""
        if region.pose.direction != self.pose.direction:
            if self._fit:
                self.set_view_direction(region.pose.direction)
            else:
                self.set_pose(replace(self.pose, centre=region.pose.centre, direction=region.pose.direction))
        x, y = self.pose.to_screen(region.pose.centre, self.aspect, 1)
        if not (0 < x < self.aspect and 0 < y < 1):
            self.set_pose(replace(self.pose, centre=region.pose.centre))

    def set_point_filter(self, point_filter: PointFilter) -> None:
        if point_filter != self.render_style.point_filter:
            box, outline = point_filter.box, self.layers[0].outline
            self._crop_corners = () if box == CropBox() else box.compute_corners(outline)
            self._moving.start()
            self.set_render_style(replace(self.render_style, point_filter=point_filter))

    def set_camera_gizmo(self, gizmo: CameraGizmo | None) -> None:
        self.camera_gizmo = gizmo
        self._present()

    def set_region_aspect(self, aspect: float) -> None:
        self._region_aspect = aspect
        self._present()

    def set_probes(self, probes: tuple[Vector, ...]) -> None:
        self.probes = probes
        self._present()

    def set_pick_handler(self, handler: PickHandler, *, enabled: bool) -> None:
        """The handler enabled last takes each click on a point. With none, a click marks a region."""
        self._pick_handlers = [other for other in self._pick_handlers if other != handler] + [handler] * enabled

    def focus_region(self, region: Region) -> None:
        self.set_pose(replace(region.pose, up=self.pose.up, half_height=3 * region.radius))

    def set_flipped(self, flipped: bool) -> None:
        self.flipped = flipped
        self._change()

    def set_single(self, single: bool) -> None:
        self.single = single
        self._refit()
        self._change()

    def set_regions(self, regions: tuple[Region, ...]) -> None:
        """Past the limit, the oldest go."""
        self.regions = regions[-MAX_REGIONS:]
        self._change()

    def add_region(self, region: Region) -> None:
        self.set_regions((*self.regions, region))

    def remove_region(self, index: int) -> None:
        self.set_regions(self.regions[:index] + self.regions[index + 1 :])

    def zoom_region(self, index: int, factor: float) -> None:
        zoomed = Region(self.regions[index].pose.zoom(factor))
        self.set_regions((*self.regions[:index], zoomed, *self.regions[index + 1 :]))

    def is_drawn(self) -> bool:
        return self.left.is_drawn() and self.right.is_drawn()

    def is_settled(self) -> bool:
        return self.left.is_settled() and self.right.is_settled()

    def closeEvent(self, event: QCloseEvent) -> None:
        self._moving.stop()
        self.left.close()
        self.right.close()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._refit()

    def _get_framed_points(self) -> np.ndarray:
        """Return the points that a fit must show: those inside the crop box, and the virtual camera's gizmo."""
        outline = self.layers[0].outline
        if len(inside := outline[self.render_style.point_filter.box.contains(outline)]):
            outline = inside
        return np.vstack([outline, self.camera_gizmo.orbit_points]) if self.camera_gizmo else outline

    def _refit(self) -> None:
        """A fitted cloud stays fitted while the views change shape, until the camera is moved."""
        if self._fit:
            self.pose = self._fit(self.aspect)
            self._present()

    def _pick(self, view_index: int, index: int) -> None:
        layer = self.sides[view_index].layer
        assert layer is not None
        if self._pick_handlers:
            self._pick_handlers[-1](layer, index)
        else:
            self.add_region(make_region(to_vector(layer.points[index]), self.layers[0], self.square_pose))

    def _ask_menu(self, view_index: int, position: QPoint) -> None:
        self.menu_requested.emit(view_index ^ self.flipped, position)

    def _follow(self, pose: Pose) -> None:
        self._moving.start()
        self.set_pose(pose)

    def _change(self) -> None:
        self._present()
        self.changed.emit()

    def _present(self) -> None:
        self.right.setVisible(self._count > 1)
        marks = Annotations(
            self.regions, self.probes, self.unit, self._region_aspect, self._crop_corners, self.camera_gizmo
        )
        for view, side in zip((self.left, self.right), (*self.sides, ViewContent()), strict=False):
            view.present(side, self.pose, self.render_style, marks, self._moving.isActive(), self.playing)
