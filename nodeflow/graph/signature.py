"""Infers the signature that a graph has when it is used as a node."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nodeflow.errors import InputError
from nodeflow.graph.keyframes import is_keyframed
from nodeflow.graph.model import Declaration, Graph, parse_reference
from nodeflow.graph.port_selection import find_generic_input
from nodeflow.sdk.locations import Access
from nodeflow.sdk.ports import Port, PortType
from nodeflow.sdk.settings import REQUIRED, Setting
from nodeflow.sdk.spec import Signature

_MAX_GENERIC_CHAIN_LENGTH = 32  # Nodes. Limits the recursion that resolves a type variable.


def infer_signature(graph: Graph, name: str, node_signatures: Mapping[str, Signature]) -> Signature:
    """Returns the signature of `graph`. Inputs and parameters have the type of their first use.

    `node_signatures` maps instance names to signatures, and omits nodes of an unknown type.
    """
    first_uses: dict[str | None, tuple[Signature, str]] = {}
    for node_name, signature in node_signatures.items():
        for key, value in graph.nodes[node_name].values.items():
            if key in signature.inputs or key in signature.settings:
                first_uses.setdefault(parse_reference(value), (signature, key))

    def infer_input(name: str) -> Port:
        consumer, key = first_uses.get(name, (None, ""))
        inner_port = (consumer.inputs.get(key) if consumer else None) or Port(name, PortType())
        return replace(inner_port, name=name, optional=graph.inputs[name].optional)

    def infer_setting(name: str) -> Setting:
        consumer, key = first_uses.get(name, (None, ""))
        inner_setting = (consumer.settings.get(key) if consumer else None) or Setting(name, Any)
        default = _resolve_default(graph.parameters[name], inner_setting)
        return Setting(name, inner_setting.hint, default)

    def infer_output(name: str, wire: str, visited: tuple[str, ...] = ()) -> Port:
        if (input_name := parse_reference(wire) or "") in graph.inputs:
            return Port(name, infer_input(input_name).type)
        node_name, _, key = wire.partition(".")
        ports = node_signatures[node_name].outputs if node_name in node_signatures else {}
        inner_port = ports.get(key or next(iter(ports), ""), Port(name, PortType()))
        if ports and node_name not in visited and len(visited) < _MAX_GENERIC_CHAIN_LENGTH:
            inputs, values = node_signatures[node_name].inputs, graph.nodes[node_name].values
            if source := find_generic_input(inner_port.type, inputs, values):
                port_type = infer_output(name, str(values[source]), (*visited, node_name)).type
                return replace(inner_port, name=name, type=port_type)
        return replace(inner_port, name=name)

    inherited_help = {
        reference: consumer.help.get(key, "") for reference, (consumer, key) in first_uses.items()
    }
    return Signature(
        name=name,
        description=graph.description,
        inputs={key: infer_input(key) for key in graph.inputs},
        settings={key: infer_setting(key) for key in graph.parameters},
        outputs={key: infer_output(key, wire) for key, wire in graph.outputs.items()},
        help={
            key: declaration.help or inherited_help.get(key, "")
            for key, declaration in (graph.inputs | graph.parameters).items()
        },
    )


def is_template(signature: Signature) -> bool:
    """Whether a graph is designed to run standalone, rather than only as a subgraph.

    A template has no input ports, and it has a destination parameter or else no output ports.
    """
    has_destination = any(setting.access is Access.WRITE for setting in signature.settings.values())
    return not signature.inputs and (has_destination or not signature.outputs)


def _resolve_default(declaration: Declaration, inner_setting: Setting) -> Any:
    """Returns a parameter's parsed default, or that of `inner_setting` if it is optional."""
    default = declaration.default
    if default is None:
        if not declaration.optional:
            return REQUIRED
        return None if inner_setting.required else inner_setting.default
    try:
        return default if is_keyframed(default) else inner_setting.parse_value(default)
    except InputError:
        return default  # Flattening reports the invalid value with its source location.
