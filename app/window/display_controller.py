"""Shows the session in the 3D views, and carries out the commands that only change the picture."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import Qt

from viewpcgc.app.figure.camera_state import CameraState
from viewpcgc.app.study.document import Document
from viewpcgc.app.study.formatting import format_duration, format_point_count, format_rate, format_size
from viewpcgc.app.study.probe import describe_distance, describe_point
from viewpcgc.app.study.render_styles import build_render_style, choose_initial_mode, format_mode, list_modes
from viewpcgc.app.study.runs import RunResult
from viewpcgc.app.study.sequence_file import SequenceFrame
from viewpcgc.app.window.context import WindowContext
from viewpcgc.app.window.worker import Job
from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.scene.pose import UP_AXES, to_vector
from viewpcgc.widgets.scene.region import Region, find_worst_region
from viewpcgc.widgets.scene.style import PROPERTY, RenderStyle
from viewpcgc.widgets.viewport.cloud_view import ViewContent

POINT_SCALE_STEP, POINT_SCALE_RANGE = 1.3, (0.2, 6.0)
MIN_ASPECT = 0.75
MEASURING_HINT = [("Measure", "Click a point to read it, then another for the distance.")]


class DisplayController:
    def __init__(self, context: WindowContext) -> None:
        self._context, self._session, self._central, self._views = (
            context,
            context.session,
            context.central,
            context.central.views,
        )
        self._actions = actions = context.commands
        self.requested_mode = context.preferences.get("mode", "colour")
        self._session.wants_colour_errors = self.requested_mode == "colour error"
        self._playback_frame: SequenceFrame | None = None
        self._style = RenderStyle()
        self._style_key: object = None
        for name, action in actions.modes.items():
            action.triggered.connect(partial(self.choose_mode, name))
        for axis, action in actions.up_axes.items():
            action.triggered.connect(partial(self._choose_up_axis, axis))
        for side, action in actions.sides.items():
            action.triggered.connect(lambda _, side=side: self._views.set_view_side(side))
        self._central.modes.chosen.connect(self.choose_mode)
        actions.flip.toggled.connect(self._views.set_flipped)
        actions.single.toggled.connect(self._views.set_single)
        actions.measure.toggled.connect(self._set_measuring)
        actions.home.triggered.connect(lambda: self._views.reset_pose(self._views.pose.up))
        actions.larger.triggered.connect(lambda: self._scale_points(POINT_SCALE_STEP))
        actions.smaller.triggered.connect(lambda: self._scale_points(1 / POINT_SCALE_STEP))
        actions.worst.triggered.connect(self._find_worst)
        actions.clear.triggered.connect(lambda: self._views.set_regions(()))
        self._views.changed.connect(lambda: actions.clear.setEnabled(bool(self._views.regions)))

    def get_camera_state(self) -> CameraState:
        """Without the empty sides of a view that is wider than its cloud."""
        views, pose = self._views, self._views.pose
        reach = np.abs((views.layers[0].outline - pose.centre) @ pose.get_axes()[0]).max() / pose.half_height
        aspect = min(views.aspect, max(1.15 * float(reach), MIN_ASPECT))
        style = views.render_style
        return CameraState(pose, aspect, style.mode, style.point_scale, views.regions, style.point_filter)

    def restore_camera_state(self, state: CameraState) -> None:
        self._views.set_pose(state.pose)
        self._show_up_axis()
        self._views.set_regions(state.regions)
        self._views.set_render_style(replace(self._views.render_style, point_scale=state.point_scale))
        self.choose_mode(state.mode)

    def is_same_scene(self, document: Document) -> bool:
        """As the next frame of a sequence is."""
        old, new = self._views.layers[0], document.layer
        apart = np.abs(old.outline[::16].mean(axis=0) - new.outline[::16].mean(axis=0)).max()
        return bool(apart < 0.75 * old.extent and 1 / 3 < new.extent / old.extent < 3)

    def show_document(self, document: Document, same_scene: bool) -> None:
        self._playback_frame, self._views.playing = None, False
        self._actions.list_properties(list(document.layer.properties), lambda name: self.choose_mode(PROPERTY + name))
        self._set_measuring(self._actions.measure.isChecked())
        if not same_scene:
            self._actions.flip.setChecked(False)
            self._views.set_regions(())
        self.refresh()
        if not same_scene:
            self._views.reset_pose(document.up)
            self._show_up_axis()

    def show_playback_frame(self, frame: SequenceFrame | None) -> None:
        """A passing frame of a sequence, in place of the session's cloud. None returns to that."""
        self._playback_frame, self._views.playing = frame, frame is not None
        self.refresh()

    def refresh(self) -> None:
        session, frame = self._session, self._playback_frame
        if (document := frame.document if frame else session.document) is None:
            return
        self._central.name.setText(document.name)
        self._central.name.setToolTip(str(document.path or ""))
        self._views.unit = self._context.controls.unit
        self._show_style()
        if frame:
            self._views.show_sides(
                *_build_contents(document, None, frame.result, "Press “Compress all” to play the reconstruction here.")
            )
            return
        waiting = "Compressing…" if session.is_compressing else "Press Compress to see the reconstruction."
        if session.waiting_seconds:
            waiting += f"\nIt will take about {format_duration(session.waiting_seconds)}."
        sides = _build_contents(document, session.left_result, session.outcome, waiting)
        self._views.show_sides(*(replace(side, has_menu=len(session.runs) > 1) for side in sides))

    def choose_mode(self, mode: str, checked: bool = True) -> None:
        """A mode that these clouds cannot show gives way, and returns when they can."""
        self.requested_mode, self._session.wants_colour_errors = mode, mode == "colour error"
        if self._session.document:
            if self._session.wants_colour_errors:
                self._session.schedule_measurements()
            self._show_style()

    def _show_style(self) -> None:
        document, outcomes, unit = self._session.document, self._session.shown_results, self._context.controls.unit
        assert document is not None
        possible = list_modes(document, outcomes)
        mode = self.requested_mode if self.requested_mode in possible else choose_initial_mode(document)
        scales = [(each.run, each.error_top, each.colour_error_top) for each in outcomes if "error" in mode]
        if self._style_key != (source := (mode, document, scales, self._views.pose.up, unit)):
            self._style, self._style_key = (
                build_render_style(mode, document, outcomes, self._views.pose.up, unit),
                source,
            )
        self._actions.show_mode(mode, possible)
        buttons = self._central.modes.buttons
        for name, button in buttons.items():
            button.setEnabled(name == "more" or name in possible)
        self._central.modes.select(mode if mode in buttons else "more")
        words = buttons["more"].fontMetrics().elidedText(format_mode(mode), Qt.TextElideMode.ElideRight, 84)
        buttons["more"].setText(f"{'More' if mode in buttons else words.replace('&', '&&')} ▾")
        shown = self._views.render_style
        if (style := replace(self._style, point_scale=shown.point_scale, point_filter=shown.point_filter)) != shown:
            self._views.set_render_style(style)

    def _show_up_axis(self) -> None:
        self._actions.up_axes[list(UP_AXES)[np.argmax(np.abs(self._views.pose.up))]].setChecked(True)
        self._show_style()

    def _choose_up_axis(self, axis: str, checked: bool = True) -> None:
        """Choosing the axis that is up already turns the cloud over."""
        up = UP_AXES[axis]
        self._views.reset_pose(to_vector(-np.array(up)) if up == self._views.pose.up else up)
        self._show_up_axis()

    def _scale_points(self, factor: float) -> None:
        scale = float(np.clip(self._views.render_style.point_scale * factor, *POINT_SCALE_RANGE))
        self._views.set_render_style(replace(self._views.render_style, point_scale=scale))

    def _set_measuring(self, measuring: bool) -> None:
        self._views.set_pick_handler(self._probe, enabled=measuring)
        self._views.set_probes(())
        self._central.reading.show_items(MEASURING_HINT)
        self._central.reading.setVisible(measuring)

    def _probe(self, layer: Layer, index: int) -> None:
        document, views, unit = self._session.document, self._views, self._context.controls.unit
        assert document is not None
        point = to_vector(layer.points[index])
        if len(views.probes) == 1:
            self._central.reading.show_items(describe_distance(layer, views.probes[0], point, views.pose.up, unit))
            views.set_probes((views.probes[0], point))
        else:
            self._central.reading.show_items(
                describe_point(document, layer, index, unit, self._context.controls.typed_unit)
            )
            views.set_probes((point,))

    def _find_worst(self) -> None:
        layers, pose, taken = self._views.layers, self._views.square_pose, self._views.regions
        search = partial(find_worst_region, layers, pose, taken, point_filter=self._views.render_style.point_filter)
        job = Job("Finding the worst region", lambda _: search(), self._mark_region)
        if self._session.files.current is None:
            self._session.files.submit(job)

    def _mark_region(self, region: Region | None) -> None:
        if region:
            self._views.add_region(region)
            self._views.reveal_region(region)
        else:
            self._context.show_status(f"There is no error{' outside the marked regions' * bool(self._views.regions)}.")


def _build_contents(
    document: Document, left: RunResult | None, right: RunResult | None, waiting: str
) -> list[ViewContent]:
    count = format_point_count(len(document.cloud))
    if right is None and document.info:
        return [ViewContent("Reconstruction", f"{format_rate(document.info)} · {count}", document.layer)]
    is_file_pair = right is not None and not right.run.codec and (document.info or not right.run.info)
    title = f"A: {document.name}" if is_file_pair else "Original"
    if document.info:
        count = f"{format_size(document.info.size)} · {count}"
    first = (
        _build_run_content(left, named=True)
        if left
        else ViewContent(title, count, right.original if right else document.layer)
    )
    if right is None:
        return [first, ViewContent("Reconstruction", waiting)]
    second = _build_run_content(right, named=left is not None)
    return [first, replace(second, title=f"B: {second.title}") if is_file_pair else second]


def _build_run_content(outcome: RunResult, *, named: bool) -> ViewContent:
    """Beside the original, ours is simply the reconstruction."""
    run, count = outcome.run, format_point_count(len(outcome.cloud))
    if not run.codec:
        return ViewContent(run.label, f"{format_size(run.size)} · {count}" if run.size else count, outcome.layer)
    if run.settings and not named:
        return ViewContent("Reconstruction", f"{run.label} · {count}", outcome.layer)
    return ViewContent(run.codec, f"{run.label} · {format_size(run.size or 0)}", outcome.layer)
