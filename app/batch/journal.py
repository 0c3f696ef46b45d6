"""What earlier runs wrote into an output folder. Resuming trusts hashes, never names or dates."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from viewpcgc.codec.models.profiles import COLOUR_PROFILES, GEOMETRY_PROFILES, PRESET_PROFILES, SHIPPED_MODELS
from viewpcgc.codec.settings import DEFAULT_PRESET, Settings

JOURNAL_NAME = ".viewpcgc-batch.jsonl"
# Journals outlive releases, so a recipe must not change when settings or shipped weights are added.
_FIRST_MODELS = GEOMETRY_PROFILES[0], COLOUR_PROFILES[0]
_LAST_OF_FIRST_SETTINGS = "engine"


@dataclass(frozen=True)
class JournalEntry:
    """An output's origin. `recipe` hashes all that determines it, and `content` the output itself."""

    output: str
    source: str
    recipe: str
    content: str
    figures: dict[str, Any]


class Journal:
    """Receipts by output, in a file that only grows, so that a kill loses at most its last line."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / JOURNAL_NAME
        self.entries: dict[str, JournalEntry] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else []:
            with suppress(ValueError, TypeError):
                receipt = JournalEntry(**json.loads(line))
                self.entries[receipt.output] = receipt

    def append_entry(self, receipt: JournalEntry) -> None:
        with self._path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps(asdict(receipt)))

    def find_outputs(self, sources: set[Path]) -> set[Path]:
        """The outputs made from `sources`, which a batch into its own folder must not take as inputs."""
        return {
            (self._folder / receipt.output).resolve()
            for receipt in self.entries.values()
            if (self._folder / receipt.source).resolve() in sources
        }


def format_source_label(source: Path, folder: Path) -> str:
    """Relative where the source is inside the output folder, so that both can move together."""
    source, folder = source.resolve(), folder.resolve()
    return os.fspath(source.relative_to(folder) if source.is_relative_to(folder) else source)


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_weights(settings: Settings) -> str:
    """Return the hashes of the user's weights and of the preset's. The first models count as one, as journals hold."""
    preset = PRESET_PROFILES[settings.preset or DEFAULT_PRESET]
    later = [SHIPPED_MODELS / row.file_name for row in (preset.geometry, preset.colour) if row not in _FIRST_MODELS]
    paths = [Path(settings.model), *later] if settings.model else later
    return " ".join(map(hash_file, paths or [SHIPPED_MODELS / _FIRST_MODELS[0].file_name]))


def hash_job_inputs(source: Path, settings: Settings | None, weights: str, columns: tuple[str, ...] = ()) -> str:
    """Decoding depends on the source alone, and has no `settings`."""
    made_with = settings and f"({_settings_text(settings)}, {weights!r}){columns or ''}"
    return hashlib.sha256(f"{hash_file(source)} {made_with}".encode()).hexdigest()


def _settings_text(settings: Settings) -> str:
    """Device and engine change nothing. A later setting counts only where it is given."""
    settings = replace(settings, model=None, device=None, engine="builtin")
    first = 1 + [field.name for field in fields(settings)].index(_LAST_OF_FIRST_SETTINGS)
    named = (
        f"{field.name}={getattr(settings, field.name)!r}"
        for place, field in enumerate(fields(settings))
        if place < first or getattr(settings, field.name) != field.default
    )
    return f"Settings({', '.join(named)})"
