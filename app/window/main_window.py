"""The main window, which joins the commands to the session."""

from importlib import import_module
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QMainWindow, QStackedLayout

from viewpcgc.app.study.formatting import format_duration
from viewpcgc.app.study.runs import RunResult
from viewpcgc.app.study.time_estimates import is_quick_to_describe
from viewpcgc.app.window import dialogs, tasks
from viewpcgc.app.window.accuracy_controller import AccuracyController
from viewpcgc.app.window.actions import Actions
from viewpcgc.app.window.batch_dialog import BatchDialog
from viewpcgc.app.window.camera_controller import CameraController
from viewpcgc.app.window.central_widget import CentralWidget
from viewpcgc.app.window.comparison_controller import ComparisonController
from viewpcgc.app.window.compression_controller import CompressionController
from viewpcgc.app.window.context import WindowContext
from viewpcgc.app.window.crop_controller import CropController
from viewpcgc.app.window.discard_guard import DiscardGuard
from viewpcgc.app.window.display_controller import DisplayController
from viewpcgc.app.window.open_controller import OpenController
from viewpcgc.app.window.playback_controller import PlaybackController
from viewpcgc.app.window.preferences import Preferences
from viewpcgc.app.window.save_controller import SaveController
from viewpcgc.app.window.sequence_encoding import SequenceEncoding
from viewpcgc.app.window.session import Session
from viewpcgc.app.window.settings_controller import SettingsController
from viewpcgc.app.window.sidebar_values import show_sidebar_values
from viewpcgc.app.window.study_controller import StudyController
from viewpcgc.app.window.worker import Job
from viewpcgc.widgets.common import make_column, make_frame
from viewpcgc.widgets.panels.status import FloatingBanner, JobBar
from viewpcgc.widgets.panels.welcome import PREVIEW_SIDE, Welcome
from viewpcgc.widgets.theme import THEMES, apply_theme, get_theme, load_icon

HINT = "Drag to turn · right-drag to pan · scroll to zoom · click to magnify · F flips the two"
FORMATS = "PLY, LAS, LAZ, E57, PCD, XYZ and more, or a compressed .vpc."
DEFAULT_SIZE = QSize(1280, 720)
FRAME_SIZE = QSize(16, 48)
"""An upper bound on window decorations, whose size is unknown until the window is shown."""
SHORTEST_ANNOUNCED_SECONDS = 3


class MainWindow(QMainWindow):
    closed = Signal()

    def __init__(
        self,
        preferences: Preferences,
        model: str | Path | None = None,
        device: str | None = None,
        engine: str = "builtin",
    ) -> None:
        super().__init__()
        self.preferences = preferences
        system = "light" if QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Light else "dark"
        apply_theme(name if (name := preferences.get("theme", system)) in THEMES else system)
        self.setWindowTitle("ViewPCGC")
        self.setWindowIcon(load_icon("app"))
        self.setAcceptDrops(True)
        self.session, self.commands = Session(self), Actions(self)
        self.central, self.job_bar, self.welcome = (
            CentralWidget(self.commands),
            JobBar(self.commands.cancel),
            Welcome(FORMATS),
        )
        self.banner, self.guard = FloatingBanner(self), DiscardGuard(self)
        self.controls = SettingsController(
            self.central, preferences, {"model": model, "device": device, "engine": engine}
        )
        self.context = context = WindowContext(
            self, preferences, self.session, self.commands, self.central, self.controls, self.banner, self.guard
        )
        self.display, self.compression, self.comparison = (
            DisplayController(context),
            CompressionController(context),
            ComparisonController(context),
        )
        self.playback, self.batch = PlaybackController(context, self.display), BatchDialog(self, preferences)
        self.camera, self.crop = CameraController(context), CropController(context)
        self.accuracy = AccuracyController(context)
        self.saver = SaveController(context, self.display, self.comparison, self.accuracy)
        self.sequence_encoding = SequenceEncoding(context, self.playback)
        self.study = StudyController(context, self.comparison)
        self.opener = OpenController(
            context, self.welcome, self.display, self.playback, self.batch, self.study, self.crop
        )

        self._previewed = self._is_close_forced = False
        self._pages = QStackedLayout()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.central)
        page = make_column(self._pages)
        page.setContentsMargins(8, 2, 8, 0)
        self.setCentralWidget(make_frame(page))
        self.banner.float_over(self.welcome)
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().setFixedHeight(28)
        self.statusBar().addWidget(self.job_bar.hint)
        self.statusBar().addPermanentWidget(self.job_bar)
        self._ticker = QTimer(self, interval=250)
        # One request changes the session several times over, and the side bar is filled once for all of them.
        self._filling = QTimer(self, singleShot=True, interval=0)
        self._restore_size()
        self._connect()
        self._refresh()

    def start(self, path: Path | None) -> None:
        """Begins the slow loading, once the window is on the screen."""
        if path:
            self.opener.open_paths([path])
        elif not self._previewed:
            self._previewed = True
            preview = Job("", lambda _: tasks.render_sample_preview(2 * PREVIEW_SIDE), self.welcome.preview.show_pixels)
            self.session.coder.submit(preview)
            self.session.coder.submit(Job("", lambda _: (tasks.load_drawing(), tasks.load_codec())))
        import_module("pyqtgraph")  # It must be on this thread, and is noticed least now.

    def is_settled(self) -> bool:
        """Whether all work is done and drawn."""
        idle = all(
            worker.is_idle for worker in (*self.session.workers, self.playback.worker, self.sequence_encoding.worker)
        )
        drawn = self.central.views.is_settled() and self.central.details.is_settled()
        return idle and drawn and not self._filling.isActive()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.opener.open_paths([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])

    def force_close(self) -> None:
        """Close without a prompt, discarding any unsaved study or sequence."""
        self._is_close_forced = True
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._is_close_forced and self.guard.list_unsaved("study", "sequence"):
            event.ignore()
            self.guard.confirm_discard(self.force_close, "study", "sequence")
            return
        self.guard.dismiss_prompt()
        if self.isVisible():
            self.preferences.set("geometry", self.saveGeometry())
            self.preferences.set("mode", self.display.requested_mode)
        # Gone from the screen at once, however long a job takes to notice.
        self.hide()
        self.session.blockSignals(True)
        self._filling.stop()
        self._ticker.stop()
        self.batch.stop()
        self.playback.stop()
        self.comparison.large.hide()
        self.session.close()
        self.sequence_encoding.stop()  # After any save that copies its temporary file.
        self.batch.worker.close()
        self.central.views.close()
        self.closed.emit()

    def _restore_size(self) -> None:
        """On a screen too small for DEFAULT_SIZE and its frame, the window manager fits the window by maximising it."""
        self.resize(DEFAULT_SIZE.boundedTo(self.screen().availableSize() - FRAME_SIZE))
        if not self.restoreGeometry(self.preferences.get("geometry", QByteArray())) and self.size() != DEFAULT_SIZE:
            self.setWindowState(Qt.WindowState.WindowMaximized)

    def _connect(self) -> None:
        self.session.opened.connect(self._show_document)
        self.session.shown.connect(self._show_result_notes)
        self.session.changed.connect(self._refresh)
        self.session.failed.connect(self._show_failure)
        self.batch.status_changed.connect(self.context.show_status)
        self.compression.settings_changed.connect(self.batch.follow_settings)
        self.central.tabs.currentChanged.connect(self._request_summary)
        self._filling.timeout.connect(self._fill_side_bar)
        self._ticker.timeout.connect(self._show_progress)
        commands = self.commands
        for action, command in (
            (commands.quit, self.close),
            (commands.cancel, self.session.cancel),
            (commands.theme, self._switch_theme),
            (commands.help, lambda: dialogs.show_help(self, commands.list_shortcut_actions())),
            (commands.about, lambda: dialogs.show_about(self)),
        ):
            action.triggered.connect(command)

    def _show_document(self, stepping: bool) -> None:
        document = self.session.document
        assert document is not None
        self.setWindowTitle(f"{document.name} – ViewPCGC")
        self._pages.setCurrentWidget(self.central)
        self.banner.float_over(self.central.views)
        self.job_bar.hint.setText(HINT)
        self.central.views.left.setFocus()
        if document.path and not (stepping and self.playback.cache):
            self.opener.add_recent(document.path)
        same_scene = stepping and self.display.is_same_scene(document)
        self.controls.set_document(document, same_scene=same_scene)
        if not same_scene:
            self.commands.camera.setChecked(False)
            self.crop.clear_filter()
        self.display.show_document(document, same_scene)
        self.crop.show_document()
        if document.info is None and self.session.outcome is None:
            self.session.compress(self.context.read_settings())
        if document.info and not same_scene:
            self.central.select_tab(self.central.bytes_page)
        elif self.session.waiting_seconds and not same_scene and is_quick_to_describe(document):
            self.central.select_tab(self.central.source_page)
        if document.cloud.notes and not same_scene:
            self.banner.show_notice(" ".join(document.cloud.notes))
        self._request_summary()
        self._refresh()

    def _request_summary(self) -> None:
        if self.central.tabs.currentWidget() is self.central.source_page:
            self.session.schedule_summary()

    def _show_failure(self, message: str) -> None:
        self.banner.show_error(message)
        if self.session.document is None:
            self.start(None)

    def _show_result_notes(self, outcome: RunResult) -> None:
        if outcome.compressed:
            self.central.options.add_devices(tasks.load_codec())
            if outcome.compressed.target_met is False:
                self.banner.show_notice(" ".join(outcome.compressed.notes))

    def _switch_theme(self) -> None:
        name = "light" if get_theme() == THEMES["dark"] else "dark"
        self.preferences.set("theme", name)
        apply_theme(name)

    def _refresh(self) -> None:
        session, commands = self.session, self.commands
        document, outcome, still = session.document, session.outcome, not self.playback.is_playing
        stored, plotted = bool(document and document.info), any(run.codec for run in session.runs)
        on_any = (
            commands.home,
            commands.measure,
            commands.crop,
            commands.camera,
            commands.save_viewpoint,
            commands.load_viewpoint,
            *commands.sides.values(),
        )
        for enabled, actions in (
            (document, (*on_any, *commands.up_axes.values())),
            (document and still, (commands.compare, commands.figure)),
            (document and document.path, (commands.previous, commands.next, commands.play, commands.batch_here)),
            (self.playback.cache, (commands.close_sequence,)),
            (document and not stored, (commands.compress, commands.sweep, commands.capture, commands.default_capture)),
            (document and not stored, (commands.add_codec,)),
            ((document and not stored) or session.study.list_clouds(), (commands.enlarge,)),
            (plotted, (commands.save_plot, commands.save_table)),
            (outcome, (commands.flip, commands.worst)),
            (session.result and still, (commands.save,)),
            ((session.result or (stored and not outcome)) and still, (commands.export,)),
            (session.job, (commands.cancel,)),
        ):
            for action in actions:
                action.setEnabled(bool(enabled))
        for action in (commands.compress, commands.save, commands.export):
            self.central.buttons[action].setVisible(stored == (action is commands.export))
        if document and document is self.controls.document:
            self.central.quality.setVisible(not stored)
            self.central.options_button.setChecked(self.central.options_button.isChecked() and not stored)
            self.display.refresh()
        self._filling.start()

    def _fill_side_bar(self) -> None:
        session = self.session
        if session.document:
            self.controls.refresh(session.result)
            self.comparison.refresh()
            self.camera.refresh()
            self.accuracy.refresh()
            show_sidebar_values(
                self.central, session, self.controls, stale=session.is_stale or self.playback.is_playing
            )
        self._ticker.start()
        self._show_progress()

    def _show_progress(self) -> None:
        job = self.session.job
        seconds = sum(worker.seconds_left for worker in self.session.workers if job and worker.current is job)
        time_left = f"about {format_duration(seconds)} left" if seconds > SHORTEST_ANNOUNCED_SECONDS else ""
        self.job_bar.show_job(job.name if job else "", job.fraction if job else 0, time_left)
        if job is None:
            self._ticker.stop()
