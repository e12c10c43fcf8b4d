"""File menu actions, including the confirmation prompts that prevent data loss."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import platformdirs
from PIL import Image
from PySide6.QtCore import QFileSystemWatcher, QObject, QSettings, Qt, QTimer
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from nodeflow.editor.document import io_node_edits
from nodeflow.editor.document.document import Document
from nodeflow.editor.document.image_sequence import find_image_sequence
from nodeflow.editor.document.workspace import Workspace
from nodeflow.editor.qt.files.autosave import Autosave, AutosaveRecord, find_recoverable_autosaves
from nodeflow.editor.qt.widgets import commit_pending_input
from nodeflow.errors import InputError
from nodeflow.graph.library import Library
from nodeflow.graph.model import Graph
from nodeflow.sdk.locations import staged

DEFAULT_TEMPLATE = "replace-background"
_GRAPH_FILE_FILTER = "Graphs (*.yaml *.yml);;All files (*)"
_MAX_RECENT_FILES = 8
# The debounce delay of plugin reloads. Text editors save in several steps, and some replace the
# file.
_PLUGIN_RELOAD_DELAY_MILLISECONDS = 100
Button = QMessageBox.StandardButton


def open_preferences() -> QSettings:
    path = platformdirs.user_config_path("nodeflow") / "editor.ini"
    return QSettings(str(path), QSettings.Format.IniFormat)


def get_recent_files() -> list[Path]:
    paths = map(Path, str(open_preferences().value("recent", "")).splitlines())
    return [path for path in paths if path.is_file()]


class FileActions(QObject):
    """Opens and saves files. A method that returns a bool returns False on failure or cancel."""

    def __init__(self, workspace: Workspace, window: QWidget) -> None:
        super().__init__(window)
        self._workspace, self._window = workspace, window
        self.autosave = Autosave(workspace, self)
        self._plugin_watcher = QFileSystemWatcher(self)
        self._plugin_watcher.fileChanged.connect(self._schedule_plugin_reload)
        for plugin in workspace.registry.plugins:
            if plugin.file:
                self._plugin_watcher.addPath(str(plugin.file))

    def create_graph(self) -> None:
        if self.confirm_close():
            self._workspace.set_document(Document(Graph(), Library(self._workspace.registry)))

    def browse_graph(self) -> None:
        if path := self._prompt_open_path("Open", _GRAPH_FILE_FILTER):
            self.open_graph(path)

    def open_graph(self, name: str | Path) -> bool:
        if not (self.confirm_close() and self._try_operation(lambda: self._workspace.open(name))):
            return False
        self.handle_document_opened()
        return True

    def handle_document_opened(self) -> None:
        """Adds the document to the recent files, and offers to recover any autosave of it."""
        path = self._workspace.document.path
        self._add_recent_file()
        for record in find_recoverable_autosaves():
            if not path or Path(record.path) != path:
                continue
            question = f"The editor exited with unsaved changes to {record.title}. Recover them?"
            answer = self._show_message_box(question, Button.Yes | Button.Discard | Button.Cancel)
            if answer == Button.Yes:
                self.recover_autosave(record)
                return
            if answer == Button.Discard:
                record.delete_file()

    def recover_autosave(self, record: AutosaveRecord) -> None:
        """Opens `record`, and deletes it once this editor has written a replacement autosave."""
        restore = partial(record.restore_document, self._workspace)
        if self.confirm_close() and self._try_operation(restore) and self.autosave.write_record():
            record.delete_file()

    def import_file(self, location: str, *, is_on_start_page: bool) -> None:
        """Opens a graph file, or uses a media file as the graph's input.

        On the start page, a media file opens `DEFAULT_TEMPLATE` first. If the graph has no input
        parameter for the file, a reader node is added.
        """
        workspace = self._workspace
        if io_node_edits.is_graph_file(location):
            self.open_graph(location)
            return
        if is_on_start_page and not self.open_graph(DEFAULT_TEMPLATE):
            return
        if workspace.apply_graph_edit(
            "Use file", partial(io_node_edits.set_graph_input, location=location)
        ):
            return
        if name := workspace.edit_structure("Add reader", io_node_edits.add_reader, location):
            workspace.set_selection([name])  # The next added node connects to the selected node.

    def browse_footage(self, *, is_on_start_page: bool) -> None:
        """Prompts for a file and imports it. For a numbered image, offers the whole sequence."""
        if not (location := self._prompt_open_path("Import video")):
            return
        if sequence := find_image_sequence(Path(location)):
            question = (
                f"{Path(location).name} is one of {sequence.frame_count} numbered images. "
                "Import them all as a sequence?"
            )
            answer = self._show_message_box(question, Button.Yes | Button.No | Button.Cancel)
            if answer == Button.Cancel:
                return
            location = sequence.pattern if answer == Button.Yes else location
        self.import_file(location, is_on_start_page=is_on_start_page)

    def save_graph(self) -> bool:
        commit_pending_input()
        document = self._workspace.document
        if document.path is None:
            return self.save_graph_as()
        question = f"Another program changed {document.path.name}. Overwrite its changes?"
        if (
            document.is_changed_on_disk
            and self._show_message_box(question, Button.Yes | Button.No) != Button.Yes
        ):
            return False
        return self._write_document(document.path)

    def save_graph_as(self) -> bool:
        commit_pending_input()
        path = self._prompt_save_path("Save as", _GRAPH_FILE_FILTER, "yaml")
        return path is not None and self._write_document(path)

    def save_image(self, image: np.ndarray) -> None:
        """Prompts for a path, and saves a uint8 grey, RGB or RGBA image there as PNG."""

        def write_png(path: Path) -> None:
            with staged(path) as temporary_path:
                Image.fromarray(image).save(temporary_path, "PNG")

        if path := self._prompt_save_path("Save image", "Images (*.png)", "png"):
            self._try_operation(partial(write_png, path))

    def confirm_close(self) -> bool:
        """Prompts to save any unsaved changes. Returns whether the document may be closed."""
        commit_pending_input()
        document = self._workspace.document
        if not document.is_modified:
            return True
        buttons = Button.Save | Button.Discard | Button.Cancel
        answer = self._show_message_box(f"Save changes to {document.title}?", buttons)
        return self.save_graph() if answer == Button.Save else answer == Button.Discard

    def browse_plugin(self) -> None:
        if path := self._prompt_open_path("Run a Python file as a plugin", "*.py"):
            self.load_plugin(Path(path))

    def load_plugin(self, path: Path) -> None:
        """Loads a single-file plugin, and reloads it whenever the file changes."""
        self._workspace.load_plugin(path)
        self._plugin_watcher.addPath(str(path.resolve()))

    def _schedule_plugin_reload(self, path: str) -> None:
        QTimer.singleShot(
            _PLUGIN_RELOAD_DELAY_MILLISECONDS, self, lambda: self.load_plugin(Path(path))
        )

    def _write_document(self, path: Path) -> bool:
        if is_saved := self._try_operation(lambda: self._workspace.document.save(path)):
            self._add_recent_file()
            self.autosave.write_record()
            self._workspace.message_posted.emit(f"Saved {path}.")
        return is_saved

    def _add_recent_file(self) -> None:
        if path := self._workspace.document.path:
            paths = list(dict.fromkeys([path, *get_recent_files()]))[:_MAX_RECENT_FILES]
            open_preferences().setValue("recent", "\n".join(map(str, paths)))

    def _prompt_open_path(self, title: str, file_filter: str = "") -> str:
        directory = self._get_graph_directory()
        return QFileDialog.getOpenFileName(self._window, title, directory, file_filter)[0]

    def _prompt_save_path(self, title: str, file_filter: str, suffix: str) -> Path | None:
        dialog = QFileDialog(self._window, title, self._get_graph_directory(), file_filter)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suffix)
        dialog.selectFile(f"{self._workspace.document.title}.{suffix}")
        return Path(dialog.selectedFiles()[0]) if dialog.exec() else None

    def _get_graph_directory(self) -> str:
        return str(self._workspace.document.graph.directory)

    def _try_operation(self, operation: Callable[[], object]) -> bool:
        """Calls `operation`. On an input or OS error, shows a message box and returns False."""
        try:
            operation()
        except (InputError, OSError) as error:
            self._show_message_box(str(error), Button.Ok)
            return False
        return True

    def _show_message_box(self, text: str, buttons: Button) -> int:
        dialog = QMessageBox(QMessageBox.Icon.NoIcon, "nodeflow", text, buttons, self._window)
        dialog.setTextFormat(Qt.TextFormat.PlainText)
        return dialog.exec()
