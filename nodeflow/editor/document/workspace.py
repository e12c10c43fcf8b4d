"""The open document, the current scope and the selection. This is the entry point for all edits."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from psygnal import Signal

from nodeflow.editor.document.document import Document
from nodeflow.editor.document.graph_scope import GraphScope
from nodeflow.editor.document.setting_binding import SettingBinding
from nodeflow.editor.document.subgraph_edits import make_local_copy
from nodeflow.editor.layout import stored_layout
from nodeflow.errors import InputError
from nodeflow.graph.library import Library
from nodeflow.graph.model import Graph
from nodeflow.plugins.registry import Plugin, Registry


class Workspace:
    """Applies edits to the open document, and keeps the scope and the selection consistent."""

    opened = Signal()  # Another document was opened. `changed` is emitted next.
    changed = Signal()  # The document or the current scope changed.
    selection_changed = Signal()
    plugin_loaded = Signal()  # A single-file plugin was loaded, possibly with errors.
    message_posted = Signal(str)
    error_posted = Signal(str)

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.selection: list[str] = []
        self.set_document(Document(Graph(), Library(registry)))

    def open(self, name: str | Path) -> None:
        self.set_document(Document.open(name, Library(self.registry)))

    def set_document(self, document: Document) -> None:
        self.document, self.selection = document, []
        self.scope = GraphScope(document.graph, document.library)
        document.changed.connect(self._refresh_scope)
        self.opened.emit()
        self.open_scope(())

    def open_scope(self, path: tuple[str, ...]) -> None:
        self.scope, self.selection = self.scope.root.get_inner_scope(*path), []
        self.changed.emit()
        self.selection_changed.emit()

    def set_selection(self, names: Iterable[str]) -> None:
        if (selection := list(names)) != self.selection:
            self.selection = selection
            self.selection_changed.emit()

    @property
    def selected_nodes(self) -> list[str]:
        """The selection, excluding notes and boundary nodes."""
        return [name for name in self.selection if name in self.scope.graph.nodes]

    def apply_graph_edit[T](
        self, label: str, operation: Callable[[GraphScope], T], gesture: Hashable = None
    ) -> T | None:
        """Applies `operation` to a working copy of the current scope as one undoable edit.

        If it raises `InputError`, discards the copy, emits `error_posted` and returns None.
        """
        try:
            with self.document.edit_graph(label, gesture) as working_copy:
                root = GraphScope(working_copy, self.document.library)
                return operation(root.get_inner_scope(*self.scope.path))
        except InputError as error:
            self.error_posted.emit(str(error))
            return None

    def edit_structure[T](
        self, label: str, operation: Callable[..., T], *arguments: Any
    ) -> T | None:
        """Edits nodes, wires or layout by calling `operation(scope, *arguments)`.

        An external subgraph is first copied into the document. All node positions are stored, so
        that automatic layout does not move the other nodes.
        """

        def apply_operation_to_local_scope(scope: GraphScope) -> T:
            scope = make_local_copy(scope)
            stored_layout.store_positions(scope.graph, stored_layout.get_positions(scope))
            return operation(scope, *arguments)

        was_external = self.scope.key_path is None
        result = self.apply_graph_edit(label, apply_operation_to_local_scope)
        if was_external and self.scope.key_path is not None:
            self.message_posted.emit(f"Copied the subgraph '{self.scope.name}' into this file.")
        return result

    def edit_setting[T](
        self,
        label: str,
        binding: SettingBinding,
        operation: Callable[[SettingBinding], T],
        gesture: Hashable = None,
    ) -> T | None:
        """Edits a setting in any scope, or a parameter, by calling `operation` on its binding."""

        def apply_binding_operation(working_scope: GraphScope) -> T:
            return operation(
                replace(binding, scope=working_scope.root.get_inner_scope(*binding.scope.path))
            )

        return self.apply_graph_edit(label, apply_binding_operation, gesture)

    def load_plugin(self, path: Path) -> Plugin:
        """Loads or reloads a single-file plugin, and resolves the document's node types again."""
        plugin = self.registry.load_file(path)
        self.document.library = Library(self.registry)
        self._refresh_scope()
        self.plugin_loaded.emit()
        if plugin.errors:
            self.error_posted.emit(f"{path.name}: {'; '.join(plugin.errors)}")
        else:
            self.message_posted.emit(f"Loaded {path.name}.")
        return plugin

    def _refresh_scope(self) -> None:
        """Rebuilds the scope at the longest prefix of its path that still exists."""
        scope = GraphScope(self.document.graph, self.document.library)
        with suppress(KeyError, InputError):
            for name in self.scope.path:
                scope = scope.get_inner_scope(name)
        is_same_path = scope.path == self.scope.path
        item_names = {*scope.nodes, *stored_layout.get_notes(scope.graph)} if is_same_path else ()
        old_selection, self.scope = self.selection, scope
        self.selection = [name for name in old_selection if name in item_names]
        self.changed.emit()
        if self.selection != old_selection:
            self.selection_changed.emit()
