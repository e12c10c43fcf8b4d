"""Loads graph files, and resolves node types to node specifications or graphs."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nodeflow.errors import InputError, format_suggestion
from nodeflow.graph import serialization
from nodeflow.graph.document_renaming import apply_renames, collect_subgraph_names, iterate_scopes
from nodeflow.graph.migration import add_version_metadata, migrate_node
from nodeflow.graph.model import GRAPH_FILE_SUFFIXES, Graph
from nodeflow.graph.signature import infer_signature
from nodeflow.plugins.migration_index import InterfaceChanges
from nodeflow.plugins.registry import Registry, get_installed_registry
from nodeflow.sdk.spec import NodeSpec, Signature

MAX_NESTING_DEPTH = 32

type Scope = tuple[Graph, ...]
"""The enclosing graphs, outermost first, followed by the current graph."""


class UnknownNodeError(InputError):
    """No node or graph has the requested name. See `Library.format_unknown_node_hint`."""


class Library:
    """Resolves node types. Files are cached, so create a new library to read changed files."""

    def __init__(self, registry: Registry | None = None) -> None:
        self.registry = registry or get_installed_registry()
        self._files: dict[str, Graph | InputError] = {}
        self._signatures: dict[int, tuple[Graph, Signature]] = {}
        self._rename_queue: list[Graph] = []

    def open(self, graph: str | Path) -> Graph:
        """Loads a graph file, or the installed graph with that name, and migrates it."""
        if Path(graph).is_file():
            return self._load_file(Path(graph))
        if installed_path := self.registry.graphs.get(str(graph)):
            return self._load_file(installed_path)
        sibling_files: list[str] = []
        with suppress(OSError, ValueError):
            sibling_files += map(str, Path(graph).parent.glob("*.y*ml"))
        hint = format_suggestion(str(graph), [*self.registry.graphs, *sibling_files])
        raise InputError(f"'{graph}' is neither a file nor an installed graph.{hint}")

    def migrate_document(self, document: Graph) -> None:
        """Applies the plugins' upgrades and migrations to a parsed document, in place.

        `open` does this for files. Call it for a document from `serialization.loads`.
        """
        self._migrate_nodes(document)
        # Renaming loads the files that a document uses. The queue keeps a long chain of files from
        # exhausting the stack: only the outermost call processes it, while nested calls extend it.
        self._rename_queue.append(document)
        if len(self._rename_queue) == 1:
            try:
                for queued_document in self._rename_queue:
                    apply_renames(queued_document, self)
            finally:
                self._rename_queue.clear()

    def find_definition(self, node_type: str, scope: Scope, package: str = "") -> NodeSpec | Graph:
        """Returns the definition of `node_type`.

        The lookup order is: a subgraph in the same file, a graph file, a node, an installed graph,
        and a renamed node or graph of `package` or, if that is empty, of any package.
        """
        current_name = self.registry.resolve_node_type(node_type, package)
        if local_graph := self.find_local_graph(node_type, scope):
            graph = local_graph
        elif node_type.endswith(GRAPH_FILE_SUFFIXES):
            graph = self._load_file(scope[-1].directory / node_type)
        elif current_name in self.registry.nodes:
            return self.registry.nodes[current_name]
        elif current_name in self.registry.graphs:
            graph = self._load_file(self.registry.graphs[current_name])
        else:
            raise UnknownNodeError(f"unknown node '{node_type}'.")
        if any(graph is outer for outer in scope):
            raise InputError(f"the graph '{node_type}' includes itself.")
        if len(scope) > MAX_NESTING_DEPTH:
            raise InputError(
                f"the subgraph '{node_type}' is nested deeper than the limit of "
                f"{MAX_NESTING_DEPTH} levels."
            )
        return graph

    def find_local_graph(self, name: str, scope: Scope) -> Graph | None:
        """Returns the innermost subgraph `name` that is defined in the current graph's file."""
        for outer in reversed(scope):
            if name in outer.graphs and outer.path == scope[-1].path:
                return outer.graphs[name]
        return None

    def get_interface_changes(self, definition: NodeSpec | Graph) -> InterfaceChanges:
        """Returns the migrations of a node or an installed graph. A user's graph has none."""
        if isinstance(definition, NodeSpec):
            name = definition.name
        elif definition.path and not definition.key_path:
            name = definition.path.stem
            installed_path = self.registry.graphs.get(name)
            if not installed_path or installed_path.resolve() != definition.path.resolve():
                return InterfaceChanges()
        else:
            return InterfaceChanges()
        plugin = self.registry.find_provider(name)
        return (plugin and plugin.migrations.interfaces.get(name)) or InterfaceChanges()

    def format_unknown_node_hint(self, node_type: str, package: str, scope: Scope) -> str:
        """Returns a sentence to append to the error about an unknown node type from `package`."""
        if package:
            plugins = [plugin for plugin in self.registry.plugins if plugin.package == package]
            if not plugins:
                return f" It is provided by the package '{package}', which is not installed."
            errors = (error for plugin in plugins for error in plugin.errors)
            reason = next(errors, f"has no such node in version {plugins[0].version}.")
            return f" Its package '{package}' is installed, but {reason}"
        local_names = (
            name for outer in scope for name in outer.graphs if self.find_local_graph(name, scope)
        )
        candidates = [*self.registry.nodes, *self.registry.graphs, *local_names]
        return format_suggestion(node_type, candidates) or (
            " Install its plugin or, for a single-file plugin, run: nodeflow --plugin FILE.py ..."
        )

    def get_signature(self, node_type: str, scope: Scope, package: str = "") -> Signature:
        """Returns the ports and settings of a node or a subgraph."""
        definition = self.find_definition(node_type, scope, package)
        return self.get_definition_signature(definition, scope, node_type)

    def get_definition_signature(
        self, definition: NodeSpec | Graph, scope: Scope, node_type: str
    ) -> Signature:
        """Returns the signature of a result of `find_definition`."""
        if isinstance(definition, NodeSpec):
            return definition
        if id(definition) not in self._signatures:
            signature = self.infer_signature((*scope, definition), node_type)
            self._signatures[id(definition)] = definition, signature
        return self._signatures[id(definition)][1]

    def clear_signature_cache(self) -> None:
        """Discards cached signatures after a graph was modified in memory. Files stay cached."""
        self._signatures.clear()

    def infer_signature(self, scope: Scope, name: str = "") -> Signature:
        """Returns the signature that the current graph of `scope` has when used as a node."""
        return infer_signature(scope[-1], name, dict(self._iterate_node_signatures(scope)))

    def _iterate_node_signatures(self, scope: Scope) -> Iterator[tuple[str, Signature]]:
        for name, node in scope[-1].nodes.items():
            try:
                yield name, self.get_signature(node.node_type, scope, node.package)
            except InputError:
                continue  # Flattening reports the error with its source location.

    def _load_file(self, path: Path) -> Graph:
        if "\0" in str(path):
            raise InputError(f"{str(path)!r} is not a valid path: it contains a null character.")
        real_path = str(path.resolve())
        if real_path not in self._files:
            try:
                graph = self._files[real_path] = serialization.load(path)
                self.migrate_document(graph)
            except InputError as error:
                self._files[real_path] = error
        if isinstance(result := self._files[real_path], InputError):
            raise result.with_traceback(None)
        return result

    def _migrate_nodes(self, document: Graph) -> None:
        is_subgraph = collect_subgraph_names(document).__contains__
        for scope in iterate_scopes((document,)):
            nodes = scope[-1].nodes
            for name, node in nodes.items():
                if not self.find_local_graph(node.node_type, scope):
                    with suppress(InputError):  # Flattening reports the error with its location.
                        migrated_node = migrate_node(node, self.registry, is_subgraph)
                        nodes[name] = add_version_metadata(migrated_node, self.registry)
