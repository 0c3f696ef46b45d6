"""What every part of the window shares."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtWidgets import QMainWindow

from viewpcgc.app.window.actions import Actions
from viewpcgc.app.window.central_widget import CentralWidget
from viewpcgc.app.window.discard_guard import DiscardGuard
from viewpcgc.app.window.preferences import Preferences
from viewpcgc.app.window.session import Session
from viewpcgc.app.window.settings_controller import SettingsController
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.settings import Settings
from viewpcgc.widgets.panels.quality_panel import Rate
from viewpcgc.widgets.panels.status import Banner

MESSAGE_MS = 8000


@dataclass(frozen=True)
class WindowContext:
    window: QMainWindow
    preferences: Preferences
    session: Session
    commands: Actions
    central: CentralWidget
    controls: SettingsController
    banner: Banner
    guard: DiscardGuard

    @property
    def start_directory(self) -> str:
        """Where file dialogs start."""
        return str(next((path.parent for path in self.preferences.recent), Path.cwd()))

    def show_status(self, message: str) -> None:
        self.window.statusBar().showMessage(message, MESSAGE_MS)

    def confirm_leave_sequence(self, proceed: Callable[[], None]) -> None:
        """Guard a command that replaces the open document, which deletes an encoded sequence's temporary file."""
        self.guard.confirm_discard(proceed, "sequence")

    def read_settings(self, rate: Rate | None = None) -> Settings | None:
        """None if they cannot be used, which the banner then says."""
        try:
            return self.controls.read_settings(rate)
        except SettingsError as error:
            self.banner.show_error(f"These settings cannot be used: {error}.")
            return None
