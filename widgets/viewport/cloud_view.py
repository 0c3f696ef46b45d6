"""One 3D view."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QColor,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QSizePolicy, QWidget

from viewpcgc.widgets.common import to_qimage
from viewpcgc.widgets.scene.camera_gizmo import CameraGizmo
from viewpcgc.widgets.scene.frame import Frame, draw_frame
from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.scene.legend import ClassLegend, Ramp
from viewpcgc.widgets.scene.pose import Pose, Vector, to_vector
from viewpcgc.widgets.scene.region import Region
from viewpcgc.widgets.scene.style import PROPERTY, RenderStyle
from viewpcgc.widgets.theme import get_theme
from viewpcgc.widgets.viewport import overlay
from viewpcgc.widgets.viewport.image_canvas import ImageCanvas
from viewpcgc.widgets.viewport.opengl import prepare_opengl

if TYPE_CHECKING:
    from viewpcgc.widgets.viewport.vtk_canvas import VtkCanvas

DRAFT_POINTS = 450_000
DRAFT_SEEN_POINTS = 12_000
QUICK_FRAME_SECONDS = 0.008
STILL_PIXELS = 1_500_000
REEL_BYTES = 150_000_000
TURN_PER_PIXEL = 0.009
ZOOM_PER_NOTCH = 1.25
PICK_REACH = 6
MAX_POINT_SIZE = 48


@dataclass(frozen=True)
class ViewContent:
    """What one view shows. With no layer, `detail` says why."""

    title: str = ""
    detail: str = ""
    layer: Layer | None = None
    has_menu: bool = False


@dataclass(frozen=True)
class Annotations:
    """What is drawn over the cloud. `unit` names the scale bar's length."""

    regions: tuple[Region, ...] = ()
    probes: tuple[Vector, ...] = ()
    unit: str = ""
    region_aspect: float = 1.0
    crop_corners: tuple[Vector, ...] = ()
    camera_gizmo: CameraGizmo | None = None


class CloudView(QWidget):
    """Draws what it is told, and reports the camera that the mouse asks for."""

    moved = Signal(Pose)
    picked = Signal(int)
    """The index in the layer of the point that was clicked."""
    caption_clicked = Signal(QPoint)
    class_clicked = Signal(str, object)
    """The property's name and the value of a legend entry."""
    hidden_classes_clicked = Signal()
    camera_dragged = Signal(object, bool)
    """The virtual camera's requested direction, and whether the mouse button was released."""

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumSize(240, 130)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.side, self.pose, self.render_style, self.draft = ViewContent(), Pose(), RenderStyle(), False
        self.setMouseTracking(True)
        self.marks, self.camera_handle = Annotations(), QRectF()
        self.click_targets: list[tuple[QRectF, Callable[[], None]]] = []
        """The overlay's clickable rectangles as last painted, each with its handler."""
        self._drag_gizmo: CameraGizmo | None = None
        self.frame: Frame | None = None
        self.canvas: VtkCanvas | ImageCanvas | None = None
        self.playing = False
        self.picture: QImage | None = None
        """While a sequence plays, frames go to the screen as pictures, which is quicker than through VTK."""
        self._reel: WeakKeyDictionary[Layer, QImage] = WeakKeyDictionary()
        self._reel_source: object = None
        self._seen_share, self._still_seconds = 0.2, math.inf
        self._overlay = _Overlay(self)
        self._last_position, self._dragged = QPointF(), False
        self._redraw = QTimer(self, singleShot=True, interval=0)
        self._redraw.timeout.connect(self._draw)

    def present(
        self, side: ViewContent, pose: Pose, style: RenderStyle, marks: Annotations, draft: bool, playing: bool
    ) -> None:
        """A draft is coarser, for while the camera moves. A quick machine needs none."""
        same_cloud = style.paints_alike(side.layer, self.side.layer)
        if not same_cloud or (pose, style, draft, playing) != (self.pose, self.render_style, self.draft, self.playing):
            self.playing = playing
            self._redraw.start()
        elif (side, marks) == (self.side, self.marks):
            return
        self.side, self.pose, self.render_style, self.marks, self.draft = side, pose, style, marks, draft
        self._overlay.update()

    def is_drawn(self) -> bool:
        return not self._redraw.isActive()

    def is_settled(self) -> bool:
        return self.is_drawn() and not self.draft

    def pick_index(self, position: QPointF) -> int | None:
        if self._redraw.isActive():
            self._draw()
        if self.frame is None:
            return None
        scale = len(self.frame.owners) / self.height()
        return self.frame.find_nearest_point(position.x() * scale, position.y() * scale, math.ceil(PICK_REACH * scale))

    def _draw(self) -> None:
        self._redraw.stop()
        layer, self.frame = self.side.layer, None
        if self._reel_source != (source := (self.pose, self.render_style, self.size(), self.draft, self.playing)):
            self._reel, self._reel_source = WeakKeyDictionary(), source
        self.picture = self._reel.get(layer) if layer else None
        self._overlay.update()
        if layer is None or self.picture or not self.isVisible():
            return
        width, height = self.width() * self.devicePixelRatioF(), self.height() * self.devicePixelRatioF()
        draft, start = self.draft and self._still_seconds > QUICK_FRAME_SECONDS, time.perf_counter()
        budget = DRAFT_SEEN_POINTS / self._seen_share if draft else STILL_PIXELS
        coarseness = max(1, round(math.sqrt(width * height / budget)))
        columns, rows = round(width / coarseness), round(height / coarseness)
        self.frame = draw_frame(
            layer,
            self.pose,
            self.render_style,
            columns,
            rows,
            max_points=DRAFT_POINTS if draft else None,
            max_point_size=MAX_POINT_SIZE,
        )
        if not draft:
            self._still_seconds = time.perf_counter() - start
        self._seen_share = max(len(self.frame.indices) / (columns * rows), 0.05)
        if not self.playing:
            (self.canvas or self._make_canvas()).show_frame(self.frame, coarseness)
            return
        self.picture = to_qimage(self.frame.to_image())
        if len(self._reel) * self.picture.sizeInBytes() < REEL_BYTES:
            self._reel[layer] = self.picture

    def _make_canvas(self) -> VtkCanvas | ImageCanvas:
        if prepare_opengl():
            from viewpcgc.widgets.viewport.vtk_canvas import VtkCanvas

            self.canvas = VtkCanvas(self)
        else:
            self.canvas = ImageCanvas(self)
        # VTK's own keys, mouse and file drops would unlink the views.
        widget = self.canvas.widget
        widget.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        widget.setAcceptDrops(False)
        widget.setGeometry(self.rect())
        widget.lower()
        widget.setVisible(True)
        return self.canvas

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._overlay.setGeometry(self.rect())
        if self.canvas:
            self.canvas.widget.setGeometry(self.rect())
        self._redraw.start()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.StyleChange, QEvent.Type.Show):
            self._redraw.start()
        return super().event(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.canvas:
            self.canvas.widget.close()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._last_position, self._dragged = event.position(), False
        self._drag_gizmo = self.marks.camera_gizmo if self.camera_handle.contains(event.position()) else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not event.buttons():
            over_target = self._find_click_handler(event) or self.camera_handle.contains(event.position())
            self.setCursor(Qt.CursorShape.PointingHandCursor if over_target else Qt.CursorShape.CrossCursor)
            return
        shift = event.position() - self._last_position
        if not self._dragged and shift.manhattanLength() < QApplication.startDragDistance() / 2:
            return
        self._last_position, self._dragged = event.position(), True
        if self._drag_gizmo:
            self._drag_camera(self._drag_gizmo, event, released=False)
        elif event.buttons() == Qt.MouseButton.LeftButton and not event.modifiers():
            self.moved.emit(self.pose.orbit(shift.x() * TURN_PER_PIXEL, shift.y() * TURN_PER_PIXEL))
        else:
            self.moved.emit(self.pose.pan(-2 * shift.x() / self.height(), 2 * shift.y() / self.height()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._drag_gizmo and self._dragged:
            self._drag_camera(self._drag_gizmo, event, released=True)
        if self._drag_gizmo or self._dragged or event.button() != Qt.MouseButton.LeftButton:
            return
        if handler := self._find_click_handler(event):
            handler()
        elif (index := self.pick_index(event.position())) is not None:
            self.picked.emit(index)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
        # The first click has picked this point already.
        self._dragged = not (self._drag_gizmo or self._find_click_handler(event))

    def _find_click_handler(self, event: QMouseEvent) -> Callable[[], None] | None:
        return next((handler for rect, handler in self.click_targets if rect.contains(event.position())), None)

    def _drag_camera(self, gizmo: CameraGizmo, event: QMouseEvent, *, released: bool) -> None:
        offset = (event.position() - QRectF(self.rect()).center()) * 2 / self.height()
        direction = gizmo.compute_direction(self.pose, offset.x(), -offset.y(), near_side=gizmo.faces(self.pose))
        self.camera_dragged.emit(direction, released)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if (layer := self.side.layer) is None:
            return
        wanted = self.pose.half_height / ZOOM_PER_NOTCH ** (event.angleDelta().y() / 120)
        farthest = max(1000 * layer.extent, self.pose.half_height)
        factor = self.pose.half_height / min(max(wanted, layer.spacing / 10), farthest)
        offset = (event.position() - QRectF(self.rect()).center()) * 2 / self.height()
        pose = self.pose.zoom(factor, offset.x(), -offset.y())
        close_up = pose.half_height < 0.3 * layer.extent
        if close_up and not self._redraw.isActive() and (index := self.pick_index(event.position())) is not None:
            pose = pose.pivot_at(to_vector(layer.points[index]))
        self.moved.emit(pose)


class _Overlay(QWidget):
    def __init__(self, view: CloudView) -> None:
        super().__init__(view)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)

    def paintEvent(self, event: QPaintEvent) -> None:
        view, area = self.parentWidget(), QRectF(self.rect())
        assert isinstance(view, CloudView)
        view.click_targets, view.camera_handle = [], QRectF()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if view.side.layer is None or view.canvas is None or view.picture:
                painter.fillRect(area, QColor(get_theme().viewport))
            if view.picture:
                painter.drawImage(area, view.picture)
            if view.side.layer is None:
                painter.setPen(QColor(get_theme().muted))
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, view.side.detail)
            else:
                _draw_annotations(painter, area, view)
                _draw_legend(painter, area, view, view.side.layer)
            overlay.round_corners(painter, area)


def _draw_annotations(painter: QPainter, area: QRectF, view: CloudView) -> None:
    pose, marks, side = view.pose, view.marks, view.side
    if marks.crop_corners:
        overlay.draw_box(painter, area, pose, marks.crop_corners, QPen(QColor(get_theme().warning), 1.2))
    overlay.draw_regions(painter, area, pose, marks.regions, marks.region_aspect, view.frame)
    overlay.draw_probes(painter, area, pose, marks.probes)
    if marks.camera_gizmo:
        view.camera_handle = overlay.draw_camera(painter, area, pose, marks.camera_gizmo)
    overlay.draw_axes(painter, area, pose)
    overlay.draw_ruler(painter, area, pose, marks.unit)
    caption = overlay.draw_caption(painter, area, side.title, side.detail, menu=side.has_menu)
    if side.has_menu:
        corner = caption.bottomLeft().toPoint()
        view.click_targets.append((caption, lambda: view.caption_clicked.emit(view.mapToGlobal(corner))))


def _draw_legend(painter: QPainter, area: QRectF, view: CloudView, layer: Layer) -> None:
    style, name = view.render_style, view.render_style.mode.removeprefix(PROPERTY)
    hidden = [pair for pair in style.point_filter.hidden_classes if pair[0] in layer.properties]
    if hidden:
        text = f"{len(hidden)} class{'es' * (len(hidden) > 1)} hidden · Show all"
        view.click_targets.append((overlay.draw_remark(painter, area, text, 0), view.hidden_classes_clicked.emit))
    if not style.applies_to(layer):
        if style.mode == "colour" or style.mode.startswith(PROPERTY):
            overlay.draw_remark(painter, area, f"No {name} in this cloud", bool(hidden))
    elif isinstance(style.legend, Ramp):
        overlay.draw_ramp(painter, area, style.legend)
    elif isinstance(style.legend, ClassLegend):
        rects = overlay.draw_classes(painter, area, style.legend, [value for key, value in hidden if key == name])
        for rect, entry in zip(rects, style.legend.codes, strict=True):
            view.click_targets.append((rect, partial(view.class_clicked.emit, name, entry.value)))
