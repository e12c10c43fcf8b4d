"""Rewrites the keys and wires of a document that use outdated names.

A name is rewritten only if it resolves to a node or an installed graph that declares the rename,
so a user's subgraph or plugin node with the same names is unaffected. Names that can be resolved
only at run time, such as the ports of `node: $solver`, are resolved by flattening instead.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nodeflow.errors import InputError
from nodeflow.graph.model import GRAPH_FILE_SUFFIXES, Graph, KeyPath, Raw, parse_reference
from nodeflow.graph.port_mapping import PortMapping
from nodeflow.plugins.migration_index import resolve_name
from nodeflow.sdk.spec import RESERVED_KEYS

if TYPE_CHECKING:
    from nodeflow.graph.library import Library, Scope


class _Entry(NamedTuple):
    """The value of a node's key, with the directory of the file that contains it."""

    value: Raw
    directory: Path


def apply_renames(document: Graph, library: Library) -> None:
    """Modifies `document` in place. A renamed key keeps its position, comments and line number."""
    renamed_keys: dict[KeyPath, str] = {}
    subgraph_names = collect_subgraph_names(document)
    for scope in iterate_scopes((document,)):
        renamed_keys |= _rename_in_graph(_GraphInstance(library, scope, subgraph_names, {}))
    if renamed_keys:
        _move_key_paths(document.comments, renamed_keys)
        _move_key_paths(document.lines, renamed_keys)


def iterate_scopes(scope: Scope) -> Iterator[Scope]:
    """Yields `scope`, and then the scope of every subgraph that its current graph defines."""
    yield scope
    for subgraph in scope[-1].graphs.values():
        yield from iterate_scopes((*scope, subgraph))


def collect_subgraph_names(document: Graph) -> set[str]:
    """Returns the names of the subgraphs that `document` defines at any depth."""
    return {name for scope in iterate_scopes((document,)) for name in scope[-1].graphs}


def _rename_in_graph(instance: _GraphInstance) -> dict[KeyPath, str]:
    """Rewrites one graph, and returns the new keys by their old key paths."""
    graph = instance.graph
    renamed_keys: dict[KeyPath, str] = {}
    for name, node in graph.nodes.items():
        values: dict[str, Raw] = {}
        for key, value in node.values.items():
            new_key, new_value = instance.migrate_entry(name, key, value, wire_scope=instance)
            if new_key in node.values or new_key in values:
                new_key = key  # If both names are present, keep both values.
            else:
                renamed_keys[*graph.key_path, "nodes", name, key] = new_key
            values[new_key] = new_value
        node.values = values
    graph.outputs = {name: instance.migrate_wire(wire) for name, wire in graph.outputs.items()}
    for declaration in graph.inputs.values():
        if isinstance(declaration.default, str):
            declaration.default = instance.migrate_wire(declaration.default)
    return renamed_keys


def _move_key_paths[T](table: dict[KeyPath, T], renamed_keys: dict[KeyPath, str]) -> None:
    """Updates the key paths of `table` in place, including paths below a renamed key."""
    items = list(table.items())
    table.clear()
    for path, value in items:
        new_path = (renamed_keys.get(path[: index + 1], key) for index, key in enumerate(path))
        table[tuple(new_path)] = value


class _GraphInstance:
    """One use of a graph, in which the dotted keys of enclosing nodes may replace node types.

    Args:
        subgraph_names: The subgraphs that the graph's file defines at any depth.
        overrides: The dotted keys of the enclosing nodes, relative to this graph.
    """

    def __init__(
        self, library: Library, scope: Scope, subgraph_names: set[str], overrides: dict[str, _Entry]
    ) -> None:
        self.graph = scope[-1]
        self._library, self._scope, self._subgraph_names = library, scope, subgraph_names
        self._overrides: dict[str, dict[str, _Entry]] = defaultdict(dict)
        self._mappings: dict[str, PortMapping | None] = {}
        self._children: dict[str, _GraphInstance] = {}
        for key, entry in overrides.items():
            name, dot, inner_key = key.partition(".")
            if dot:
                self._overrides[self._resolve_instance(name)][inner_key] = entry

    def migrate_entry(
        self, name: str, key: str, value: Raw, wire_scope: _GraphInstance
    ) -> tuple[str, Raw]:
        """Returns the migrated key and value for an entry of the node `name`.

        `wire_scope` is the graph that contains the entry: a wire in a dotted key refers to a node
        of that graph.
        """
        inner_name, dot, inner_key = key.partition(".")
        if dot and (child := self._get_child(name)):
            inner_name = child._resolve_instance(inner_name)
            inner_key, value = child.migrate_entry(inner_name, inner_key, value, wire_scope)
            return f"{inner_name}.{inner_key}", value
        if key == "node" and isinstance(value, str):
            return key, self._migrate_node_type(name, value)
        if mapping := self._get_mapping(name):
            key = mapping.resolve_argument(key)
        # The ports of an unresolved node, such as one of a missing plugin, are unknown.
        can_be_wire = key in mapping.definition.inputs if mapping else key not in RESERVED_KEYS
        if can_be_wire and isinstance(value, str):
            value = wire_scope.migrate_wire(value)
        return key, value

    def migrate_wire(self, wire: str) -> str:
        name, _, output = wire.partition(".")
        mapping = self._get_mapping(name) if output else None
        new_output = mapping.resolve_output(output) if mapping else output
        return wire if new_output == output else f"{name}.{new_output}"

    @cached_property
    def _instance_renames(self) -> dict[str, str]:
        return self._library.get_interface_changes(self.graph).instances

    def _resolve_instance(self, name: str) -> str:
        return resolve_name(name, self._instance_renames, self.graph.nodes)

    def _migrate_node_type(self, name: str, node_type: str) -> str:
        package = self._overrides[name].get("package")
        new_type = self._library.registry.resolve_node_type(
            node_type, str(package.value) if package else ""
        )
        return node_type if {node_type, new_type} & self._subgraph_names else new_type

    def _get_entries(self, name: str) -> dict[str, _Entry]:
        """Returns the effective keys of a node. A replacement discards the original dotted keys."""
        overrides, node = self._overrides[name], self.graph.nodes[name]
        if "node" in overrides:
            return overrides
        values, directory = {"node": node.node_type, **node.values}, self.graph.directory
        return {key: _Entry(value, directory) for key, value in values.items()} | overrides

    def _get_mapping(self, name: str) -> PortMapping | None:
        """Returns the node's `PortMapping`, or None if its type cannot be resolved."""
        if name in self.graph.nodes and name not in self._mappings:
            self._mappings[name] = None
            with suppress(InputError):  # Flattening reports the error with its source location.
                self._mappings[name] = self._create_mapping(self._get_entries(name))
        return self._mappings.get(name)

    def _create_mapping(self, entries: dict[str, _Entry]) -> PortMapping | None:
        node_type = str(entries["node"].value)
        # A subgraph that is out of scope here can be in scope when another subgraph uses this one.
        is_ambiguous = node_type in self._subgraph_names and not self._library.find_local_graph(
            node_type, self._scope
        )
        if is_ambiguous or parse_reference(node_type):
            return None
        if node_type.endswith(GRAPH_FILE_SUFFIXES):
            node_type = str(entries["node"].directory / node_type)
        package = str(entries["package"].value) if "package" in entries else ""
        definition = self._library.find_definition(node_type, self._scope, package)
        return PortMapping(definition, self._library.get_interface_changes(definition))

    def _get_child(self, name: str) -> _GraphInstance | None:
        """Returns the instance of the subgraph that the node `name` runs, if it runs one."""
        mapping = self._get_mapping(name)
        if name not in self._children and mapping and isinstance(mapping.definition, Graph):
            graph = mapping.definition
            is_in_same_file = graph.path == self.graph.path
            names = self._subgraph_names if is_in_same_file else collect_subgraph_names(graph)
            self._children[name] = _GraphInstance(
                self._library, (*self._scope, graph), names, self._get_entries(name)
            )
        return self._children.get(name)
