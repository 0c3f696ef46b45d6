"""Asks for confirmation before a command discards unsaved work."""

from collections.abc import Callable
from typing import Literal

from PySide6.QtWidgets import QApplication, QMessageBox, QWidget

type WorkKind = Literal["study", "sequence"]


class DiscardGuard:
    def __init__(self, window: QWidget) -> None:
        self._window = window
        self._describers: dict[WorkKind, Callable[[], str]] = {}
        self._prompt: QMessageBox | None = None

    def register(self, kind: WorkKind, describe_unsaved: Callable[[], str]) -> None:
        """`describe_unsaved` returns a sentence about the unsaved work of that `kind`, or "" if there is none."""
        self._describers[kind] = describe_unsaved

    def list_unsaved(self, *kinds: WorkKind) -> list[str]:
        return [sentence for kind in kinds if (sentence := self._describers[kind]())]

    def confirm_discard(self, proceed: Callable[[], None], *kinds: WorkKind) -> None:
        """Call `proceed` now if no work of these `kinds` is unsaved, and otherwise on Discard. Never blocks."""
        self.dismiss_prompt()
        if not (unsaved := self.list_unsaved(*kinds)):
            proceed()
            return
        discard, cancel = QMessageBox.StandardButton.Discard, QMessageBox.StandardButton.Cancel
        active = QApplication.activeWindow()
        parent = active if active and active.parent() is self._window and not active.isModal() else self._window
        text = " ".join([*unsaved, "Discard this work?"])
        self._prompt = prompt = QMessageBox(QMessageBox.Icon.NoIcon, "Unsaved work", text, discard | cancel, parent)
        prompt.setDefaultButton(cancel)

        def handle_result(result: int) -> None:
            self._prompt = None
            prompt.deleteLater()
            if result == discard.value:
                proceed()

        prompt.finished.connect(handle_result)
        prompt.open()

    def dismiss_prompt(self) -> None:
        if self._prompt:
            self._prompt.reject()
