"""Where each panel stands once a cloud is open."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QTabWidget, QToolButton, QWidget

from viewpcgc.app.study.curves import METRICS, RATES
from viewpcgc.app.study.formatting import format_size
from viewpcgc.app.window.actions import Actions
from viewpcgc.codec.rate import DEFAULT_ALPHA, MAX_ALPHA, MIN_ALPHA
from viewpcgc.codec.settings import DEFAULT_PRESET, ENGINES, PRESETS
from viewpcgc.codec.units import UNITS
from viewpcgc.widgets.common import (
    STRETCH,
    ElidedLabel,
    KeyValueLabel,
    SegmentedControl,
    create_widget,
    make_action_button,
    make_column,
    make_frame,
    make_row,
    make_scroll_area,
    make_tool_button,
)
from viewpcgc.widgets.panels.accuracy_panel import AccuracyPanel
from viewpcgc.widgets.panels.camera_panel import CameraPanel
from viewpcgc.widgets.panels.crop_panel import CropPanel
from viewpcgc.widgets.panels.details_panel import DetailsPanel
from viewpcgc.widgets.panels.frame_chart import FrameChart
from viewpcgc.widgets.panels.measure_panel import MeasurePanel
from viewpcgc.widgets.panels.options_panel import OptionsPanel
from viewpcgc.widgets.panels.quality_panel import QualityPanel
from viewpcgc.widgets.panels.rate_plot import RatePlot
from viewpcgc.widgets.panels.result_panel import ResultPanel
from viewpcgc.widgets.panels.sections import SectionBar
from viewpcgc.widgets.panels.timeline import Timeline
from viewpcgc.widgets.theme import load_icon
from viewpcgc.widgets.viewport.linked_views import LinkedViews

SIDEBAR_WIDTH = 340


class CentralWidget(QWidget):
    def __init__(self, actions: Actions) -> None:
        super().__init__()
        # A click anywhere takes the keyboard from a field, so that the single keys work again.
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.views = LinkedViews()
        self.details = DetailsPanel(self.views, actions.worst, actions.clear)
        self.camera = CameraPanel(actions.camera, actions.capture, actions.default_capture, actions.save_camera_image)
        self.crop = CropPanel(actions.crop, actions.save_crop, actions.compress_crop, actions.whole_cloud)
        self.reading = MeasurePanel()
        self.timeline = Timeline(
            actions.play,
            actions.close_sequence,
            actions.worst_frame,
            actions.sequence_originals,
            actions.save_sequence,
            FrameChart(format_size),
        )
        self.quality = QualityPanel(MIN_ALPHA, DEFAULT_ALPHA, MAX_ALPHA)
        self.options = OptionsPanel(ENGINES, list(UNITS), sorted(PRESETS, key=lambda name: name != DEFAULT_PRESET))
        self.result = ResultPanel()
        self.options_button = create_widget(
            QToolButton, text="Options", checkable=True, toolTip="Point order, preset, grid, units, device and model"
        )
        self.options_button.setIcon(load_icon("options"))
        self.options_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.options_button.toggled.connect(self.options.setVisible)
        self.quality.header.addWidget(self.options_button)
        self.buttons = {
            actions.compress: make_action_button(actions.compress, "Compress"),
            actions.figure: make_action_button(actions.figure, "Figure…"),
            actions.export: make_action_button(actions.export, "Save points…", "primary"),
            actions.save: make_action_button(actions.save, "Save .vpc…", "primary"),
        }

        viewport = make_row(self.views, self.camera, spacing=8)
        viewport.setStretchFactor(self.views, 5)
        viewport.setStretchFactor(self.camera, 6)
        strips = self.reading, self.crop, self.timeline, self.details
        stage = make_column(self._build_toolbar(actions), self.options, viewport, *strips, spacing=8)
        stage.setStretchFactor(viewport, 9)
        stage.setStretchFactor(self.details, 4)
        cards = make_column(self.quality, self.result, tabs := self._build_tabs(actions), spacing=8)
        cards.setStretchFactor(tabs, 1)
        self.cards = make_scroll_area(make_frame(cards))
        sidebar = make_frame(make_column(self.cards, make_row(*self.buttons.values()), spacing=8))
        sidebar.setFixedWidth(SIDEBAR_WIDTH)
        self.setLayout(make_row(stage, sidebar, spacing=8))
        self.options.hide()

    def enable_tabs(self, *, plot: bool, sizes: bool, errors: bool) -> None:
        """A tab with nothing to show is greyed out, unless it is the one in front."""
        for index, filled in enumerate((plot, sizes, errors)):
            self.tabs.setTabEnabled(index, filled or (index == self.tabs.currentIndex() and index > 0))

    def select_tab(self, page: QWidget) -> None:
        self.tabs.setTabEnabled(self.tabs.indexOf(page), True)
        self.tabs.setCurrentWidget(page)

    def event(self, event: QEvent) -> bool:
        # Space plays a sequence, but for someone who has tabbed to a button it presses that.
        is_space = isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Space
        if (
            event.type() == QEvent.Type.ShortcutOverride
            and is_space
            and isinstance(self.focusWidget(), QAbstractButton)
        ):
            event.accept()
            return True
        return super().event(event)

    def _build_toolbar(self, actions: Actions) -> QWidget:
        self.name = ElidedLabel("heading")
        modes = {
            key: (actions.modes[key].iconText(), actions.modes[key].toolTip()) for key in ("plain", "colour", "error")
        }
        self.modes = SegmentedControl(modes | {"more": ("More", "Colour by height, by a property or by colour error")})
        self.modes.buttons["more"].setMenu(actions.colour_by)
        look = create_widget(
            QToolButton,
            text="View ▾",
            icon=load_icon("fit"),
            toolTip="Fit the cloud, or look from the top, front or side",
        )
        look.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        look.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        look.setMenu(actions.view_side_menu)
        steps = (make_tool_button(action, with_text=False) for action in (actions.previous, actions.next, actions.play))
        tools = (
            make_tool_button(actions.flip, with_text=False),
            look,
            make_tool_button(actions.measure),
            make_tool_button(actions.crop),
            make_tool_button(actions.camera),
        )
        bar = make_row(
            make_tool_button(actions.open, with_text=False),
            *steps,
            self.name,
            self.modes,
            *tools,
            spacing=2,
        )
        bar.setStretchFactor(self.name, 1)
        return make_frame(bar)

    def _build_tabs(self, actions: Actions) -> QWidget:
        self.plot = RatePlot(METRICS, RATES)
        self.plot.header.addWidget(make_tool_button(actions.sweep))
        self.plot.header.addWidget(make_tool_button(actions.enlarge, with_text=False))
        self.plot.header.setSpacing(2)
        self.sections, self.accuracy = SectionBar(), AccuracyPanel(actions.worst, actions.save_report)
        self.file_facts, self.source_facts = KeyValueLabel(), KeyValueLabel()
        self.source_page = make_scroll_area(self.source_facts)
        self.bytes_page = make_scroll_area(make_frame(make_column(self.sections, self.file_facts, STRETCH)))
        self.tabs = QTabWidget()
        self.tabs.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.tabs.tabBar().setDrawBase(False)
        for title, tip, page in (
            ("Plot", "Quality against bitrate, for every run", self.plot),
            ("Bytes", "Where the bytes went", self.bytes_page),
            ("Errors", "How far the points moved", self.accuracy),
            ("Source", "The extent, spacing, units and fields of what you opened", self.source_page),
        ):
            self.tabs.setTabToolTip(self.tabs.addTab(page, title), tip)
        layout = make_column(self.tabs)
        layout.setContentsMargins(12, 2, 12, 6)
        return make_frame(layout, "card")
