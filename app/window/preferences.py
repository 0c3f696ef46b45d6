"""What the window remembers between starts."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings

MAX_RECENT = 8


class Preferences:
    def __init__(self, store: QSettings | None = None) -> None:
        self._store = store or QSettings("ViewPCGC", "ViewPCGC")

    def get(self, key: str, default: Any) -> Any:
        """The value has the type of `default`."""
        return self._store.value(key, default, type(default))

    def set(self, key: str, value: Any) -> None:
        self._store.setValue(key, value)

    @property
    def recent(self) -> list[Path]:
        return [Path(name) for name in self.get("recent", [])]

    def add_recent(self, path: Path) -> None:
        paths = [path, *(other for other in self.recent if other != path)]
        self.set("recent", [str(entry) for entry in paths[:MAX_RECENT]])
