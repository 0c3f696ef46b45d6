"""The light and the dark look, and the icons."""

from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from string import Template

from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

ICONS = Path(str(files("viewpcgc.resources") / "icons"))


@dataclass(frozen=True)
class Theme:
    window: str
    card: str
    field: str
    line: str
    text: str
    muted: str
    accent: str
    viewport: str
    warning: str
    success: str
    danger: str
    danger_fill: str
    accent_fill: str


THEMES = {
    "dark": Theme(
        window="#14171c",
        card="#1e222a",
        field="#2a303a",
        line="#363d49",
        text="#e8ebf0",
        muted="#98a2b3",
        accent="#4583f5",
        viewport="#23282f",
        warning="#f5c264",
        success="#5fd08a",
        danger="#ff8f8f",
        danger_fill="#43232a",
        accent_fill="#213252",
    ),
    "light": Theme(
        window="#eef0f4",
        card="#ffffff",
        field="#eef1f5",
        line="#d5dae2",
        text="#1b2230",
        muted="#5d687a",
        accent="#2563eb",
        viewport="#fafbfd",
        warning="#9a5b00",
        success="#15803d",
        danger="#b42318",
        danger_fill="#fde7e5",
        accent_fill="#dfe9fd",
    ),
}

STYLE = Template("""
QWidget { color: $text; font-size: 12px; }
QMainWindow, QDialog, QMenuBar, QStatusBar { background: $window; }
QDialogButtonBox { dialogbuttonbox-buttons-have-icons: 0; }
#backButton { qproperty-icon: url("$icons/previous.svg"); }
#forwardButton { qproperty-icon: url("$icons/next.svg"); }
#toParentButton { qproperty-icon: url("$icons/up.svg"); }
QStatusBar::item { border: none; }
QScrollArea, QScrollArea > QWidget > QWidget { background: transparent; border: none; }
QMenuBar::item { padding: 4px 9px; border-radius: 4px; }
QMenuBar::item:selected, QMenu::item:selected { background: $accent_fill; }
QMenu { background: $card; border: 1px solid $line; padding: 4px; }
QMenu::item { padding: 5px 22px 5px 10px; border-radius: 4px; }
QMenu::separator { height: 1px; background: $line; margin: 4px 6px; }
QToolTip { background: $card; color: $text; border: 1px solid $line; padding: 5px; }
#card { background: $card; border-radius: 10px; }
#dropzone { background: $card; border: 2px dashed $line; border-radius: 16px; }
#heading { font-weight: 600; }
#muted, QStatusBar { color: $muted; }
#small { color: $muted; font-size: 11px; }
#figure { font-size: 15px; font-weight: 600; }
#headline { font-size: 23px; font-weight: 600; }
#badge { background: $accent_fill; border-radius: 10px; padding: 3px 9px; font-weight: 600; }
#warning { color: $warning; font-weight: 600; }
#passed { color: $success; font-weight: 600; }
#failed { color: $danger; font-weight: 600; }
#chip { background: $window; border-radius: 4px; font-size: 11px; padding: 1px 3px; }
#notice { background: $accent_fill; border: 1px solid $accent; border-radius: 8px; }
#error { background: $danger_fill; border: 1px solid $danger; border-radius: 8px; }
#error QLabel, #problem { color: $danger; }
QPushButton { background: $field; border: 1px solid $line; border-radius: 7px; padding: 6px 12px; }
QPushButton:hover, QPushButton:focus { border-color: $accent; }
QPushButton#primary { background: $accent; border-color: $accent; color: white; font-weight: 600; }
QPushButton#primary:hover, QPushButton#primary:focus { border-color: $text; }
QPushButton#primary:disabled { background: $field; border-color: $line; color: $muted; }
QPushButton#link { background: none; border: none; color: $accent; padding: 3px 0; text-align: left; }
QPushButton#link:hover, QPushButton#link:focus { text-decoration: underline; }
QToolButton { background: transparent; border: 1px solid transparent; border-radius: 6px; padding: 3px 4px; }
QToolButton#floating { background: $card; border-radius: 9px; padding: 0; }
QToolButton::menu-indicator, QPushButton::menu-indicator { image: none; width: 0; }
QPushButton#chooser { text-align: left; padding: 3px 8px; border-radius: 6px; }
QTabWidget::pane { border: none; margin-top: 6px; }
QTabBar::tab { color: $muted; padding: 6px 0 5px; margin-right: 17px; border-bottom: 2px solid transparent; }
QTabBar::tab:last { margin-right: 0; }
QTabBar::tab:hover, QTabBar::tab:selected { color: $text; }
QTabBar::tab:disabled { color: rgba(127, 138, 155, 130); }
QTabBar::tab:selected { border-color: $accent; }
QToolButton:checked { background: $accent_fill; }
QToolButton:hover { background: $field; border-color: $line; }
QToolButton:focus { border-color: $accent; }
#segments { background: $field; border: 1px solid $line; border-radius: 8px; }
#segments QPushButton {
    background: transparent; border-color: transparent; border-radius: 6px; padding: 4px 8px;
}
#segments[tight="true"] QPushButton { padding: 4px 2px; }
#segments QPushButton:hover, #segments QPushButton:focus { border-color: $accent; }
#segments QPushButton:checked { background: $accent; color: white; }
QLineEdit, QAbstractSpinBox, QComboBox {
    background: $field; border: 1px solid $line; border-radius: 6px; padding: 3px 6px;
    selection-background-color: $accent; selection-color: white;
}
QLineEdit:focus, QAbstractSpinBox:focus, QComboBox:focus { border-color: $accent; }
QComboBox { padding-right: 0; }
QComboBox::drop-down { border: none; width: 18px; }
QComboBox::down-arrow { image: url("$icons/down.svg"); width: 13px; height: 13px; }
QAbstractItemView { background: $card; border: 1px solid $line; border-radius: 6px; outline: none; }
QAbstractItemView::item { padding: 3px; }
QAbstractItemView::item:selected { background: $accent_fill; color: $text; }
QHeaderView { border: none; }
QHeaderView::section {
    background: $card; color: $muted; border: none; border-bottom: 1px solid $line; padding: 4px 6px;
}
QCheckBox::indicator, QAbstractItemView::indicator {
    width: 14px; height: 14px; border: 1px solid $muted; border-radius: 4px;
}
QCheckBox::indicator:checked, QAbstractItemView::indicator:checked {
    background: $accent; border-color: $accent; image: url("$icons/tick.svg");
}
QCheckBox::indicator:disabled { background: $line; border-color: $line; }
QSlider { min-height: 20px; }
QSlider::groove:horizontal { height: 4px; background: $line; border-radius: 2px; }
QSlider::sub-page:horizontal { background: $accent; border-radius: 2px; }
QSlider::handle:horizontal {
    background: white; border: 2px solid $accent; width: 12px; margin: -6px 0; border-radius: 8px;
}
QSlider::sub-page:horizontal:disabled { background: $line; }
QSlider::handle:horizontal:disabled { background: $line; border-color: $line; }
QProgressBar { background: $line; border: none; border-radius: 3px; max-height: 6px; }
QProgressBar::chunk { background: $accent; border-radius: 3px; }
QScrollBar { background: transparent; }
QScrollBar:vertical { width: 8px; }
QScrollBar:horizontal { height: 8px; }
QScrollBar::handle { background: $line; border-radius: 4px; min-width: 8px; min-height: 8px; }
QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
QScrollBar::add-page, QScrollBar::sub-page { background: none; }
QWidget:disabled, #segments QPushButton:disabled, #figure:disabled, #headline:disabled { color: #7f8a9b; }
""")


def get_theme() -> Theme:
    """The theme in use. Widgets that keep its colours renew them on a StyleChange event."""
    application = QApplication.instance()
    return THEMES[(application and application.property("theme")) or "dark"]


def apply_theme(name: str) -> None:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    if application.property("theme") == name:
        return
    colours = THEMES[name]
    application.setProperty("theme", name)
    palette = QPalette(QColor(colours.field), QColor(colours.window))
    for role, colour in (
        (QPalette.ColorRole.Base, colours.card),
        (QPalette.ColorRole.Text, colours.text),
        (QPalette.ColorRole.PlaceholderText, colours.muted),
        (QPalette.ColorRole.Highlight, colours.accent),
    ):
        palette.setColor(role, QColor(colour))
    application.setPalette(palette)
    application.setStyleSheet(STYLE.substitute(asdict(colours), icons=ICONS.as_posix()))


def load_icon(name: str) -> QIcon:
    return QIcon(str(ICONS / f"{name}.svg"))
