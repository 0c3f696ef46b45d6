"""What is written over a 3D view: its caption, marks, legend, scale bar and axes."""

import math
from collections.abc import Collection, Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QLinearGradient, QPainter, QPainterPath, QPen

from viewpcgc.widgets.scene.camera_gizmo import CameraGizmo
from viewpcgc.widgets.scene.frame import Frame
from viewpcgc.widgets.scene.legend import ClassLegend, Ramp
from viewpcgc.widgets.scene.pose import Pose, Vector
from viewpcgc.widgets.scene.region import REGION_COLOURS, Region
from viewpcgc.widgets.theme import get_theme, load_icon

CENTRED = Qt.AlignmentFlag.AlignCenter
HANDLE_RADIUS = 15
BOX_EDGES = tuple((corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit)
AXIS_COLOURS = ("#e5646a", "#4fae67", "#5b93f5")


def round_corners(painter: QPainter, area: QRectF) -> None:
    corners = QPainterPath()
    corners.addRect(area)
    corners.addRoundedRect(area, 10, 10)
    painter.fillPath(corners, QColor(get_theme().window))


def draw_caption(painter: QPainter, area: QRectF, title: str, detail: str, *, menu: bool) -> QRectF:
    """Returns its place. An arrow says that a click opens a menu."""
    arrow = 14 * menu
    plain, bold = painter.font(), QFont(painter.font())
    bold.setWeight(QFont.Weight.DemiBold)
    painter.setFont(bold)
    title = painter.fontMetrics().elidedText(title, Qt.TextElideMode.ElideMiddle, int(area.width() * 0.5))
    title_width = painter.fontMetrics().horizontalAdvance(title) + arrow
    painter.setFont(plain)
    detail = painter.fontMetrics().elidedText(detail, Qt.TextElideMode.ElideRight, int(area.width()) - title_width - 50)
    chip = QRectF(10, 10, title_width + painter.fontMetrics().horizontalAdvance(detail) + 28, 24)
    _draw_plate(painter, chip)
    painter.setPen(QColor(get_theme().muted))
    painter.drawText(chip.adjusted(title_width + 18, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, detail)
    painter.setFont(bold)
    painter.setPen(QColor(get_theme().text))
    painter.drawText(chip.adjusted(10, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, title)
    painter.setFont(plain)
    if menu:
        tip = QPointF(chip.left() + title_width + 6, chip.center().y() + 2.5)
        painter.setPen(QPen(QColor(get_theme().text), 1.4))
        painter.drawPolyline([tip + QPointF(-3.5, -3.5), tip, tip + QPointF(3.5, -3.5)])
    return chip


def draw_regions(
    painter: QPainter, area: QRectF, pose: Pose, regions: Sequence[Region], aspect: float, frame: Frame | None
) -> None:
    """Each box has its inset's `aspect`. One that `frame` occludes has only a tag, at the view's edge."""
    hidden_count = 0
    for number, (region, colour) in enumerate(zip(regions, REGION_COLOURS, strict=False), 1):
        half_height = max(region.radius * pose.get_pixels_per_unit(area.height()), 4)
        centre, corner = _project(area, pose, region.pose.centre), QPointF(aspect * half_height, half_height)
        box = QRectF(centre - corner, centre + corner)
        if not box.intersects(area) or box.contains(area):
            continue
        hidden = frame is not None and frame.hides(region.pose.centre, pose, 1.5 * region.radius)
        text = f"{number} is behind" if hidden else str(number)
        tag = QRectF(box.left() - 1, box.top() - 15, painter.fontMetrics().horizontalAdvance(text) + 8, 15)
        if hidden:
            tag.moveTopRight(area.topRight() + QPointF(-10, 42 + 18 * hidden_count))
            hidden_count += 1
        else:
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.setPen(QPen(QColor(colour), 2))
            painter.drawRect(box)
        painter.fillRect(tag, QColor(colour))
        painter.setPen(QColor("white"))
        painter.drawText(tag, CENTRED, text)


def draw_box(painter: QPainter, area: QRectF, pose: Pose, corners: Sequence[Vector], pen: QPen) -> None:
    """Draw the twelve edges of a box. Corners whose indices differ in one bit share an edge."""
    positions = [_project(area, pose, corner) for corner in corners]
    painter.setPen(pen)
    for start, end in BOX_EDGES:
        painter.drawLine(positions[start], positions[end])


def draw_camera(painter: QPainter, area: QRectF, pose: Pose, gizmo: CameraGizmo) -> QRectF:
    """Draw the view volume, the image plane and the handle. Return the handle's rectangle."""
    accent, handle = QColor(get_theme().accent), _project(area, pose, gizmo.handle)
    draw_box(painter, area, pose, gizmo.corners, QPen(accent, 1, Qt.PenStyle.DashLine))
    painter.setPen(QPen(accent, 2))
    painter.setBrush(QColor(accent.red(), accent.green(), accent.blue(), 45))
    painter.drawPolygon([_project(area, pose, gizmo.corners[index]) for index in (0, 1, 3, 2)])
    arrow = QLineF(handle, (handle + _project(area, pose, gizmo.centre)) / 2)
    painter.drawLine(arrow)
    for angle in (155, -155):
        painter.drawLine(QLineF.fromPolar(9, arrow.angle() + angle).translated(arrow.p2()))
    painter.setPen(QPen(accent, 3, Qt.PenStyle.SolidLine if gizmo.faces(pose) else Qt.PenStyle.DotLine))
    painter.setBrush(QColor("white"))
    rect = QRectF(-HANDLE_RADIUS, -HANDLE_RADIUS, 2 * HANDLE_RADIUS, 2 * HANDLE_RADIUS).translated(handle)
    painter.drawEllipse(rect)
    load_icon("camera").paint(painter, rect.adjusted(5, 5, -5, -5).toRect())
    return rect


def draw_probes(painter: QPainter, area: QRectF, pose: Pose, points: Sequence[Vector]) -> None:
    """The points being read out, joined by the distance being measured."""
    spots = [_project(area, pose, point) for point in points]
    for pen in (QPen(QColor("black"), 4), QPen(QColor("white"), 2)):
        painter.setPen(pen)
        painter.setBrush(QColor(get_theme().accent))
        painter.drawPolyline(spots)
        for spot in spots:
            painter.drawEllipse(spot, 4.5, 4.5)


def draw_ramp(painter: QPainter, area: QRectF, ramp: Ramp) -> None:
    width = min(216, area.width() - 190)
    plate = QRectF(area.center().x() - width / 2 - 14, area.bottom() - 62, width, 52)
    _draw_plate(painter, plate)
    bar = QRectF(plate.left() + 12, plate.top() + 23, plate.width() - 24, 8)
    gradient = QLinearGradient(bar.topLeft(), bar.topRight())
    for index, stop in enumerate(ramp.stops):
        gradient.setColorAt(index / (len(ramp.stops) - 1), QColor(stop))
    painter.fillRect(bar, gradient)
    painter.setPen(QColor(get_theme().muted))
    title = painter.fontMetrics().elidedText(ramp.title, Qt.TextElideMode.ElideRight, int(width) - 8)
    painter.drawText(QRectF(plate.left(), plate.top(), plate.width(), 23), CENTRED, title)
    painter.setPen(QColor(get_theme().text))
    numbers, (low, middle, high) = QRectF(bar.left(), bar.bottom() + 3, bar.width(), 16), ramp.format_labels()
    painter.drawText(numbers, Qt.AlignmentFlag.AlignLeft, low)
    painter.drawText(numbers, Qt.AlignmentFlag.AlignRight, high)
    if 3.4 * painter.fontMetrics().horizontalAdvance(high) < bar.width():
        painter.drawText(numbers, Qt.AlignmentFlag.AlignHCenter, middle)


def draw_classes(painter: QPainter, area: QRectF, classes: ClassLegend, hidden: Collection[float]) -> list[QRectF]:
    """Return each entry's rectangle. The values in `hidden` are struck through."""
    texts = [classes.title, *(code.name for code in classes.codes)]
    width = max(map(painter.fontMetrics().horizontalAdvance, texts)) + 36
    plate = QRectF(area.right() - width - 10, area.bottom() - 62 - 17 * len(texts), width, 17 * len(texts) + 10)
    _draw_plate(painter, plate)
    line = QRectF(plate.left() + 10, plate.top() + 5, width - 12, 17)
    painter.setPen(QColor(get_theme().muted))
    painter.drawText(line, Qt.AlignmentFlag.AlignVCenter, classes.title)
    rects, plain, struck = [], painter.font(), QFont(painter.font())
    struck.setStrikeOut(True)
    for code in classes.codes:
        line = line.translated(0, 17)
        rects.append(line)
        is_hidden = code.value in hidden
        painter.fillRect(swatch := QRectF(line.left(), line.center().y() - 5, 10, 10), QColor(code.colour))
        if is_hidden:
            painter.fillRect(swatch.adjusted(1, 1, -1, -1), QColor(get_theme().window))
        painter.setFont(struck if is_hidden else plain)
        painter.setPen(QColor(get_theme().muted if is_hidden else get_theme().text))
        painter.drawText(line.adjusted(16, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, code.name)
    painter.setFont(plain)
    return rects


def draw_remark(painter: QPainter, area: QRectF, text: str, row_index: int) -> QRectF:
    """Draw a warning beneath the caption, and return its rectangle."""
    plate = QRectF(10, 40 + 30 * row_index, painter.fontMetrics().horizontalAdvance(text) + 20, 24)
    _draw_plate(painter, plate)
    painter.setPen(QColor(get_theme().warning))
    painter.drawText(plate, CENTRED, text)
    return plate


def draw_ruler(painter: QPainter, area: QRectF, pose: Pose, unit: str) -> None:
    scale = pose.get_pixels_per_unit(area.height())
    decade = 10.0 ** math.floor(math.log10(80 / scale))
    length = max(step * decade for step in (1, 2, 5) if step * decade * scale <= 80.001)
    words = f"{length:g} {unit}".strip()
    width = max(length * scale, painter.fontMetrics().horizontalAdvance(words)) + 16
    plate = QRectF(area.right() - width - 10, area.bottom() - 42, width, 32)
    _draw_plate(painter, plate)
    left, right = (plate.center().x() + side * length * scale / 2 for side in (-1, 1))
    y = plate.bottom() - 7
    painter.setPen(QPen(QColor(get_theme().text), 1.2))
    painter.drawPolyline([QPointF(left, y - 4), QPointF(left, y), QPointF(right, y), QPointF(right, y - 4)])
    painter.drawText(plate.adjusted(0, 0, 0, -10), CENTRED, words)


def draw_axes(painter: QPainter, area: QRectF, pose: Pose) -> None:
    origin = QPointF(36, area.bottom() - 34)
    for (right, up, _), name, colour in zip(pose.get_axes().T, "xyz", AXIS_COLOURS, strict=True):
        if math.hypot(right, up) > 0.2:
            painter.setPen(QPen(QColor(colour), 1.6))
            painter.drawLine(origin, origin + QPointF(right, -up) * 17)
            painter.drawText(QRectF(-8, -9, 16, 16).translated(origin + QPointF(right, -up) * 25), CENTRED, name)


def _project(area: QRectF, pose: Pose, point: Vector) -> QPointF:
    return QPointF(*pose.to_screen(point, area.width(), area.height()))


def _draw_plate(painter: QPainter, area: QRectF) -> None:
    fill = QColor(get_theme().window)
    fill.setAlpha(225)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(fill)
    painter.drawRoundedRect(area, 7, 7)
