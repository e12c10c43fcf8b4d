"""The nodes and wires of the root graph or of one subgraph, as the canvas displays them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from nodeflow.editor.document.value_text import escape_references
from nodeflow.errors import InputError
from nodeflow.graph.flat_graph import BoundArgument, Origin
from nodeflow.graph.instance import GraphInstance
from nodeflow.graph.library import Library, Scope
from nodeflow.graph.model import Graph, KeyPath, Raw, parse_reference
from nodeflow.graph.port_selection import find_generic_input
from nodeflow.sdk.ports import Port, PortType
from nodeflow.sdk.spec import RESERVED_KEYS, NodeSpec, Signature

INPUTS, OUTPUTS = "$inputs", "$outputs"
"""The names of the boundary nodes, which represent the graph's input and output ports."""

NEW_PORT = "+"
"""The placeholder port of a boundary node. Connecting to it declares a new graph port."""


class PortRef(NamedTuple):
    """One endpoint of a wire."""

    node: str
    port: str

    @property
    def wire_text(self) -> str:
        """The text that references this port as a source in a graph file."""
        return f"${self.port}" if self.node == INPUTS else f"{self.node}.{self.port}"


@dataclass
class NodeModel:
    """A node on the canvas. A port that is wired but not in `signature` accepts any type."""

    name: str
    node_type: str = ""
    signature: Signature | None = field(default=None, compare=False)
    inputs: dict[str, Port] = field(default_factory=dict)
    outputs: dict[str, Port] = field(default_factory=dict)
    is_bypassed: bool = False

    @property
    def is_graph(self) -> bool:
        return self.signature is not None and not isinstance(self.signature, NodeSpec)


class DocumentKey(NamedTuple):
    """A key in a node's mapping in the file. A dotted key addresses a node inside a subgraph."""

    scope: GraphScope
    node: str
    key: str

    @property
    def node_values(self) -> dict[str, Raw]:
        return self.scope.graph.nodes[self.node].values

    @property
    def is_set(self) -> bool:
        return self.key in self.node_values


class GraphScope:
    """A graph within a document. Values and types come from the engine's `GraphInstance`.

    They are cached, as are `nodes` and `wires`, so call `recreate_scope` after an edit.

    Attributes:
        graph_stack: The enclosing graphs, outermost first, followed by `graph`.
        path: The names of the subgraph nodes that lead from the root scope to this one.
        root: The scope of the document's root graph.
        key_path: The location of `graph` in the document. None if it is defined in another file.
    """

    def __init__(
        self, graph: Graph, library: Library, parent: GraphScope | None = None, name: str = ""
    ) -> None:
        self.graph, self.library, self.parent, self.name = graph, library, parent, name
        self.graph_stack: Scope = (*parent.graph_stack, graph) if parent else (graph,)
        self.path: tuple[str, ...] = (*parent.path, name) if parent else ()
        self.root: GraphScope = parent.root if parent else self
        key_paths = (keys for keys, subgraph in walk_graphs(self.root.graph) if subgraph is graph)
        self.key_path: KeyPath | None = next(key_paths, None)
        self._instances: dict[tuple[str, ...], GraphInstance] = parent._instances if parent else {}

    @property
    def instance(self) -> GraphInstance:
        if self.path not in self._instances:
            self._instances[self.path] = (
                self.parent.instance.get_inner_instance(self.name)
                if self.parent
                else GraphInstance(self.library, self.graph_stack)
            )
        return self._instances[self.path]

    def clear_value_cache(self) -> None:
        """Makes a modified value visible to all scopes of this root. `nodes` stays cached."""
        self._instances.clear()

    def get_inner_scope(self, *names: str) -> GraphScope:
        """Returns the scope reached by descending through the named subgraph nodes."""
        if not names:
            return self
        subgraph = self.instance.resolve_node(names[0]).definition
        if not isinstance(subgraph, Graph):
            raise InputError(f"Node '{names[0]}' is not a subgraph.")
        return GraphScope(subgraph, self.library, self, names[0]).get_inner_scope(*names[1:])

    def recreate_scope(self) -> GraphScope:
        """Returns a new scope at the same path, with empty caches."""
        self.library.clear_signature_cache()
        return GraphScope(self.root.graph, self.library).get_inner_scope(*self.path)

    def qualify_name(self, name: str) -> str:
        """Returns the dotted name that the engine uses for a node or output of this scope."""
        return ".".join((*self.path, name))

    def has_output(self, dotted_name: str) -> bool:
        """Whether `dotted_name` is an output of a node in this scope or in a nested one."""
        node, _, remainder = dotted_name.partition(".")
        if node not in self.graph.nodes:
            return False
        model = self.nodes[node]
        return remainder in model.outputs or (
            model.is_graph and self.get_inner_scope(node).has_output(remainder)
        )

    def list_candidate_keys(self, node: str, key: str) -> list[DocumentKey]:
        """Lists the document keys that can set `key` of `node`, highest precedence first."""
        parent = self.parent
        overrides = parent.list_candidate_keys(self.name, f"{node}.{key}") if parent else []
        return [*overrides, DocumentKey(self, node, key)]

    def get_origins(self, node: str, key: str) -> tuple[Origin, ...]:
        """Returns the key that sets `key` of `node`, and then those that supply its parameters."""
        argument = self.instance.resolve_node(node).arguments.get(key)
        return argument.origins if argument else ()

    def get_document_key(self, origin: Origin) -> DocumentKey:
        return DocumentKey(self.root.get_inner_scope(*origin.path), origin.node, origin.key)

    def find_effective_key(self, node: str, key: str) -> DocumentKey | None:
        """Returns the document key that sets `key` of `node`, or None if it is unset."""
        keys = map(self.get_document_key, self.get_origins(node, key)[:1])
        return next((document_key for document_key in keys if document_key.is_set), None)

    def get_raw_value(self, node: str, key: str) -> Raw | None:
        """Returns the effective value with parameters resolved, or None if the default applies."""
        argument = self.instance.resolve_node(node).arguments.get(key)
        if isinstance(argument, BoundArgument):
            return escape_references(argument.value)
        is_unknown_reference = argument and len(argument.origins) == 1
        return f"${argument.name}" if argument and is_unknown_reference else None

    def get_node_type(self, node: str) -> str:
        """Returns the type of `node` after applying overrides and resolving parameters."""
        return self.instance.resolve_node(node).node_type

    def find_signature(self, node_type: str) -> Signature | None:
        """Returns the signature of `node_type`, or None if it is unknown or fails to load."""
        try:
            return self.library.get_signature(node_type, self.graph_stack)
        except InputError:
            return None

    @property
    def nodes(self) -> dict[str, NodeModel]:
        """The graph's nodes and its boundary nodes, by name."""
        return self._nodes_and_wires[0]

    @property
    def wires(self) -> dict[PortRef, PortRef]:
        """The source of every connected input, keyed by that input."""
        return self._nodes_and_wires[1]

    def get_outgoing_wires(self, node: str) -> dict[PortRef, PortRef]:
        """Returns the entries of `wires` whose source is an output of `node`."""
        return {target: source for target, source in self.wires.items() if source.node == node}

    def list_nodes_terminal_first(self) -> list[str]:
        """Lists the nodes without consumers and then the others, both in reverse file order."""
        producers = {source.node for target, source in self.wires.items() if target.node != OUTPUTS}
        return sorted(self.graph.nodes, key=lambda name: name not in producers)[::-1]

    def get_output_type(self, source: PortRef) -> PortType:
        """Returns the type of an output. A type variable is resolved from the connected input."""
        port_type = self.nodes[source.node].outputs[source.port].type
        for _ in self.nodes:  # The iteration count is bounded because a file can contain a cycle.
            node = self.graph.nodes.get(source.node)
            keys = node.values if node else ()
            connected_keys = [key for key in keys if PortRef(source.node, key) in self.wires]
            key = find_generic_input(port_type, self.nodes[source.node].inputs, connected_keys)
            if key is None:
                break
            source = self.wires[PortRef(source.node, key)]
            port_type = self.nodes[source.node].outputs[source.port].type
        return port_type

    def get_connection_error(self, source: PortRef, target: PortRef) -> str | None:
        """Returns the error message for a wire from `source` to `target`, or None if valid."""
        source_type = self.get_output_type(source)
        port = self.nodes[target.node].inputs[target.port]
        if source.port == target.port == NEW_PORT:
            return f"Two '{NEW_PORT}' ports cannot be connected. Connect one to a node's port."
        if not port.type.accepts(source_type):
            return (
                f"Output '{source.port}' has type {source_type}, "
                f"but input '{target.port}' expects {port.type}."
            )
        if port.mode != "previous" and target.node in self.find_upstream_nodes(source.node):
            return f"The wire would create a cycle: '{source.node}' depends on '{target.node}'."
        return None

    def find_upstream_nodes(self, node: str) -> set[str]:
        """Returns `node` and its transitive dependencies, ignoring feedback wires."""
        visited, queue = {node}, [node]
        for name in queue:
            for port in self.nodes[name].inputs.values():
                source = self.wires.get(PortRef(name, port.name))
                if source and port.mode != "previous" and source.node not in visited:
                    visited.add(source.node)
                    queue.append(source.node)
        return visited

    @cached_property
    def _nodes_and_wires(self) -> tuple[dict[str, NodeModel], dict[PortRef, PortRef]]:
        models = {name: self._create_node_model(name) for name in self.graph.nodes}
        models |= self._create_boundary_nodes()
        wire_texts: dict[PortRef, Raw] = {
            PortRef(OUTPUTS, name): text for name, text in self.graph.outputs.items()
        }
        for name, node in self.graph.nodes.items():
            signature = models[name].signature
            non_port_keys = (*RESERVED_KEYS, *(signature.settings if signature else ()))
            for key, raw in node.values.items():
                if key not in non_port_keys:
                    wire_texts[PortRef(name, key)] = raw
        wires = {}
        for target, text in wire_texts.items():
            if "." not in target.port and (source := self._parse_source(text, models)):
                inputs, outputs = models[target.node].inputs, models[source.node].outputs
                inputs.setdefault(target.port, _create_untyped_port(target.port))
                outputs.setdefault(source.port, _create_untyped_port(source.port))
                wires[target] = source
        return models, wires

    def _create_node_model(self, name: str) -> NodeModel:
        node, signature = self.instance.resolve_node(name), self.instance.find_signature(name)
        ports = (dict(signature.inputs), dict(signature.outputs)) if signature else ({}, {})
        return NodeModel(name, node.node_type, signature, *ports, node.is_bypassed)

    def _create_boundary_nodes(self) -> dict[str, NodeModel]:
        if not (self.parent or self.graph.inputs or self.graph.outputs):
            return {}
        signature = self.library.infer_signature(self.graph_stack)
        placeholder = {NEW_PORT: _create_untyped_port(NEW_PORT)}
        inputs = {name: replace(port, mode="value") for name, port in signature.inputs.items()}
        outputs = {name: _create_untyped_port(name) for name in signature.outputs}
        models = {OUTPUTS: NodeModel(OUTPUTS, inputs=outputs | placeholder)}
        if self.parent or inputs:
            models[INPUTS] = NodeModel(INPUTS, outputs=inputs | placeholder)
        return models

    def _parse_source(self, text: Raw, models: dict[str, NodeModel]) -> PortRef | None:
        """Parses `$input`, `node` or `node.port`. Returns None if there is no such source."""
        if name := parse_reference(text):
            return PortRef(INPUTS, name) if name in self.graph.inputs else None
        node, _, port = text.partition(".") if isinstance(text, str) else ("", "", "")
        if node not in self.graph.nodes:
            return None
        return PortRef(node, port or next(iter(models[node].outputs), "output"))


def walk_graphs(graph: Graph, key_path: KeyPath = ()) -> Iterator[tuple[KeyPath, Graph]]:
    """Yields `graph` and all subgraphs that it defines, recursively, with their key paths."""
    yield key_path, graph
    for name, subgraph in graph.graphs.items():
        yield from walk_graphs(subgraph, (*key_path, "graphs", name))


def _create_untyped_port(name: str) -> Port:
    return Port(name, PortType(), optional=True)
