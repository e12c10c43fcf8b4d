"""Resolves wires to output ports, sorts the nodes topologically and checks the port types."""

import mimetypes
from collections import defaultdict
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import chain, groupby, pairwise, product
from typing import NamedTuple

from nodeflow.errors import Diagnostic, GraphError
from nodeflow.graph.flat_graph import Argument, BoundArgument, FlatGraph, FlatNode
from nodeflow.graph.port_selection import find_generic_input
from nodeflow.sdk.ports import PortType

# The number of reported cycles is limited, because detecting one requires a whole-graph search.
_MAX_REPORTED_CYCLES = 20


class Output(NamedTuple):
    """An output port of a node."""

    node: FlatNode
    name: str


@dataclass
class Connections:
    """The resolved wires of a flattened graph.

    Attributes:
        order: The nodes in topological order, ignoring feedback wires.
        sources: For every node, the output that feeds each connected input.
        types: The type of every output, with type variables resolved.
        named_outputs: The outputs of nodes and subgraphs by dotted name, and the outputs of the
            top-level graph by port name. Renamed ones are also listed, last, under their old names.
    """

    order: list[FlatNode] = field(default_factory=list)
    sources: dict[FlatNode, dict[str, Output]] = field(default_factory=dict)
    types: dict[Output, PortType] = field(default_factory=dict)
    named_outputs: dict[str, Output] = field(default_factory=dict)


def resolve_connections(flat: FlatGraph) -> Connections:
    """Resolves all wires. An invalid wire adds a diagnostic to `flat` and disables its node."""
    connections = Connections()
    for node in flat.nodes.values():
        initial_diagnostic_count = len(flat.diagnostics)
        sources = {
            key: _resolve_wire(flat, wire, node.name, is_optional=node.spec.inputs[key].optional)
            for key, wire in node.wires.items()
        }
        connections.sources[node] = {key: output for key, output in sources.items() if output}
        connections.named_outputs |= {
            f"{node.name}.{key}": Output(node, key) for key in node.spec.outputs
        }
        node.is_disabled |= len(flat.diagnostics) > initial_diagnostic_count
    for name, outputs in flat.subgraph_outputs.items():
        for key, wire in outputs.items():
            if output := _resolve_wire(flat, wire, name, is_optional=True):
                connections.named_outputs[f"{name}.{key}" if name else key] = output
    _add_old_output_names(flat, connections.named_outputs)
    connections.order = _sort_nodes_topologically(flat, connections)
    for node in connections.order:
        connections.types |= _resolve_output_types(node, connections)
    for node in connections.order:
        _check_input_types(flat, node, connections)
    return connections


def _add_old_output_names(flat: FlatGraph, named_outputs: dict[str, Output]) -> None:
    """Keeps renamed outputs accessible to scripts, as in `iterate(graph, "node.old_name")`."""
    for node_name, renames in flat.output_renames.items():
        prefix = f"{node_name}." if node_name else ""
        for old_key, key in renames.items():
            if output := named_outputs.get(prefix + key):
                named_outputs[prefix + old_key] = output
    old_segments = defaultdict(list)
    for old_name, name in flat.instance_renames.items():
        old_segments[name].append(old_name.rpartition(".")[2])
    for name, output in list(named_outputs.items()) if old_segments else ():
        segments = name.split(".")
        alternatives = (
            (segment, *old_segments.get(".".join(segments[: index + 1]), ()))
            for index, segment in enumerate(segments)
        )
        for alternative in product(*alternatives):
            named_outputs.setdefault(".".join(alternative), output)


def _resolve_wire(
    flat: FlatGraph, wire: Argument, consumer_name: str, *, is_optional: bool
) -> Output | None:
    """Returns the node output that feeds `wire`, following it through subgraph outputs."""
    visited_wire_ids: set[int] = set()
    while isinstance(wire, BoundArgument):
        local_name, _, key = (wire.value if isinstance(wire.value, str) else "").partition(".")
        name = wire.prefix + local_name
        if flat.instance_renames:
            name = flat.resolve_instance_name(name)
        node = flat.nodes.get(name)
        outputs = node.spec.outputs if node else flat.subgraph_outputs.get(name, {})
        key = flat.output_renames.get(name, {}).get(key) or key or next(iter(outputs), "")
        if name in flat.unresolved_nodes or (
            is_optional and f"{name}.{key}" in flat.omitted_outputs
        ):
            return None
        if wire.value == "":
            message = "the wire is empty. Write NODE or NODE.OUTPUT."
        elif not local_name:
            message = f"{wire.value!r:.60} is not a valid wire. Write NODE or NODE.OUTPUT."
        elif id(wire) in visited_wire_ids:
            message = f"the wire '{wire.value}' is circular: it resolves to itself."
        elif not node and name not in flat.subgraph_outputs:
            message = _format_unknown_source(flat, wire)
        elif not outputs:
            hint = "" if node else " Its graph needs an 'outputs' section."
            message = f"'{local_name}' has no outputs.{hint}"
        elif key not in outputs:
            message = f"'{local_name}' has no output '{key}'.{flat.format_suggestion(key, outputs)}"
        elif node:
            return Output(node, key)
        else:
            visited_wire_ids.add(id(wire))
            wire = flat.subgraph_outputs[name][key]
            continue
        flat.add_diagnostic(wire.location, message, consumer_name)
        break
    return None


def _format_unknown_source(flat: FlatGraph, wire: BoundArgument) -> str:
    """Returns the error message for a wire whose source node does not exist."""
    local_name, prefix = wire.value.partition(".")[0], wire.prefix
    if local_name in flat.input_names.get(prefix, ()):
        return f"no node is named '{local_name}'. For the graph's input, write ${local_name}."
    mime_type, _ = mimetypes.guess_type("file." + wire.value.rpartition(".")[2])
    if "." in wire.value and (mime_type or "").startswith(("image/", "video/")):
        return f"'{wire.value}' is a file, not a wire. Load it with a 'read' node and connect that."
    relative_names = (
        name.removeprefix(prefix)
        for name in chain(flat.nodes, flat.subgraph_outputs)
        if name.startswith(prefix)
    )
    sibling_names = (name for name in relative_names if name and "." not in name)
    return f"no node is named '{local_name}'.{flat.format_suggestion(local_name, sibling_names)}"


def _sort_nodes_topologically(flat: FlatGraph, connections: Connections) -> list[FlatNode]:
    """Sorts the nodes. A cycle adds a diagnostic and disables its nodes."""
    predecessors = {
        node: [
            source.node
            for key, source in sources.items()
            if node.spec.inputs[key].mode != "previous"
        ]
        for node, sources in connections.sources.items()
    }
    for _ in range(_MAX_REPORTED_CYCLES):
        try:
            return list(TopologicalSorter(predecessors).static_order())
        except CycleError as error:
            cycle: list[FlatNode] = error.args[1]
            flat.diagnostics.append(_create_cycle_diagnostic(cycle, connections))
            for node in cycle:
                node.is_disabled, predecessors[node] = True, []
    raise GraphError(flat.diagnostics)


def _create_cycle_diagnostic(cycle: list[FlatNode], connections: Connections) -> Diagnostic:
    """Reports a cycle in the outermost graph involved, where a subgraph counts as one node."""
    wires = (
        node.wires[key]
        for source, node in pairwise(cycle)
        for key, output in connections.sources[node].items()
        if output.node is source
    )
    outermost_wire = min(wires, key=lambda wire: len(wire.prefix))
    local_names = (node.name.removeprefix(outermost_wire.prefix).split(".")[0] for node in cycle)
    path = [name for name, _ in groupby(local_names)]
    path_text = " -> ".join(path if path[1:] else path * 2)
    message = f"these nodes form a cycle: {path_text}. Only a Previous input may close one."
    return Diagnostic(outermost_wire.location, message, cycle[0].name)


def _resolve_output_types(node: FlatNode, connections: Connections) -> dict[Output, PortType]:
    """Binds each type variable to the type of the first connected input that uses it."""
    source_types = {
        key: connections.types[source]
        for key, source in connections.sources[node].items()
        if source in connections.types
    }
    return {
        Output(node, key): source_types[input_name]
        if (input_name := find_generic_input(port.type, node.spec.inputs, source_types))
        else port.type
        for key, port in node.spec.outputs.items()
    }


def _check_input_types(flat: FlatGraph, node: FlatNode, connections: Connections) -> None:
    for key, source in connections.sources[node].items():
        expected, actual = node.spec.inputs[key].type, connections.types[source]
        if not expected.accepts(actual):
            wire = node.wires[key]
            message = f"'{wire.value}' outputs {actual}, but the input '{key}' expects {expected}."
            if "ndarray" in (*expected.names, *actual.names):
                message += " In a node's signature, write Image, Matte or Field for np.ndarray."
            flat.add_diagnostic(wire.location, message, node.name)
            node.is_disabled = True
