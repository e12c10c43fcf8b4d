"""The dialog that renders the graph, or copies the equivalent command line."""

from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QTextCursor
from PySide6.QtWidgets import QApplication, QCheckBox, QDialog, QFormLayout, QProgressBar, QWidget

from nodeflow.editor.editor_model import Editor
from nodeflow.editor.preview.messages import Progress
from nodeflow.editor.qt.files.actions import FileActions
from nodeflow.editor.qt.files.destination_row import DestinationRow
from nodeflow.editor.qt.widgets import (
    MessageView,
    create_button,
    create_column,
    create_label,
    create_row,
)
from nodeflow.editor.render_job import RenderJob, RenderOptions
from nodeflow.sdk.locations import Access, is_path

_RESUME_TOOLTIP = "Keep the completed chunks of an interrupted render, and skip them next time."


class RenderDialog(QDialog):
    """A render dialog with one field per destination. The document does not store the values."""

    def __init__(
        self,
        editor: Editor,
        file_actions: FileActions,
        window: QWidget,
        last_destinations: dict[str, str],
    ) -> None:
        """`last_destinations` holds the fields' initial text. Every render updates it in place."""
        super().__init__(window, windowTitle="Render", minimumWidth=680)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._editor, self._file_actions = editor, file_actions
        self._last_destinations = last_destinations
        self._job: RenderJob | None = None
        self._result_path: Path | None = None
        self._is_close_pending = False
        self.destination_rows = self._create_destination_rows()
        start, stop = editor.player.frame_range
        range_text = f"Only frames {start} to {stop - 1 if stop else 'the end'}"
        self._range_check_box = QCheckBox(range_text, checked=(start, stop) != (0, None))
        self.overwrite_check_box = QCheckBox("Overwrite")
        self.resume_check_box = QCheckBox("Resume", toolTip=_RESUME_TOOLTIP)
        self._progress_bar = QProgressBar(textVisible=False)
        self.status_view = MessageView()
        self.log_view = MessageView("help")
        self.render_button = create_button("Render", self._start_render, "primary")
        self.render_button.setDefault(True)
        self._cancel_button = create_button("Close", self._cancel_job_or_close_dialog)
        self.copy_button = create_button("Copy as command", self._copy_command)
        self.open_result_button = create_button("Open result", self._open_result)
        form = QFormLayout()
        for name, row in self.destination_rows.items():
            form.addRow(create_label(name), row)
        options = form, self._range_check_box, self.overwrite_check_box, self.resume_check_box
        feedback = self._progress_bar, self.status_view, self.log_view
        buttons = create_row(
            self.copy_button, None, self.open_result_button, self._cancel_button, self.render_button
        )
        self.setLayout(create_column(*options, *feedback, None, buttons, margin=16, spacing=10))
        self.open_result_button.hide()
        self._range_check_box.setVisible(self._range_check_box.isChecked())

    def _get_render_options(self) -> RenderOptions:
        editor = self._editor
        directory = editor.workspace.document.graph.directory
        destinations = {
            name: str(directory / Path(text).expanduser()) if is_path(text) else text
            for name, row in self.destination_rows.items()
            if (text := row.text)
        }
        parameters = editor.planner.sample_inputs | destinations
        frame_range = editor.player.frame_range if self._range_check_box.isChecked() else (0, None)
        overwrite, resume = self.overwrite_check_box.isChecked(), self.resume_check_box.isChecked()
        rows = self.destination_rows.values()
        overrides = {key: value for row in rows for key, value in row.get_overrides().items()}
        return RenderOptions(parameters, frame_range, overwrite, resume, overrides)

    def _create_destination_rows(self) -> dict[str, DestinationRow]:
        document = self._editor.workspace.document
        signature = document.library.infer_signature((document.graph,))
        return {
            name: DestinationRow(
                self._editor, setting, signature.help[name], self._last_destinations.get(name)
            )
            for name, setting in signature.settings.items()
            if setting.access is Access.WRITE
        }

    def _start_render(self) -> None:
        editor = self._editor
        editor.player.set_playing(False)
        for name, row in self.destination_rows.items():
            self._last_destinations[name] = row.text
        self._job = RenderJob(
            editor.workspace.document, self._get_render_options(), editor.dispatch
        )
        self._job.progress_changed.connect(self._update_progress)
        self._job.message_posted.connect(self._append_log_message)
        self._job.finished.connect(self._handle_job_finished)
        self.log_view.clear()
        self.open_result_button.hide()
        self._update_progress(Progress("", 0, 0))
        self.render_button.setEnabled(False)
        self._cancel_button.setText("Cancel")
        self._job.start()

    def _update_progress(self, progress: Progress) -> None:
        self._progress_bar.setRange(0, progress.total)
        self._progress_bar.setValue(progress.done)
        if progress.node:
            text = str(progress)
        elif progress.done:
            text = f"Frame {progress.done}" + (f" of {progress.total}" if progress.total else "")
        else:
            text = "Starting…"
        self.status_view.setPlainText(text)

    def _append_log_message(self, message: str) -> None:
        self.log_view.setPlainText(f"{self.log_view.toPlainText()}\n{message}".lstrip())
        self.log_view.moveCursor(QTextCursor.MoveOperation.End)

    def _handle_job_finished(self, is_complete: bool, message: str) -> None:
        self._result_path = self._job.result_path if self._job and is_complete else None
        self._job = None
        self.open_result_button.setVisible(self._result_path is not None)
        self._progress_bar.setRange(0, 1)
        self._progress_bar.setValue(is_complete)
        self.status_view.setPlainText(message)
        self.render_button.setEnabled(True)
        self._cancel_button.setText("Close")
        if self._is_close_pending:
            self.reject()

    def _open_result(self) -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._result_path))):
            self.status_view.setPlainText(
                f"No application is available to open {self._result_path}."
            )

    def _cancel_job_or_close_dialog(self) -> None:
        if self._job:
            self._job.cancel()
        else:
            self.reject()

    def reject(self) -> None:
        """Closes the dialog, after a running job has stopped and deleted its partial output."""
        self._is_close_pending = True
        if self._job:
            self._job.cancel()
        else:
            super().reject()

    def _copy_command(self) -> None:
        """Copies the command line. It reads the graph from disk, so changes are saved first."""
        document = self._editor.workspace.document
        is_installed = not document.path and document.title in document.library.registry.graphs
        is_on_disk = not document.is_modified and (document.path or is_installed)
        if is_on_disk or self._file_actions.save_graph():
            command = self._get_render_options().format_command(document)
            QApplication.clipboard().setText(command)
            self.status_view.setPlainText("Copied the command to the clipboard.")
            self.log_view.setPlainText(command)
