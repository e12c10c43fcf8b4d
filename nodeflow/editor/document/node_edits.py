"""Edits of nodes and wires. They mutate the scope's graph in place."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from nodeflow.editor.document import naming
from nodeflow.editor.document.comments import move_comments
from nodeflow.editor.document.graph_scope import (
    INPUTS,
    NEW_PORT,
    OUTPUTS,
    GraphScope,
    PortRef,
    walk_graphs,
)
from nodeflow.editor.layout import stored_layout
from nodeflow.errors import InputError
from nodeflow.graph.migration import add_version_metadata
from nodeflow.graph.model import Declaration, Node
from nodeflow.graph.port_selection import find_bypass_source
from nodeflow.sdk.locations import Access
from nodeflow.sdk.ports import Port, PortType

_PARAMETER_BY_ACCESS = {Access.READ: "input", Access.WRITE: "output"}


def add_node(
    scope: GraphScope, node_type: str, position: tuple[float, float], name: str = ""
) -> str:
    """Adds a node and returns its unique name.

    The first reader of the root graph is bound to `$input`, and the first writer to `$output`.
    """
    signature, graph = scope.library.get_signature(node_type, scope.graph_stack), scope.graph
    name = naming.make_unique_name(name or Path(node_type).stem, graph.nodes)
    node = graph.nodes[name] = add_version_metadata(Node(node_type), scope.library.registry)
    stored_layout.store_positions(graph, {name: position})
    for setting in signature.settings.values():
        ports = signature.inputs if setting.access is Access.READ else signature.outputs
        is_source_or_sink = not ports
        if setting.access and setting.required and is_source_or_sink and not scope.parent:
            parameter = _PARAMETER_BY_ACCESS[setting.access]
            if not any(f"${parameter}" in other.values.values() for other in graph.nodes.values()):
                graph.parameters.setdefault(parameter, Declaration())
                node.values[setting.name] = f"${parameter}"
    return name


def connect_ports(scope: GraphScope, source: PortRef, target: PortRef) -> None:
    """Adds a wire, declaring a graph port for `NEW_PORT`. Raises `InputError` if it is invalid."""
    if message := scope.get_connection_error(source, target):
        raise InputError(message)
    graph = scope.graph
    if source.port == NEW_PORT:
        input_name = naming.make_unique_name(target.port, naming.get_reserved_names(graph))
        is_optional = scope.nodes[target.node].inputs[target.port].optional
        graph.inputs[input_name] = Declaration(optional=is_optional)
        source = PortRef(INPUTS, input_name)
    if target.port == NEW_PORT:
        target = PortRef(OUTPUTS, naming.make_unique_name(source.port, graph.outputs))
    set_wire(scope, target, source)


def set_wire(scope: GraphScope, target: PortRef, source: PortRef | None) -> None:
    """Sets the source of `target` without validation. If `source` is None, removes the wire."""
    wires = get_wire_mapping(scope, target)
    if source:
        wires[target.port] = source.wire_text
    else:
        wires.pop(target.port, None)


def disconnect_inputs(scope: GraphScope, targets: Collection[PortRef]) -> None:
    for target in targets:
        set_wire(scope, target, None)


def find_best_port(
    ports: Mapping[str, Port], port_type: PortType, preferred_name: str, *, is_input: bool
) -> str | None:
    """Returns the name of a port that is compatible with `port_type`, or None if none is.

    The order of preference is `preferred_name`, a required port, and then declaration order.
    `is_input` states whether `ports` are inputs or outputs.
    """
    compatible_ports = [
        port
        for port in ports.values()
        if (port.type.accepts(port_type) if is_input else port_type.accepts(port.type))
    ]
    ranked = sorted(compatible_ports, key=lambda port: (port.name != preferred_name, port.optional))
    return ranked[0].name if ranked else None


def attach_node(scope: GraphScope, node: str, endpoint: PortRef, *, is_source: bool) -> None:
    """Connects a compatible port of `node` to `endpoint`, which is an output if `is_source`."""
    model = scope.nodes[node]
    if is_source:
        port_type = scope.get_output_type(endpoint)
        ports = {
            key: port for key, port in model.inputs.items() if PortRef(node, key) not in scope.wires
        }
    else:
        port_type, ports = scope.nodes[endpoint.node].inputs[endpoint.port].type, model.outputs
    port_name = find_best_port(ports, port_type, endpoint.port, is_input=is_source)
    if port_name is None:
        direction = "unconnected input" if is_source else "output"
        raise InputError(f"Node '{node}' has no {direction} of type {port_type}.")
    if is_source:
        connect_ports(scope, endpoint, PortRef(node, port_name))
    else:
        connect_ports(scope, PortRef(node, port_name), endpoint)


def auto_connect_inputs(scope: GraphScope, node: str, source_node: str) -> None:
    """Connects the inputs of `node` to the outputs of `source_node`.

    A required input uses any compatible output. An optional input also requires the same name.
    """
    unused_outputs = {
        key: replace(port, type=scope.get_output_type(PortRef(source_node, key)))
        for key, port in scope.nodes[source_node].outputs.items()
    }
    for port in scope.nodes[node].inputs.values():
        # Try the members of a union type in order, so that an image is preferred to a matte.
        member_types = (PortType((option,)) for option in port.type.options)
        matches = (
            find_best_port(unused_outputs, port_type, port.name, is_input=False)
            for port_type in (*member_types, port.type)
        )
        if (key := next(filter(None, matches), None)) and (key == port.name or not port.optional):
            source = PortRef(source_node, unused_outputs.pop(key).name)
            set_wire(scope, PortRef(node, port.name), source)


def insert_node(scope: GraphScope, node: str, target: PortRef) -> None:
    """Inserts `node` into the wire that ends at `target`."""
    attach_node(scope, node, scope.wires[target], is_source=True)
    attach_node(scope.recreate_scope(), node, target, is_source=False)


def remove_nodes(scope: GraphScope, selection: Collection[str]) -> None:
    """Removes nodes and notes, and reconnects the wires around them where the types match."""
    graph = scope.graph
    removed_nodes = [name for name in graph.nodes if name in selection]
    for target, source in scope.wires.items():
        if source.node in removed_nodes and target.node not in removed_nodes:
            set_wire(scope, target, _find_replacement_source(scope, source, removed_nodes))
    removed_types = {graph.nodes.pop(name).node_type for name in removed_nodes}
    for name in removed_nodes:
        naming.move_dotted_keys(scope, name, None)
    stored_layout.store_positions(graph, dict.fromkeys(removed_nodes))
    for name in stored_layout.get_notes(graph).keys() & selection:
        stored_layout.store_note(graph, name, None)
    remove_unused_subgraphs(scope, removed_types)


def remove_unused_subgraphs(scope: GraphScope, node_types: set[str]) -> None:
    """Deletes the subgraph definitions among `node_types` that no node uses, recursively."""
    graphs = [graph for _, graph in walk_graphs(scope.root.graph)]
    nodes = [node for graph in graphs for node in graph.nodes.values()]
    used_types = {str(raw) for node in nodes for raw in (node.node_type, *node.values.values())}
    removed_graphs = [
        graph.graphs.pop(node_type)
        for graph in graphs
        for node_type in node_types - used_types
        if node_type in graph.graphs
    ]
    if removed_graphs:
        nested_types = {node.node_type for graph in removed_graphs for node in graph.nodes.values()}
        remove_unused_subgraphs(scope, nested_types)


def rename_node(scope: GraphScope, old_name: str, new_name: str) -> None:
    """Renames a node, and updates its wires, position, comments and dotted keys."""
    naming.validate_name(new_name, scope.graph.nodes.keys() - {old_name})
    for target in scope.get_outgoing_wires(old_name):
        wires = get_wire_mapping(scope, target)
        wires[target.port] = new_name + str(wires[target.port]).removeprefix(old_name)
    position = stored_layout.get_positions(scope)[old_name]
    stored_layout.store_positions(scope.graph, {old_name: None} | {new_name: position})
    naming.rename_key(scope.graph.nodes, old_name, new_name)
    move_comments(scope, ("nodes", old_name), ("nodes", new_name))
    naming.move_dotted_keys(scope, old_name, new_name)


def get_wire_mapping(scope: GraphScope, target: PortRef) -> dict[str, Any]:
    """Returns the mutable mapping that stores the wire of `target` under its port name."""
    return scope.graph.outputs if target.node == OUTPUTS else scope.graph.nodes[target.node].values


def _find_replacement_source(
    scope: GraphScope, source: PortRef, bypassed_nodes: Collection[str]
) -> PortRef | None:
    """Returns the upstream output that replaces `source` when `bypassed_nodes` are skipped.

    Unlike a bypass, it never connects a port of unknown type, such as one of a missing plugin.
    """
    port_type = scope.get_output_type(source)
    for _ in bypassed_nodes:
        upstream_types = {
            upstream: scope.get_output_type(upstream)
            for port in scope.nodes[source.node].inputs.values()
            if port.mode != "previous"
            and (upstream := scope.wires.get(PortRef(source.node, port.name)))
        }
        known_types = {
            upstream: upstream_type
            for upstream, upstream_type in upstream_types.items()
            if port_type.options and upstream_type.options
        }
        match = find_bypass_source(port_type, known_types)
        if match is None or match.node not in bypassed_nodes:
            return match
        source = match
    return None
