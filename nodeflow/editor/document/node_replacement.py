"""Replaces a node with a type that has compatible ports, for example to switch solvers."""

from contextlib import suppress

from nodeflow.editor.document import naming, node_edits
from nodeflow.editor.document.graph_scope import GraphScope, PortRef
from nodeflow.editor.document.setting_binding import find_storage_key
from nodeflow.editor.document.subgraph_edits import make_local_copy
from nodeflow.errors import InputError
from nodeflow.graph.keyframes import Keyframes, is_keyframed
from nodeflow.graph.migration import add_version_metadata
from nodeflow.graph.model import Node, Raw, parse_reference
from nodeflow.sdk.settings import Setting
from nodeflow.sdk.spec import Signature

type PortMap = dict[str, str]
"""The port names of the replacement, keyed by those of the replaced node."""


def match_ports(
    scope: GraphScope, name: str, signature: Signature
) -> tuple[PortMap, PortMap] | None:
    """Maps the connected inputs and outputs of the node `name` to ports of `signature`.

    Returns None if a connected port has no compatible counterpart.
    """
    input_map: PortMap = {}
    output_map: PortMap = {}
    sources = {target.port: source for target, source in scope.wires.items() if target.node == name}
    for port_name in sorted(sources, key=lambda port_name: port_name not in signature.inputs):
        unused_inputs = {
            key: port for key, port in signature.inputs.items() if key not in input_map.values()
        }
        port_type = scope.get_output_type(sources[port_name])
        match = node_edits.find_best_port(unused_inputs, port_type, port_name, is_input=True)
        if match is None:
            return None
        input_map[port_name] = match
    for source in scope.get_outgoing_wires(name).values():
        port_type = scope.get_output_type(source)
        match = node_edits.find_best_port(signature.outputs, port_type, source.port, is_input=False)
        if match is None:
            return None
        output_map[source.port] = match
    return input_map, output_map


def replace_node(scope: GraphScope, name: str, node_type: str) -> None:
    """Changes a node's type. Keeps its name, its wires and the settings valid for `node_type`."""
    signature = scope.library.get_signature(node_type, scope.graph_stack)
    port_maps = match_ports(scope, name, signature)
    if port_maps is None:
        raise InputError(
            f"Node type '{node_type}' has no compatible ports for the wires of node '{name}'."
        )
    new_node = add_version_metadata(Node(node_type), scope.library.registry)
    has_same_ports = all(old == new for port_map in port_maps for old, new in port_map.items())
    if scope.key_path is None and has_same_ports:
        _replace_node_by_override(scope, name, new_node)
    else:
        _replace_node_in_place(make_local_copy(scope), name, new_node, signature, *port_maps)


def _replace_node_by_override(scope: GraphScope, name: str, new_node: Node) -> None:
    """Replaces a node of an external subgraph by setting dotted keys on an enclosing node."""
    storage_key = find_storage_key(scope, name, "node")
    values, prefix = storage_key.node_values, storage_key.key.removesuffix("node")
    for key in [key for key in values if key.startswith(prefix)]:
        del values[key]
    scope.clear_value_cache()
    if new_node.node_type != scope.get_node_type(name):
        overrides = {"node": new_node.node_type, **new_node.values}
        values.update({prefix + key: raw for key, raw in overrides.items()})


def _replace_node_in_place(
    scope: GraphScope,
    name: str,
    new_node: Node,
    signature: Signature,
    input_map: PortMap,
    output_map: PortMap,
) -> None:
    old_node, outgoing_wires = scope.graph.nodes[name], scope.get_outgoing_wires(name)
    settings = signature.settings
    for key, raw in old_node.values.items():
        if key in input_map:
            new_node.values[input_map[key]] = raw
        elif key == "bypass" or (key in settings and _is_valid_value(settings[key], raw)):
            new_node.values[key] = raw
    scope.graph.nodes[name] = new_node
    for target, source in outgoing_wires.items():
        new_target = PortRef(name, input_map[target.port]) if target.node == name else target
        node_edits.set_wire(scope, new_target, PortRef(name, output_map[source.port]))
    naming.move_dotted_keys(scope, name, None)
    node_edits.remove_unused_subgraphs(scope, {old_node.node_type})


def _is_valid_value(setting: Setting, raw: Raw) -> bool:
    with suppress(InputError):
        if isinstance(raw, dict) and is_keyframed(raw):
            Keyframes.parse(raw, setting)
        elif not parse_reference(raw):
            setting.parse_value(raw)
        return True
    return False
