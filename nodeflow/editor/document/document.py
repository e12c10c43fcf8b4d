"""The open graph and its undo history."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple, Self

from psygnal import Signal

from nodeflow.editor.document.comments import reattach_orphaned_comments
from nodeflow.editor.document.graph_scope import walk_graphs
from nodeflow.editor.document.path_relocation import relocate_paths
from nodeflow.graph import serialization
from nodeflow.graph.library import Library
from nodeflow.graph.model import Graph

MAX_UNDO_ENTRIES = 1000


class UndoEntry(NamedTuple):
    """The label of an edit, and the graph that undoing or redoing it restores."""

    label: str
    graph: Graph


class Document:
    """A graph with an undo history.

    Every edit replaces `graph` with a modified copy, so any thread can keep reading an old version.
    """

    changed = Signal()

    def __init__(
        self, graph: Graph, library: Library, title: str = "untitled", *, is_saved: bool = True
    ) -> None:
        self.graph, self.library = deepcopy(graph), library
        for _, subgraph in walk_graphs(self.graph):
            subgraph.lines = {}  # Source line numbers are stale after the first edit.
        self.undo_stack: list[UndoEntry] = []
        self.redo_stack: list[UndoEntry] = []
        self._default_title = title
        self._saved_graph = self.graph if is_saved else None
        self._mtime_ns = self._read_mtime_ns()
        self._last_gesture: Hashable = None

    @classmethod
    def open(cls, name: str | Path, library: Library) -> Self:
        """Opens the file `name` if it exists, otherwise a copy of the installed graph `name`."""
        graph = deepcopy(Library(library.registry).open(name))
        if Path(name).is_file():
            for _, subgraph in walk_graphs(graph):
                subgraph.path = Path(name).absolute()
        else:
            relocate_paths(graph, library, None)
        return cls(graph, library, str(name))

    @property
    def path(self) -> Path | None:
        return self.graph.path

    @property
    def title(self) -> str:
        return self.path.stem if self.path else self._default_title

    @property
    def is_modified(self) -> bool:
        return self.graph != self._saved_graph

    @property
    def is_changed_on_disk(self) -> bool:
        """Whether another program has written the file since it was opened or saved."""
        return self._read_mtime_ns() not in (None, self._mtime_ns)

    @contextmanager
    def edit_graph(self, label: str, gesture: Hashable = None) -> Iterator[Graph]:
        """Yields a working copy, which replaces `graph` unless the block raises.

        Consecutive edits with the same `gesture` are merged into one undo entry.
        """
        working_copy = deepcopy(self.graph)
        yield working_copy
        reattach_orphaned_comments(working_copy)
        if working_copy == self.graph:
            return
        if gesture is None or gesture != self._last_gesture:
            entry = UndoEntry(label, self.graph)
            self.undo_stack = [*self.undo_stack[1 - MAX_UNDO_ENTRIES :], entry]
        self.redo_stack.clear()
        self._set_graph(working_copy, gesture)

    def undo(self) -> None:
        self._restore_entry(self.undo_stack, self.redo_stack)

    def redo(self) -> None:
        self._restore_entry(self.redo_stack, self.undo_stack)

    def save(self, path: Path) -> None:
        """Writes the graph to `path` atomically. On failure, the document is unchanged."""
        graph = self._relocate_graph(self.graph, path.absolute())
        serialization.save(graph, path)
        self._saved_graph = self.graph = graph
        self._mtime_ns = self._read_mtime_ns()
        self._set_graph(graph)

    def _restore_entry(self, source_stack: list[UndoEntry], target_stack: list[UndoEntry]) -> None:
        """Restores the top of `source_stack`, and pushes the current graph onto `target_stack`."""
        if source_stack:
            entry = source_stack.pop()
            target_stack.append(UndoEntry(entry.label, self.graph))
            self._set_graph(self._relocate_graph(entry.graph, self.path))

    def _relocate_graph(self, graph: Graph, path: Path | None) -> Graph:
        """Returns `graph` with its paths rebased for the file `path`, copied if that is needed."""
        if graph.path != path:
            graph = deepcopy(graph)
            relocate_paths(graph, self.library, path)
        return graph

    def _set_graph(self, graph: Graph, gesture: Hashable = None) -> None:
        self.graph, self._last_gesture = graph, gesture
        self.library.clear_signature_cache()
        self.changed.emit()

    def _read_mtime_ns(self) -> int | None:
        return self.path.stat().st_mtime_ns if self.path and self.path.is_file() else None
