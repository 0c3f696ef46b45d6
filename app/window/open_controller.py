"""The ways into a cloud: dialogs, drops, recent files, the sample and a folder's next file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from viewpcgc.app.failures import format_error
from viewpcgc.app.figure.camera_state import read_camera_state
from viewpcgc.app.study.directory import find_adjacent_cloud
from viewpcgc.app.study.study_file import STUDY_SUFFIX
from viewpcgc.app.window import dialogs
from viewpcgc.app.window.batch_dialog import BatchDialog
from viewpcgc.app.window.context import WindowContext
from viewpcgc.app.window.crop_controller import CropController
from viewpcgc.app.window.display_controller import DisplayController
from viewpcgc.app.window.playback_controller import PlaybackController
from viewpcgc.app.window.study_controller import StudyController
from viewpcgc.codec.container.source import is_sequence
from viewpcgc.widgets.panels.welcome import Welcome


def _is_sequence_file(path: Path) -> bool:
    return path.suffix.lower() == ".vpc" and path.is_file() and is_sequence(path)


class OpenController:
    def __init__(
        self,
        context: WindowContext,
        welcome: Welcome,
        display: DisplayController,
        playback: PlaybackController,
        batch: BatchDialog,
        study: StudyController,
        crop: CropController,
    ) -> None:
        self._study, self._crop = study, crop
        self._context, self._session = context, context.session
        self._welcome, self._display, self._playback, self._batch = welcome, display, playback, batch
        self._stepping_to: Path | None = None
        commands, window = context.commands, context.window
        commands.open.triggered.connect(self._ask)
        commands.sample.triggered.connect(lambda: self._open([None]))
        commands.previous.triggered.connect(lambda: self._step(-1))
        commands.next.triggered.connect(lambda: self._step(1))
        commands.load_viewpoint.triggered.connect(self._ask_viewpoint)
        commands.batch_files.triggered.connect(
            lambda: dialogs.ask_clouds(window, "Files to export", context.start_directory, self._offer_batch, many=True)
        )
        commands.batch_directory.triggered.connect(
            lambda: dialogs.ask_directory(
                window, "Folder to export", context.start_directory, lambda path: self._offer_batch([path])
            )
        )
        commands.batch_here.triggered.connect(lambda: self._offer_batch([Path(context.start_directory)]))
        commands.batch_last.triggered.connect(batch.show_last_batch)
        batch.comparison_requested.connect(self._open_comparison)
        batch.worker.changed.connect(self._enable_resume)
        self._enable_resume()
        welcome.open_button.clicked.connect(commands.open.trigger)
        welcome.sample_button.clicked.connect(commands.sample.trigger)
        welcome.recent_chosen.connect(lambda path: self._open([path]))
        self._list_recent()

    def open_paths(self, paths: Sequence[Path]) -> None:
        """One file opens, two are compared, and more or a folder go to the batch export."""
        sequences = [path.absolute() for path in paths if _is_sequence_file(path)]
        directories = [path.absolute() for path in paths if path.is_dir()]
        if len(paths) == 2 and sequences and directories:
            self._context.confirm_leave_sequence(partial(self._playback.open_file, sequences[0], directories[0]))
        elif len(paths) > 2 or any(path.is_dir() for path in paths):
            self._offer_batch(paths)
        else:
            self._open([path.absolute() for path in paths])

    def add_recent(self, path: Path) -> None:
        self._context.preferences.add_recent(path)
        self._list_recent()

    def _open(self, paths: Sequence[Path | None], stepping: bool = False) -> None:
        self._context.banner.hide()
        if paths[0] and paths[0].suffix.lower() == STUDY_SUFFIX:
            self._study.open_file(paths[0])
        else:
            self._context.confirm_leave_sequence(partial(self._open_clouds, paths, stepping))

    def _open_clouds(self, paths: Sequence[Path | None], stepping: bool) -> None:
        self._stepping_to = paths[0] if stepping else None
        if len(paths) == 1 and paths[0] and _is_sequence_file(paths[0]):
            self._playback.open_file(paths[0])
            return
        self._session.open(paths, self._context.controls.runtime, stepping=stepping)

    def _ask(self) -> None:
        title = "Open one cloud, or two to compare"
        dialogs.ask_clouds(self._context.window, title, self._context.start_directory, self.open_paths, many=True)

    def _enable_resume(self) -> None:
        self._context.commands.batch_last.setEnabled(self._batch.has_last_batch)

    def _open_comparison(self, source: Path, output: Path) -> None:
        self._open([source, output])
        self._batch.hide()

    def _offer_batch(self, inputs: Sequence[Path]) -> None:
        if settings := self._context.read_settings():
            self._batch.show_inputs(inputs, settings)

    def _ask_viewpoint(self) -> None:
        def chosen(path: Path) -> None:
            try:
                state = read_camera_state(path)
            except (ValueError, OSError) as error:
                self._context.banner.show_error(format_error(error))
                return
            self._crop.restore_filter(state.point_filter)
            self._display.restore_camera_state(state)

        dialogs.ask_file(
            self._context.window, "Load a viewpoint", self._context.start_directory, "Viewpoints (*.json)", chosen
        )

    def _step(self, step: int) -> None:
        """Counts from the last file asked for, so that quick presses add up and a bad file can be passed."""
        if self._playback.cache:
            self._playback.step(step)
            return
        assert self._session.document is not None and self._session.document.path is not None
        try:
            path = find_adjacent_cloud(self._stepping_to or self._session.document.path, step)
        except OSError as error:
            self._context.banner.show_error(format_error(error))
            return
        if path:
            self._open([path], stepping=True)
        else:
            self._context.show_status(f"This is the {'last' if step > 0 else 'first'} cloud in its folder.")

    def _list_recent(self) -> None:
        paths, menu = self._context.preferences.recent, self._context.commands.recent
        self._welcome.show_recent(paths)
        menu.clear()
        menu.setEnabled(bool(paths))
        for path in paths:
            menu.addAction(str(path).replace("&", "&&"), partial(self._open, [path]))
