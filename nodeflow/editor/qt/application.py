"""Starts Qt and the main window."""

import gc
import os
import signal
import sys
import traceback
from types import TracebackType

from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from nodeflow.editor.display import QT_INSTALL_HINT
from nodeflow.editor.qt import theme

# Qt releases the GIL between its callbacks into Python, and one repaint makes hundreds of them.
# Every callback waits up to this interval while a worker thread runs Python code. The interpreter's
# default is 5 ms.
_GIL_SWITCH_INTERVAL_SECONDS = 0.0005


def create_application() -> QApplication:
    """Returns the themed `QApplication`, creating it if necessary.

    If Qt cannot open a display, prints an error and exits with status 2 instead of aborting.
    """
    messages: list[str] = []

    def handle_qt_message(message_type: QtMsgType, _: QMessageLogContext, message: str) -> None:
        messages.append(message.partition("\n")[0])
        if message_type == QtMsgType.QtFatalMsg:
            hint = "Check that DISPLAY names a running display and Qt's libraries are installed."
            print(
                f"No window can be opened: {messages[0]}\n{hint} {QT_INSTALL_HINT}", file=sys.stderr
            )
            os._exit(2)  # Qt aborts the process as soon as this handler returns.

    previous_handler = qInstallMessageHandler(handle_qt_message)
    application = QApplication.instance() or QApplication(["nodeflow"])
    qInstallMessageHandler(previous_handler)
    assert isinstance(application, QApplication)
    theme.apply_theme(application)
    return application


def configure_interpreter() -> None:
    """Limits how long other threads can stall the UI. Call it once, after creating the UI."""
    sys.setswitchinterval(_GIL_SWITCH_INTERVAL_SECONDS)
    # A full collection pauses every thread. Most objects belong to the imported libraries and live
    # until exit, so excluding them makes the pause about three times shorter. Frozen objects are
    # never collected, so freezing again later would leak any frames that are in a reference cycle.
    gc.freeze()


def run_editor(graph: str | None) -> None:
    """Runs the editor until its window closes. If `graph` is None, shows the start page."""
    from nodeflow.editor.qt.main_window import MainWindow
    from nodeflow.plugins.registry import get_installed_registry

    application = create_application()
    window = MainWindow(get_installed_registry())

    def report_exception(
        error_type: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        traceback.print_exception(error_type, error, trace)
        window.workspace.error_posted.emit(f"Internal error in the editor: {error!r}")

    sys.excepthook = report_exception
    for signal_number in signal.SIGINT, signal.SIGTERM:
        signal.signal(signal_number, signal.SIG_DFL)  # Autosave preserves unsaved changes.
    window.show()
    if graph:
        window.workspace.open(graph)
        window.file_actions.handle_document_opened()
    else:
        window.show_start_page()
    for plugin in get_installed_registry().plugins:
        for message in plugin.errors:
            window.workspace.error_posted.emit(f"Error in plugin '{plugin.name}': {message}")
    configure_interpreter()
    application.exec()
