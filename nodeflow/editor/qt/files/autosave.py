"""Autosave, and recovery of the autosaves of editors that crashed or were killed."""

import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from PySide6.QtCore import QLockFile, QObject, QTimer

from nodeflow.editor.document.document import Document
from nodeflow.editor.document.workspace import Workspace
from nodeflow.graph import serialization
from nodeflow.graph.library import Library
from nodeflow.sdk.locations import staged

_AUTOSAVE_DELAY_MILLISECONDS = 1000


@dataclass(frozen=True)
class AutosaveRecord:
    """An autosaved document.

    Attributes:
        record_path: The JSON file that stores the other fields.
        path: The document's path, or "" if it has never been saved.
        text: The graph, as YAML.
    """

    record_path: Path
    title: str
    path: str
    text: str

    def restore_document(self, workspace: Workspace) -> None:
        graph = serialization.loads(self.text, Path(self.path) if self.path else None)
        library = Library(workspace.registry)
        library.migrate_document(graph)
        workspace.set_document(Document(graph, library, self.title, is_saved=False))

    def delete_file(self) -> None:
        self.record_path.unlink(missing_ok=True)


class Autosave(QObject):
    """Writes unsaved changes to a record. A lock file stops other editors from recovering it."""

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self._record_path = _get_recovery_directory() / f"{uuid.uuid4().hex}.json"
        self._lock = _create_lock(self._record_path)
        self._timer = QTimer(self, singleShot=True, interval=_AUTOSAVE_DELAY_MILLISECONDS)
        self._timer.timeout.connect(self.write_record)
        workspace.changed.connect(self._schedule_write)

    def write_record(self) -> bool:
        """Writes the record, or deletes it if the document is unmodified. True means success."""
        document = self._workspace.document
        try:
            if not document.is_modified:
                self._record_path.unlink(missing_ok=True)
                return True
            self._record_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._lock.isLocked():
                self._lock.tryLock(0)
            path, text = str(document.path or ""), serialization.dumps(document.graph)
            with staged(self._record_path) as temporary_path:
                temporary_path.write_text(
                    json.dumps({"title": document.title, "path": path, "text": text})
                )
        except OSError as error:
            self._workspace.error_posted.emit(f"Autosave failed: {error}. Save the graph manually.")
            return False
        return True

    def close(self) -> None:
        """Deletes the record. Call it after the user has saved or discarded the changes."""
        self._timer.stop()
        with suppress(OSError):
            self._record_path.unlink()
        self._lock.unlock()

    def _schedule_write(self) -> None:
        if not self._timer.isActive():
            self._timer.start()


def find_recoverable_autosaves() -> Iterator[AutosaveRecord]:
    """Yields the readable records that no running editor has locked."""
    for record_path in sorted(_get_recovery_directory().glob("*.json")):
        if "." not in record_path.stem and (lock := _create_lock(record_path)).tryLock(0):
            lock.unlock()
            with suppress(OSError, ValueError, TypeError):
                yield AutosaveRecord(record_path, **json.loads(record_path.read_text()))


def _get_recovery_directory() -> Path:
    return platformdirs.user_state_path("nodeflow") / "recovery"


def _create_lock(record_path: Path) -> QLockFile:
    lock = QLockFile(str(record_path.with_suffix(".lock")))
    lock.setStaleLockTime(0)  # The lock is stale only if its process has exited, regardless of age.
    return lock
