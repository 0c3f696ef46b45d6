"""Crops the views to a box or a slab, hides classes, and opens the selected points as a document."""

import math
from dataclasses import replace

import numpy as np

from viewpcgc.app.study.document import Document, crop_document
from viewpcgc.app.study.formatting import format_point_count
from viewpcgc.app.window.context import WindowContext
from viewpcgc.app.window.worker import Job
from viewpcgc.widgets.panels.crop_panel import SLAB_STEPS, count_decimals, set_silently
from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.scene.point_filter import NO_FILTER, WORLD_AXES, CropBox, PointFilter
from viewpcgc.widgets.scene.pose import Vector, normalise, to_vector

DEFAULT_SLAB_FRACTION = 0.05
PICK_PROMPTS = {
    "box": ("Click one corner of the box", "Click the opposite corner"),
    "slab": ("Click one end of the section", "Click the other end"),
}


class CropController:
    """The box's fields are in the file's coordinates. The slab is in the layer's, where every axis has one unit."""

    def __init__(self, context: WindowContext) -> None:
        self._context, self._commands = context, context.commands
        self._views, self._panel = context.central.views, context.central.crop
        self._first_pick: Vector | None = None
        self._picked_axes = WORLD_AXES
        self._slab_bounds, self._slab_centre = (0.0, 1.0), 0.5
        panel = self._panel
        self._commands.crop.toggled.connect(self._set_active)
        self._commands.compress_crop.triggered.connect(self._open_crop)
        self._commands.whole_cloud.triggered.connect(self._open_parent)
        self._commands.show_classes.triggered.connect(self._show_all_classes)
        self._views.class_clicked.connect(self._toggle_class)
        self._views.hidden_classes_clicked.connect(self._show_all_classes)
        panel.shapes.chosen.connect(self._apply_box)
        panel.pick.toggled.connect(self._set_picking)
        panel.reset.clicked.connect(self._reset_limits)
        panel.reset.clicked.connect(self._views.refit_if_fitted)
        panel.slab_axis.activated.connect(self._centre_slab)
        panel.slab_axis.activated.connect(self._apply_edit)
        panel.slab_position.valueChanged.connect(self._move_slab)
        panel.slab_thickness.valueChanged.connect(self._apply_edit)
        for axis_range in panel.ranges:
            axis_range.changed.connect(self._apply_edit)

    @property
    def _document(self) -> Document:
        assert self._context.session.document is not None
        return self._context.session.document

    @property
    def _filter(self) -> PointFilter:
        return self._views.render_style.point_filter

    def clear_filter(self) -> None:
        self._set_filter(NO_FILTER)
        self._commands.crop.setChecked(False)

    def restore_filter(self, point_filter: PointFilter) -> None:
        """Apply a saved viewpoint's filter, and show its box or slab in the panel."""
        box, panel = point_filter.box, self._panel
        self._commands.crop.setChecked(box != CropBox())
        panel.pick.setChecked(False)
        if box.axes == WORLD_AXES:
            panel.shapes.buttons["box"].click()
            limits = np.array([box.low, box.high]) / self._document.axis_scale
            for axis_range, (low, high) in zip(panel.ranges, limits.T.tolist(), strict=True):
                axis_range.set_limits(low, high)
        else:
            panel.shapes.buttons["slab"].click()
            set_silently(panel.slab_thickness, box.high[0] - box.low[0])
            self._place_slab(box.axes, (box.low[0] + box.high[0]) / 2)
        self._set_filter(point_filter)

    def show_document(self) -> None:
        """A cropped document opens the panel, which has the button that returns to its parent."""
        if self._document.parent:
            self._commands.crop.setChecked(True)
            self._panel.pick.setChecked(False)
        self._show_status()

    def _set_active(self, active: bool) -> None:
        self._panel.setVisible(active)
        if active:
            self._panel.shapes.buttons["box"].click()
            for axis_range, values in zip(self._panel.ranges, self._document.cloud.points.T, strict=True):
                axis_range.set_bounds(float(values.min()), float(values.max()))
            self._reset_limits()
        self._panel.pick.setChecked(active)
        self._apply_box()
        self._views.refit_if_fitted()

    def _reset_limits(self) -> None:
        for axis_range in self._panel.ranges:
            axis_range.set_limits(-math.inf, math.inf)
        field, extent = self._panel.slab_thickness, self._document.layer.extent
        field.blockSignals(True)
        field.setDecimals(count_decimals(extent))
        field.setSuffix(f" {self._context.controls.unit}".rstrip())
        field.setValue(float(f"{DEFAULT_SLAB_FRACTION * extent:.1g}"))
        field.setSingleStep(field.value() / 10)
        field.blockSignals(False)
        self._panel.slab_axis.setCurrentIndex(0)
        self._centre_slab()

    def _get_slab_axes(self) -> tuple[Vector, Vector, Vector]:
        """The first axis is the normal."""
        index = self._panel.slab_axis.currentIndex()
        if index == len(WORLD_AXES):
            return self._picked_axes
        return WORLD_AXES[index], WORLD_AXES[index - 2], WORLD_AXES[index - 1]

    def _place_slab(self, axes: tuple[Vector, Vector, Vector], centre: float) -> None:
        self._picked_axes = axes
        self._panel.slab_axis.setCurrentIndex(len(WORLD_AXES))
        self._centre_slab(centre=centre)

    def _centre_slab(self, _: int = 0, centre: float | None = None) -> None:
        """Put the slab at offset `centre` along its normal, or through the middle of the cloud."""
        offsets = self._document.layer.outline @ self._get_slab_axes()[0]
        self._slab_bounds = low, high = float(offsets.min()), float(offsets.max())
        self._slab_centre = (low + high) / 2 if centre is None else centre
        set_silently(self._panel.slab_position, SLAB_STEPS * (self._slab_centre - low) / (high - low or 1))
        self._apply_box()

    def _move_slab(self, position: int) -> None:
        self._slab_centre = float(np.interp(position, (0, SLAB_STEPS), self._slab_bounds))
        self._apply_edit()

    def _apply_edit(self) -> None:
        self._panel.pick.setChecked(False)
        self._apply_box()

    def _apply_box(self) -> None:
        """While two points are being picked, the whole cloud is shown."""
        if self._panel.pick.isChecked() or not self._commands.crop.isChecked():
            box = CropBox()
        elif self._panel.shapes.current() == "box":
            limits = np.array([axis_range.limits for axis_range in self._panel.ranges]).T * self._document.axis_scale
            box = CropBox(to_vector(limits[0]), to_vector(limits[1]))
        else:
            low, high = (self._slab_centre + sign * self._panel.slab_thickness.value() / 2 for sign in (-1, 1))
            box = CropBox((low, -math.inf, -math.inf), (high, math.inf, math.inf), self._get_slab_axes())
        self._set_filter(replace(self._filter, box=box))

    def _set_picking(self, picking: bool) -> None:
        self._first_pick = None
        self._views.set_pick_handler(self._take_pick, enabled=picking)
        self._views.set_probes(())
        self._apply_box()
        if picking:
            self._views.refit_if_fitted()

    def _take_pick(self, layer: Layer, index: int) -> None:
        first, point = self._first_pick, to_vector(layer.points[index])
        up = np.abs(self._views.pose.up).round()
        if first is None or not (np.subtract(point, first) * (1 - up)).any():
            self._first_pick = point
            self._views.set_probes((point,))
            self._show_status()
            return
        self._panel.pick.setChecked(False)
        if self._panel.shapes.current() == "slab":
            along = normalise(np.subtract(point, first) * (1 - up))
            normal = to_vector(np.cross(up, along))
            self._place_slab((normal, to_vector(along), to_vector(up)), float(np.dot(point, normal)))
            self._views.set_view_direction(normal)
            return
        # Both picks lie on the visible surface, so they bound nothing along the line of sight.
        open_axis = np.argmax(up if up[2] else np.abs(self._views.pose.direction))
        corners = np.sort([first, point], axis=0) / self._document.axis_scale
        for axis, axis_range in enumerate(self._panel.ranges):
            axis_range.set_limits(*((-math.inf, math.inf) if axis == open_axis else corners[:, axis].tolist()))
        self._apply_box()
        self._views.set_view_direction(self._views.pose.direction)

    def _toggle_class(self, name: str, value: float) -> None:
        self._set_filter(self._filter.toggle_class(name, value))

    def _show_all_classes(self) -> None:
        self._set_filter(PointFilter(self._filter.box))

    def _set_filter(self, point_filter: PointFilter) -> None:
        self._views.set_point_filter(point_filter)
        self._show_status()

    def _show_status(self) -> None:
        document, panel = self._document, self._panel
        count = len(self._filter.select_points(document.layer)[1])
        status = format_point_count(len(document.cloud))
        if count < len(document.cloud):
            status = f"{count:,} of {status}"
        if panel.pick.isChecked():
            status = PICK_PROMPTS[panel.shapes.current()][self._first_pick is not None]
        panel.status.setText(status)
        panel.restore_button.setVisible(document.parent is not None)
        self._commands.whole_cloud.setEnabled(document.parent is not None)
        self._commands.show_classes.setEnabled(bool(self._filter.hidden_classes))
        for action in (self._commands.save_crop, self._commands.compress_crop):
            action.setEnabled(0 < count < len(document.cloud))

    def _open_crop(self) -> None:
        document, point_filter, session = self._document, self._filter, self._context.session

        def open_document(cropped: Document) -> None:
            session.set_document(cropped, stepping=False)
            self._commands.compress.trigger()

        job = Job("Cropping", lambda _: crop_document(document, point_filter), open_document)
        self._context.confirm_leave_sequence(lambda: session.files.replace(job))

    def _open_parent(self) -> None:
        assert self._document.parent is not None
        self._context.session.set_document(self._document.parent, stepping=False)
