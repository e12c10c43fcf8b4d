"""Checks that a window can be opened, because Qt aborts the process if it cannot."""

import os
import sys
from importlib import import_module

from nodeflow.errors import InputError

_XCB_PACKAGE_SUFFIXES = "cursor0 icccm4 image0 keysyms1 randr0 render-util0 shape0 xfixes0 xkb1"
QT_INSTALL_HINT = (
    "On Debian or Ubuntu: sudo apt-get install libegl1 libgl1 libglib2.0-0 libdbus-1-3 "
    "libfontconfig1 libx11-xcb1 libxkbcommon-x11-0 "
    + " ".join(f"libxcb-{suffix}" for suffix in _XCB_PACKAGE_SUFFIXES.split())
)


def require_display(headless_hint: str) -> None:
    """Raises `InputError` if no display is configured. The message ends with `headless_hint`."""
    variables = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"
    if sys.platform == "linux" and not any(map(os.environ.get, variables)):
        raise InputError(
            "There is no display. DISPLAY and WAYLAND_DISPLAY are unset: use a desktop session "
            f"or 'ssh -X'. {headless_hint}"
        )


def require_qt() -> None:
    """Raises `InputError` with installation instructions if Qt cannot be imported."""
    try:
        import_module("PySide6.QtWidgets")
    except ImportError as error:
        raise InputError(f"Qt cannot be loaded: {error}.\n{QT_INSTALL_HINT}") from None
