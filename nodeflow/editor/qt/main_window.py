"""The main window: the menu bar, the status bar, and either the start page or the editor page."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QByteArray, QEvent, QObject, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox, QStackedWidget, QWidget

from nodeflow.editor.document import io_node_edits
from nodeflow.editor.editor_model import Editor
from nodeflow.editor.qt import menus
from nodeflow.editor.qt.editor_page import EditorPage
from nodeflow.editor.qt.files.actions import FileActions, get_recent_files, open_preferences
from nodeflow.editor.qt.files.render_dialog import RenderDialog
from nodeflow.editor.qt.graph.canvas import get_local_files
from nodeflow.editor.qt.start_page import StartPage
from nodeflow.editor.qt.status_bar import StatusBar
from nodeflow.editor.qt.widgets import (
    add_action,
    commit_pending_input,
    create_button,
    create_panel,
    create_row,
    create_tool_button,
)
from nodeflow.plugins.registry import Registry

_DECORATION_SIZE = QSize(16, 48)  # Pixels reserved for the window manager's border and title bar.
_MAX_INITIAL_SIZE = QSize(1600, 1000)


class _MainThreadDispatcher(QObject):
    """Runs callables on the main thread. Any thread may post them."""

    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.is_open = True
        self.posted.connect(self._run_callback, Qt.ConnectionType.QueuedConnection)

    def post_callback(self, callback: Callable[[], object]) -> None:
        if self.is_open:
            self.posted.emit(callback)

    def _run_callback(self, callback: Any) -> None:
        if self.is_open:
            callback()


class MainWindow(QMainWindow):
    def __init__(self, registry: Registry) -> None:
        super().__init__(acceptDrops=True, windowTitle="nodeflow")
        self._dispatcher = _MainThreadDispatcher()
        self.editor = editor = Editor(registry, self._dispatcher.post_callback)
        self.workspace = editor.workspace
        self.file_actions = FileActions(self.workspace, self)
        self.editor_page = EditorPage(editor)
        self.start_page = StartPage(registry, self.file_actions)
        self.status_bar, self._pages = StatusBar(editor), QStackedWidget()
        self._pages.addWidget(self.start_page)
        self._pages.addWidget(self.editor_page)
        self.setCentralWidget(self._pages)
        self.setStatusBar(self.status_bar)
        self._create_menus()
        self._create_context_menu()
        self._create_toolbar()
        self._has_document = False
        self._last_destinations: dict[str, str] = {}
        self.workspace.opened.connect(lambda: self._last_destinations.clear())
        self.workspace.opened.connect(self._show_editor_page)
        self.workspace.changed.connect(self._update_document_state)
        self.workspace.plugin_loaded.connect(self._refresh_start_page)
        self.editor_page.canvas.graph_dropped.connect(self.file_actions.open_graph)
        self.resize((self.screen().availableSize() - _DECORATION_SIZE).boundedTo(_MAX_INITIAL_SIZE))
        self.restoreGeometry(QByteArray(open_preferences().value("geometry", b"")))

    @property
    def _is_on_start_page(self) -> bool:
        return self._pages.currentWidget() is self.start_page

    def show_start_page(self) -> None:
        self.editor.player.set_playing(False)
        self._set_page(self.start_page)
        self._refresh_start_page()

    def _refresh_start_page(self) -> None:
        if self._is_on_start_page:
            self.start_page.rebuild_content(self._show_editor_page if self._has_document else None)

    def open_render_dialog(self) -> None:
        """Opens the dialog, after adding a `write` node if the graph has no writer."""
        commit_pending_input()
        add_writer = partial(io_node_edits.add_writer, output=self.editor.player.output)
        if name := self.workspace.apply_graph_edit("Add writer", add_writer):
            if not self.workspace.scope.path:
                self.editor_page.canvas.ensure_node_visible(name)
            self.workspace.message_posted.emit(
                "Added a 'write' node. Save the graph to run it from the command line."
            )
        RenderDialog(self.editor, self.file_actions, self, self._last_destinations).open()

    def _create_menus(self) -> None:
        file_actions, menu_bar, page = self.file_actions, self.menuBar(), self.editor_page
        file_menu, edit_menu, node_menu, play_menu, view_menu, help_menu = (
            menu_bar.addMenu(title)
            for title in ("&File", "&Edit", "&Node", "&Play", "&View", "&Help")
        )
        menus.populate_menu(
            file_menu,
            menus.get_open_entries(file_actions, self.show_start_page, self._browse_footage),
        )
        recent_menu = file_menu.addMenu("Open recent")
        recent_menu.aboutToShow.connect(partial(self._populate_recent_menu, recent_menu))
        save_actions = menus.populate_menu(
            file_menu, menus.get_save_entries(file_actions, page, self.open_render_dialog)
        )
        menus.populate_menu(file_menu, [None, ("Quit", "Ctrl+Q", self.close)])
        self._edit_actions = menus.populate_menu(
            edit_menu, menus.get_edit_entries(page.graph_actions, self.workspace)
        )
        self._node_menu = node_menu
        menus.populate_menu(node_menu, menus.get_node_entries(page.graph_actions, page.canvas))
        menus.populate_menu(play_menu, menus.get_play_entries(page.viewer))
        call_output = self.editor.call_output
        call_action = play_menu.addAction("Send to virtual camera")
        call_action.setCheckable(True)
        call_action.triggered.connect(lambda: call_output.set_active(call_action.isChecked()))
        call_output.active_changed.connect(call_action.setChecked)
        menus.populate_menu(view_menu, menus.get_view_entries(page))
        view_menu.addActions([dock.toggleViewAction() for dock in page.docks])
        show_help = partial(QMessageBox.about, self, "Mouse controls", menus.MOUSE_HELP)
        menus.populate_menu(help_menu, [("Mouse controls", "F1", show_help)])
        self._editor_page_actions = [
            *save_actions.values(),
            *(menu.menuAction() for menu in (edit_menu, node_menu, play_menu, view_menu)),
        ]

    def _create_context_menu(self) -> None:
        menu = QMenu(self)
        menu.addActions(self._node_menu.actions())
        menu.addSeparator()
        menu.addActions([self._edit_actions[name] for name in menus.SELECTION_ACTION_NAMES])
        self.editor_page.canvas.context_menu_requested.connect(
            lambda position: menu.popup(position)
        )

    def _create_toolbar(self) -> None:
        buttons = create_row(
            create_tool_button("house", "Templates (Ctrl+T)", self.show_start_page),
            create_tool_button("floppy-disk", "Save (Ctrl+S)", self.file_actions.save_graph),
            create_button("Render…", self.open_render_dialog, "primary"),
            margin=4,
        )
        self._toolbar = create_panel(buttons)
        self.menuBar().setCornerWidget(self._toolbar)

    def _browse_footage(self) -> None:
        self.file_actions.browse_footage(is_on_start_page=self._is_on_start_page)

    def _populate_recent_menu(self, menu: QMenu) -> None:
        menu.clear()
        for path in get_recent_files():
            add_action(menu, str(path), partial(self.file_actions.open_graph, path))

    def _show_editor_page(self) -> None:
        self._set_page(self.editor_page)
        if not self._has_document:
            self._has_document = True
            dock_state = QByteArray(open_preferences().value("docks", b""))
            if not self.editor_page.restoreState(dock_state):
                self.editor_page.reset_layout()
        self.editor_page.canvas.setFocus()

    def _set_page(self, page: QWidget) -> None:
        self._pages.setCurrentWidget(page)
        for action in self._editor_page_actions:
            action.setEnabled(page is self.editor_page)
        self._toolbar.setVisible(page is self.editor_page)

    def _update_document_state(self) -> None:
        """Updates the window title and the Undo and Redo actions."""
        document = self.workspace.document
        self.setWindowTitle(f"{document.title}{'*' * document.is_modified} - nodeflow")
        for name, steps in ("Undo", document.undo_stack), ("Redo", document.redo_stack):
            step_label = steps[-1].label.lower().replace("&", "&&") if steps else ""
            self._edit_actions[name].setText(f"{name} {step_label}")
            self._edit_actions[name].setEnabled(bool(steps))

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            # Another program may have changed input files while the window was inactive.
            self.editor.planner.refresh_stale_plan()
            if not (self.focusWidget() or self._is_on_start_page):
                # Qt would focus a text field, which consumes the single-key shortcuts.
                self.editor_page.canvas.setFocus()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(get_local_files(event.mimeData())))

    def dropEvent(self, event: QDropEvent) -> None:
        # With `MoveAction`, the drag source would delete the file.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        for path in get_local_files(event.mimeData()):
            self.file_actions.import_file(path, is_on_start_page=self._is_on_start_page)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._dispatcher.is_open and not self.file_actions.confirm_close():
            event.ignore()
            return
        open_preferences().setValue("geometry", self.saveGeometry())
        if self._has_document:
            open_preferences().setValue("docks", self.editor_page.dock_state)
        self._dispatcher.is_open = False
        self.file_actions.autosave.close()
        self.editor.close()
