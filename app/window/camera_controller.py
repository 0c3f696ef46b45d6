"""The virtual camera: its gizmo in the 3D view, its aim, and its depth images."""

import math

import numpy as np

from viewpcgc.app.study.formatting import format_size
from viewpcgc.app.window.context import WindowContext
from viewpcgc.codec.camera import Camera
from viewpcgc.widgets.scene.camera_gizmo import make_camera_gizmo
from viewpcgc.widgets.scene.frame import draw_frame
from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.scene.pose import Pose, Vector, to_vector
from viewpcgc.widgets.scene.style import RenderStyle

PREVIEW_SIDE, PREVIEW_POINTS = 256, 200_000
VIEWER_TURN, VIEWER_TILT = math.radians(-55), math.radians(18)
"""The 3D view's turn away from the virtual camera, and its angle below level. Head-on, the gizmo hides the cloud."""


class CameraController:
    def __init__(self, context: WindowContext) -> None:
        self._context, self._session, self._commands = context, context.session, context.commands
        self._views, self._panel = context.central.views, context.central.camera
        self._dragged_camera: Camera | None = None
        self._restore_pose = self._views.save_pose()
        self._cache_key: object = None
        self._commands.camera.toggled.connect(self._set_active)
        self._commands.capture.triggered.connect(lambda: self._aim(self._make_camera(self._views.pose.direction)))
        self._commands.default_capture.triggered.connect(lambda: self._aim(Camera()))
        self._views.camera_dragged.connect(self._follow_drag)

    def refresh(self) -> None:
        session, panel, document = self._session, self._panel, self._session.document
        if document is None or not self._commands.camera.isChecked():
            return
        camera = self._dragged_camera or self._context.controls.camera
        result = None if self._dragged_camera else session.result
        for widget in (panel.in_use, panel.favoured, *panel.aim_buttons):
            widget.setVisible(document.info is None)
        if self._cache_key == (key := (document, camera, result, session.is_compressing)):
            return
        self._cache_key = key
        # A file does not report its camera, so a .vpc document has no gizmo.
        gizmo = None if document.info else make_camera_gizmo(document.layer.outline, camera.direction, camera.up)
        self._views.set_camera_gizmo(gizmo)

        info, decoded = (result.run.info, result.view) if result else (document.info, document.view)
        captured = result.compressed.captured_view if result and result.compressed else None
        depths, remark = {}, "Drag the blue camera in the 3D view to aim it. Brighter is nearer."
        if captured is not None:
            depths["captured"] = captured, "from the original"
        elif document.info is None:
            depths["captured"] = draw_depth_preview(document.layer, camera), "preview"
        if info and decoded is not None:
            depths["decoded"] = decoded, format_size(info.section_bytes["view"])
        elif info:
            remark = "This file holds no camera image: only learned, lossy coding uses one."
        panel.show_images(depths, "" if document.info and depths else remark)
        self._commands.save_camera_image.setEnabled(bool(depths))

    def _set_active(self, active: bool) -> None:
        self._panel.setVisible(active)
        self._views.set_single(active or self._commands.single.isChecked())
        self._commands.single.setEnabled(not active)
        self._cache_key = None
        if not active:
            self._views.set_camera_gizmo(None)
            self._restore_pose()
            self._commands.save_camera_image.setEnabled(False)
            return
        self._restore_pose = self._views.save_pose()
        self.refresh()
        pose = Pose(direction=self._context.controls.camera.direction, up=self._views.pose.up)
        if self._views.camera_gizmo:
            pitch = math.asin(np.clip(np.dot(pose.direction, pose.up), -1, 1))
            tilt = pitch + VIEWER_TILT
            self._views.set_view_direction(pose.orbit(VIEWER_TURN, tilt).direction)

    def _make_camera(self, direction: Vector) -> Camera:
        _, up, forward = Pose(direction=direction, up=self._views.pose.up).get_axes()
        return Camera(to_vector(forward), to_vector(up))

    def _follow_drag(self, direction: Vector, released: bool) -> None:
        self._dragged_camera = None if released else self._make_camera(direction)
        if released:
            self._aim(self._make_camera(direction))
        self.refresh()

    def _aim(self, camera: Camera) -> None:
        self._context.controls.camera = camera
        self._panel.in_use.setChecked(True)
        self._panel.changed.emit()
        self._commands.camera.setChecked(True)


def draw_depth_preview(layer: Layer, camera: Camera) -> np.ndarray:
    """Return a uint8 depth image from the window's z-buffer: 0 is background, and brighter is nearer."""
    pose = Pose(direction=camera.direction, up=camera.up).fit_points(
        layer.outline[:: 1 + len(layer.outline) // 20_000], 1
    )
    frame = draw_frame(layer, pose, RenderStyle(), PREVIEW_SIDE, PREVIEW_SIDE, max_points=PREVIEW_POINTS)
    depths = frame.screen[:, 2]
    shades = np.interp(depths, (depths.min(initial=0), depths.max(initial=1)), (255, 50))
    return np.append(shades, 0).astype(np.uint8)[frame.owners]
