"""The commands that ask the session for a compression."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from viewpcgc.app.study.runs import SWEEP_ALPHAS
from viewpcgc.app.window import dialogs
from viewpcgc.app.window.context import WindowContext
from viewpcgc.codec.settings import Settings
from viewpcgc.widgets.panels.quality_panel import Rate


class CompressionController(QObject):
    settings_changed = Signal(Settings)

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context.window)
        self._context, self._session, self._controls = context, context.session, context.controls
        central, commands = context.central, context.commands
        central.quality.changed.connect(self._controls.store_rate)
        central.quality.keep.changed.connect(self._controls.read_kept_fields)
        for panel in (central.quality, central.quality.keep, central.options, central.camera):
            panel.changed.connect(self.compress)
        central.options.model_requested.connect(self._ask_model)
        central.result.offer.clicked.connect(self._take_offer)
        commands.compress.triggered.connect(lambda: self.compress(asked=True))
        commands.sweep.triggered.connect(self._sweep)
        commands.model.triggered.connect(self._ask_model)

    def compress(self, *, asked: bool = False) -> None:
        """Long work waits until it is `asked` for."""
        self._context.banner.hide()
        if settings := self._context.read_settings():
            self.settings_changed.emit(settings)
        self._session.compress(settings, asked=asked)

    def _take_offer(self) -> None:
        if self._session.waiting_seconds:
            self.compress(asked=True)
        else:
            self._session.measure_in_full()

    def _sweep(self) -> None:
        if settings := self._context.read_settings(Rate("alpha", SWEEP_ALPHAS[0])):
            self._context.central.select_tab(self._context.central.plot)
            self._session.sweep(settings)

    def _ask_model(self) -> None:
        context = self._context

        def chosen(path: Path) -> None:
            context.central.options.set_values({"model": str(path)})
            context.show_status(f"The model is now {path.name}.")
            self.compress()

        dialogs.ask_file(context.window, "Choose a model", context.start_directory, "Weights (*.safetensors)", chosen)
