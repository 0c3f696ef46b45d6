"""The encoder's settings, as the panels hold them."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from viewpcgc.app.study.document import Document
from viewpcgc.app.study.formatting import format_length, format_number
from viewpcgc.app.study.runs import RunResult
from viewpcgc.app.window.central_widget import CentralWidget
from viewpcgc.app.window.preferences import Preferences
from viewpcgc.codec.camera import Camera
from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.settings import COLOUR, RUNTIME, Settings
from viewpcgc.codec.units import Length, Unit, parse_length, parse_unit
from viewpcgc.widgets.panels.quality_panel import Rate

REMEMBERED_MODES = ("auto", "alpha", "lossless")
"""Restored after a restart. A target suits only the cloud that it was set for."""


class SettingsController:
    def __init__(self, central: CentralWidget, preferences: Preferences, runtime: Mapping[str, Any]) -> None:
        self._quality, self._options, self._camera_panel, self._options_button = (
            central.quality,
            central.options,
            central.camera,
            central.options_button,
        )
        self._preferences = preferences
        self.document: Document | None = None
        self.camera = Camera()
        self.keep: tuple[str, ...] | None = None
        self._dropped_fields: set[str] = set()
        self._quality.set_rate(Rate("alpha", preferences.get("rate/alpha", self._quality.fields["alpha"].value())))
        self._restore_mode()
        model = runtime["model"] and str(Path(runtime["model"]).absolute())
        self._options.set_values({**runtime, "model": model})

    @property
    def runtime(self) -> dict[str, Any]:
        return {name: self._options.get_values()[name] for name in RUNTIME}

    @property
    def unit(self) -> str:
        """The name of the unit of lengths, or "" where it is unknown."""
        return self.document.get_unit_name(self.given_unit) if self.document else ""

    @property
    def given_unit(self) -> str | None:
        """The file's unit as chosen in Options, which overrides the file's own."""
        return self._options.get_values()["units"]

    @property
    def grid_unit(self) -> str:
        """The name of the unit of a voxel size and an error bound, or "" where it is unknown."""
        units = self.document.units if self.document else None
        return self.given_unit or (units.smallest.name if units else "")

    @property
    def typed_unit(self) -> Unit | None:
        """The unit that the user typed in the accuracy, the error bound or the voxel size."""
        (mode, value), options = self._quality.get_rate(), self._options.get_values()
        texts = value if mode == "max_error" else options["max_error"], options["voxel_size"]
        return next((length.unit for text in texts if (length := _try_parse_length(text)) and length.unit), None)

    def read_settings(self, rate: Rate | None = None) -> Settings:
        """At `rate`, or else at the panel's. Raises SettingsError."""
        (mode, value), options = rate or self._quality.get_rate(), self._options.get_values()
        if mode == "lossless":
            options |= {"lossless": True, "max_error": None, "offsets": None}
        elif mode == "max_error" and not value:
            raise SettingsError("the accuracy is empty, and needs a length such as 2 cm")
        elif mode != "auto":
            options[mode] = round(1000 * value) if mode == "size" else value
        options["voxel_size"] = options["voxel_size"] and self._convert_to_file_units(options["voxel_size"])
        if options["max_error"]:
            self._convert_to_file_units(options["max_error"])
            options["max_error"] = options["max_error"].replace(",", ".")
        if not options["geometry_only"]:
            options["keep"] = self.keep
        if self._codes_colour():
            options["colour_quality"] = self._quality.colour.get_quality()
        options["favour_view"] = self._camera_panel.favoured.isChecked() and self._can_favour(mode)
        return Settings(view=self._camera_panel.in_use.isChecked(), camera=self.camera, **options)

    def show_settings(self, settings: Settings) -> None:
        values = dict(vars(settings))
        for name in ("voxel_size", "max_error"):
            values[name] = f"{values[name]:.15g}" if isinstance(values[name], float) else values[name]
        values["size"] = settings.size and settings.size / 1000
        mode = next(
            (mode for mode in ("alpha", "size", "bpp", "psnr", "lossless", "max_error") if values[mode]), "auto"
        )
        self._quality.set_rate(Rate(mode, None if mode in ("auto", "lossless") else values.pop(mode)))
        self._options.set_values({"max_error": None} | values)
        self._quality.colour.set_quality(settings.colour_quality)
        self._camera_panel.in_use.setChecked(settings.view)
        self._camera_panel.favoured.setChecked(settings.favour_view)
        self.camera, self.keep = settings.camera, None if settings.keep is None else tuple(settings.keep)

    def read_kept_fields(self) -> None:
        self.keep = self._quality.keep.get_kept_fields()
        self._options.set_values({"geometry_only": False})

    def store_rate(self) -> None:
        mode, value = self._quality.get_rate()
        self._preferences.set("rate/mode", mode)
        if mode == "alpha":
            self._preferences.set("rate/alpha", value)

    def set_document(self, document: Document, *, same_scene: bool) -> None:
        """Reset the settings that suited only the previous cloud. A crop and its parent share all settings.

        An accuracy stays where it means the same length, and unticked fields stay unticked.
        A survey's points are never moved by the α of another file.
        """
        previous, previous_unit, rate = self.document, self.unit, self._quality.get_rate()
        self.document = document
        if same_scene or (previous and (document.parent is previous or previous.parent is document)):
            return
        if previous and _has_properties(previous):
            unticked = set() if self.keep is None else set(previous.fields) - set(self.keep)
            self._dropped_fields = self._dropped_fields - set(previous.fields) | unticked
        kept = tuple(name for name in document.fields if name not in self._dropped_fields)
        self.keep = kept if _has_properties(document) and len(kept) < len(document.fields) else None
        self.camera = Camera()
        self._options.set_values(
            {"voxel_size": None, "max_error": None, "units": None, "degrees": None, "offsets": None}
        )
        self._quality.colour.set_quality(None)
        self._camera_panel.favoured.setChecked(False)
        self._quality.initial_values = {}
        self._restore_mode()
        if rate.mode == "max_error" and self._has_same_meaning(rate.value, previous_unit):
            self._quality.set_rate(rate)
        elif document.cloud.measurement_names and self._quality.get_rate().mode == "alpha":
            self._quality.set_rate(Rate("auto"))

    def _has_same_meaning(self, length_text: str, previous_unit: str) -> bool:
        """Whether a length typed for a cloud in `previous_unit` is the same length for the current document."""
        if (length := _try_parse_length(length_text)) is None:
            return False
        return bool(self.unit) if length.unit else self.unit == previous_unit

    def refresh(self, result: RunResult | None) -> None:
        """Shows what the settings amount to. `result` is theirs, if it is there yet."""
        document, quality, (mode, value) = self.document, self._quality, self._quality.get_rate()
        assert document is not None
        info = result.run.info if result else None
        self._options.show_applicable(mode)
        count = self._options.count_non_default()
        self._options_button.setText(f"Options ({count})" if count else "Options")
        quality.colour.setVisible(document.cloud.colours is not None)
        quality.colour.setEnabled(self._codes_colour())
        self._camera_panel.favoured.setEnabled(self._can_favour(mode))
        if result and info:
            quality.colour.show_automatic(info.colour_quality, "none" if result.cloud.colours is None else "exact")
        kept = self._list_kept_fields(result.cloud if result else None)
        quality.keep_row.setVisible(_has_properties(document) or self.keep is not None)
        quality.keep.show_fields(document.fields, kept)
        if result or not quality.initial_values:
            quality.initial_values = self._compute_initial_values(document, result)

        chosen = "The encoder chooses what suits this cloud."
        if info and info.alpha is not None and info.stride > 1:
            chosen = f"The encoder chose α = {format_number(info.alpha)} for this cloud."
        elif info and info.mode == "lossy" and info.error_bound:
            chosen = "The encoder quantised this cloud to a grid, without the lossy network."
        elif info and not info.error_bound:
            chosen = "The encoder kept this cloud's points exact. Accuracy makes a smaller file."
        quality.remarks["auto"].setText(chosen)
        quality.remarks["max_error"].setText(self._format_in_file_units(value) if mode == "max_error" else "")
        quality.remarks["lossless"].setText(self._describe_lossless(len(kept) == len(document.fields)))

    def _list_kept_fields(self, decoded: PointCloud | None) -> list[str]:
        fields = self.document.fields if self.document else []
        if self._options.get_values()["geometry_only"]:
            return []
        if self.keep is not None:
            return list(self.keep)
        if decoded is None:
            return fields
        return [name for name in fields if name in decoded.properties or name == COLOUR]

    def _codes_colour(self) -> bool:
        in_cloud = self.document is None or self.document.cloud.colours is not None
        return (
            in_cloud and not self._options.get_values()["geometry_only"] and (self.keep is None or COLOUR in self.keep)
        )

    def _can_favour(self, mode: str) -> bool:
        return self._codes_colour() and (mode != "lossless" or self._quality.colour.get_quality() is not None)

    def _describe_lossless(self, keeps_all: bool) -> str:
        if self._options.get_values()["voxel_size"]:
            return "The points move to the grid of the voxel size, and those in one voxel merge."
        if not keeps_all:
            return "The positions come back exactly. Fields that are not kept are lost."
        if self._codes_colour() and self._quality.colour.get_quality() is not None:
            return "All but the colour comes back exactly."
        return "Every point and field comes back exactly."

    def _compute_initial_values(self, document: Document, result: RunResult | None) -> dict[str, Any]:
        """The result on show, in each mode's terms. Where it has no error, half the point spacing stands in."""
        values: dict[str, Any] = {"size": len(document.cloud) / 4000, "bpp": 2.0}
        error = rms = document.layer.spacing / 2
        peak = document.layer.extent
        if result and (info := result.run.info):
            values = {"size": math.ceil(info.size / 10) / 100, "bpp": info.bpp, "alpha": info.alpha}
            if result.run.quality.max_error:
                error, rms, peak = (getattr(result.run.quality, name) for name in ("max_error", "rms_error", "peak"))
        step = 10.0 ** (math.floor(math.log10(error)) - 1)
        return values | {
            "psnr": 10 * math.log10(3 * (peak / rms) ** 2),
            "max_error": f"{math.ceil(error / step - 1e-9) * step:g} {self.unit}".strip(),
        }

    def _convert_to_file_units(self, text: str) -> float:
        length = parse_length(text.replace(",", "."))
        if length.unit is None:
            return length.value
        if not self.unit:
            self._options_button.setChecked(True)
            raise SettingsError(f"{text} needs the file's units, which it does not name: choose them in Options")
        units = self.document.units if self.document else None
        own = units.smallest if units and not self.given_unit else parse_unit(self.grid_unit)
        return length.value * length.unit.metres / own.metres

    def _format_in_file_units(self, text: str) -> str:
        if not self.unit:
            return "in the file's units"
        try:
            words = format_length(self._convert_to_file_units(text), self.grid_unit)
        except SettingsError:
            return ""
        return "" if words == text else f"= {words}"

    def _restore_mode(self) -> None:
        mode = self._preferences.get("rate/mode", "auto")
        self._quality.set_rate(Rate(mode if mode in REMEMBERED_MODES else "auto"))


def _has_properties(document: Document) -> bool:
    return document.fields not in ([], [COLOUR])


def _try_parse_length(text: str | None) -> Length | None:
    try:
        return parse_length((text or "").replace(",", "."))
    except SettingsError:
        return None
