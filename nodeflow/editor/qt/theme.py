"""The dark theme: colours, icons and the style sheet."""

import zlib
from functools import cache

import qtawesome
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from nodeflow.sdk.ports import PortType

BACKGROUND, PANEL, RAISED, BORDER = "#14161a", "#1d2026", "#292d36", "#383e4a"
TEXT, MUTED, FAINT = "#dde1e8", "#939bab", "#5d6575"
ACCENT, KEYFRAME, ERROR = "#5b9dff", "#f2c14e", "#ff7070"

_TYPE_COLOURS = {
    "Image": "#f0c05a",
    "Matte": "#e6e9ef",
    "Field": "#ff8f66",
    "Energy": "#ff6b8b",
    "Pose": "#62b6ff",
    "Panorama": "#b18cff",
    "Plate": "#5fd6a4",
}
_CATEGORY_COLOURS = {
    "media": "#3d6b8f",
    "camera": "#5d55a3",
    "panorama": "#75509a",
    "matte": "#2f7d68",
    "effects": "#a3603a",
    "image": "#857033",
    "demo": "#3f7d85",
    "flow": "#4a5160",
    "synopsis": "#99476b",
    "subgraphs": "#3f7a4a",
    "templates": "#3f7a4a",
    "": "#4a5160",
}

_STYLE_SHEET = f"""
QMainWindow::separator {{ background: {BACKGROUND}; width: 4px; height: 4px; }}
QMenuBar, QStatusBar {{ background: {PANEL}; border: none; }}
QMenuBar::item {{ padding: 7px 10px; background: transparent; }}
QMenuBar::item:selected, QMenu::item:selected {{ background: {BORDER}; border-radius: 4px; }}
QMenu {{ background: {RAISED}; border: 1px solid {BORDER}; padding: 4px; }}
QMenu::item {{ padding: 5px 24px 5px 14px; }}
QMenu::item:disabled {{ color: {FAINT}; }}
QMenu::separator {{ height: 1px; background: {BORDER}; margin: 4px 6px; }}
QStatusBar::item {{ border: none; }}
QToolTip {{ background: {RAISED}; color: {TEXT}; border: 1px solid {BORDER}; padding: 5px; }}
QLineEdit, QPlainTextEdit {{
    background: {BACKGROUND}; border: 1px solid {BORDER}; border-radius: 4px; padding: 4px 6px;
}}
QLineEdit:focus, QPlainTextEdit:focus {{ border-color: {ACCENT}; }}
QLineEdit[role=title] {{
    background: transparent; font-size: 13pt; font-weight: 600; padding: 2px 0; margin-left: -3px;
}}
QLineEdit[role=title]:!focus:!hover {{ border-color: transparent; }}
FlatComboBox {{
    background: {RAISED}; border: 1px solid {BORDER}; border-radius: 4px; padding: 4px 8px;
    combobox-popup: 0;
}}
FlatComboBox:hover {{ background: {BORDER}; }}
FlatComboBox::drop-down {{ border: none; }}
FlatComboBox QAbstractItemView {{
    background: {RAISED}; border: 1px solid {BORDER}; outline: none; selection-color: {TEXT};
    selection-background-color: {BORDER};
}}
QPushButton {{
    background: {RAISED}; border: 1px solid {BORDER}; border-radius: 4px; padding: 5px 12px;
}}
QPushButton:hover {{ background: {BORDER}; }}
QPushButton:disabled {{ color: {FAINT}; }}
QPushButton:checked, QPushButton[role=primary]:enabled {{
    background: {ACCENT}; border-color: {ACCENT}; color: {BACKGROUND};
}}
QPushButton[role=primary] {{ font-weight: 600; }}
QToolButton {{ border: none; border-radius: 4px; padding: 4px; }}
QToolButton:hover, QToolButton:checked {{ background: {BORDER}; }}
QToolButton::menu-indicator {{ image: none; }}
QFileDialog QToolButton {{ background: {MUTED}; }} /* Qt's built-in arrow icons are black. */
QCheckBox::indicator {{
    width: 8px; height: 8px; border: 3px solid {FAINT}; border-radius: 4px;
    background: {BACKGROUND};
}}
QCheckBox::indicator:unchecked {{ width: 12px; height: 12px; border-width: 1px; }}
QCheckBox::indicator:checked {{ border-color: {ACCENT}; background: {TEXT}; }}
QSlider::groove:horizontal {{ height: 4px; background: {BORDER}; border-radius: 2px; }}
QSlider::sub-page:horizontal {{ background: {ACCENT}; border-radius: 2px; }}
QSlider::handle:horizontal {{
    background: {TEXT}; width: 12px; margin: -4px 0; border-radius: 6px;
}}
QScrollArea, QTreeWidget {{ border: none; background: {PANEL}; outline: none; }}
QTreeWidget::item {{ padding: 3px 0; }}
QTreeWidget::item:selected, QTreeWidget::item:hover {{ background: {BORDER}; color: {TEXT}; }}
QScrollBar:vertical {{ background: transparent; width: 9px; }}
QScrollBar::handle:vertical {{ background: {BORDER}; border-radius: 4px; min-height: 30px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QProgressBar {{ background: {BACKGROUND}; border: none; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {ACCENT}; border-radius: 3px; }}
QLabel[role=muted] {{ color: {MUTED}; }}
QTextEdit#message {{ background: transparent; border: none; }}
QLabel[role=help], QTextEdit[role=help] {{ color: {MUTED}; font-size: 8pt; }}
QLabel[role=error] {{ color: {ERROR}; }}
QLabel[role=tag] {{ color: {ACCENT}; font-size: 8pt; }}
QLabel[role=strong] {{ font-weight: 600; }}
QLabel[role=title] {{ font-size: 13pt; font-weight: 600; }}
QLabel[role=banner] {{ font-size: 24pt; font-weight: 600; }}
QFrame[role=popup] {{ background: {PANEL}; border: 1px solid {FAINT}; border-radius: 6px; }}
QPushButton[role=card] {{ background: {RAISED}; border-radius: 8px; padding: 0; }}
QPushButton[role=card]:hover, QPushButton[role=card]:focus {{ border-color: {ACCENT}; }}
QPushButton[role=link] {{
    background: none; border: none; text-align: left; padding: 5px 8px; color: {ACCENT};
}}
QPushButton[role=link]:disabled {{ color: {TEXT}; }}
QPushButton[role=link]:hover {{ background: {RAISED}; }}
"""


def apply_theme(application: QApplication) -> None:
    application.setStyle("Fusion")
    role, palette = QPalette.ColorRole, QPalette(QColor(RAISED), QColor(PANEL))
    for colour, colour_roles in {
        TEXT: (role.WindowText, role.Text, role.ButtonText, role.ToolTipText),
        BACKGROUND: (role.Base, role.HighlightedText),
        RAISED: (role.AlternateBase, role.ToolTipBase),
        ACCENT: (role.Highlight, role.Link, role.Accent),
        MUTED: (role.PlaceholderText,),
    }.items():
        for colour_role in colour_roles:
            palette.setColor(colour_role, QColor(colour))
    for colour_role in role.WindowText, role.Text, role.ButtonText:
        palette.setColor(QPalette.ColorGroup.Disabled, colour_role, QColor(FAINT))
    application.setPalette(palette)
    application.setStyleSheet(_STYLE_SHEET)
    application.setWindowIcon(get_icon("tree-structure", ACCENT))


@cache
def get_icon(name: str, colour: str = TEXT) -> QIcon:
    """Returns the Phosphor icon `name`. Icons are font glyphs, so they are sharp at any scale."""
    icon: QIcon = qtawesome.icon(f"ph.{name}", color=colour, color_disabled=FAINT)
    return icon


def get_type_colour(port_type: PortType) -> QColor:
    if not port_type.names:
        return QColor(MUTED)
    return _resolve_colour(port_type.names[0], _TYPE_COLOURS, saturation=130, value=230)


def get_category_colour(category: str) -> QColor:
    return _resolve_colour(category, _CATEGORY_COLOURS, saturation=120, value=135)


def _resolve_colour(name: str, colours: dict[str, str], saturation: int, value: int) -> QColor:
    """Returns `colours[name]`. An unlisted name, such as a plugin's, is hashed to a stable hue."""
    if name in colours:
        return QColor(colours[name])
    return QColor.fromHsv(zlib.crc32(name.encode()) % 360, saturation, value)
