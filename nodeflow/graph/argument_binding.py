"""Binds wires and settings to a node's signature, and parses settings by their declared types."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from nodeflow.errors import GraphError, InputError
from nodeflow.graph import yaml_tree
from nodeflow.graph.flat_graph import (
    Argument,
    Arguments,
    BoundArgument,
    FlatGraph,
    FlatNode,
    MissingArgument,
)
from nodeflow.graph.keyframes import Keyframes, is_keyframed
from nodeflow.graph.model import TruncatedScalar
from nodeflow.sdk import locations
from nodeflow.sdk.settings import Setting
from nodeflow.sdk.spec import RESERVED_KEYS, NodeSpec


def expand_destinations(spec: NodeSpec, arguments: Arguments) -> list[Arguments]:
    """Returns one set of arguments per destination if a sink has a list of destinations."""
    for key, setting in spec.settings.items():
        argument = arguments.get(key)
        is_destination = spec.is_sink and setting.access is locations.Access.WRITE
        if (
            is_destination
            and isinstance(argument, BoundArgument)
            and isinstance(argument.value, list | tuple)
        ):
            return [
                arguments | {key: replace(argument, value=destination)}
                for destination in argument.value or [""]
            ]
    return [arguments]


def bind_node(flat: FlatGraph, node: FlatNode, arguments: Arguments) -> None:
    """Binds `arguments` to `node`, and adds the node and its diagnostics to `flat`."""
    spec, initial_diagnostic_count = node.spec, len(flat.diagnostics)
    flat.nodes[node.name] = node
    required_keys = [key for key, port in spec.inputs.items() if not port.optional]
    required_keys += [key for key, setting in spec.settings.items() if setting.required]
    for key, argument in arguments.items():
        role = "input" if key in spec.inputs else "setting"
        location = argument.location if isinstance(argument, BoundArgument) else node.location
        node.source_locations[key] = location
        if key not in spec.inputs and key not in spec.settings:
            flat.add_diagnostic(location, _format_unknown_key(flat, spec, key, argument), node.name)
        elif isinstance(argument, MissingArgument):
            _record_missing_argument(flat, node, argument)
            node.is_disabled |= key in required_keys or argument.diagnostic is not None
            if key in required_keys and argument.is_top_level:
                node.missing_parameter = argument.name
        elif argument.role and (argument.role == "input") != (role == "input"):
            message = f"a graph's {argument.role} cannot feed the {role} '{key}' of '{node.name}'."
            flat.add_diagnostic(location, message, node.name)
        elif role == "input":
            node.wires[key] = argument
        else:
            value = parse_setting(flat, spec.settings[key], argument, node.name)
            (node.animated if isinstance(value, Keyframes) else node.settings)[key] = value
    for key in required_keys:
        if key not in arguments and not node.bypass:
            requirement = "a wire to its input" if key in spec.inputs else "a value for its setting"
            message = f"'{node.name}' needs {requirement} '{key}'."
            flat.add_diagnostic(node.location, message, node.name)
    node.is_disabled |= len(flat.diagnostics) > initial_diagnostic_count


def parse_setting(
    flat: FlatGraph, setting: Setting, argument: Argument | None, node_name: str
) -> Any:
    """Returns the parsed value or its `Keyframes`.

    Returns None if the argument is missing or invalid. An invalid one adds a diagnostic to `flat`.
    """
    if not isinstance(argument, BoundArgument):
        return None
    try:
        if argument.embedded_parameter and _is_misused_reference(argument, setting):
            raise InputError(
                "a parameter is substituted only as a whole value, so write "
                f"${argument.embedded_parameter} by itself."
            )
        raw = _parse_structured_value(argument.value, setting)
        if is_keyframed(raw) and setting.name not in RESERVED_KEYS:
            return Keyframes.parse(raw, setting)
        value = setting.parse_value(raw)
        if setting.access and value is not None:
            return type(value)(locations.resolve_location(str(value), argument.base_directory))
        return value
    except GraphError as error:
        flat.add_diagnostic(argument.location, error.diagnostics[0].message, node_name)
    except InputError as error:
        flat.add_diagnostic(argument.location, str(error), node_name)
    return None


def _format_unknown_key(flat: FlatGraph, spec: NodeSpec, key: str, argument: Argument) -> str:
    hint = flat.format_suggestion(key, [*spec.inputs, *spec.settings])
    # In a flow mapping, YAML parses the text after an unquoted comma as a key with no value.
    if isinstance(argument, BoundArgument) and argument.value == "" and "Did you mean" not in hint:
        hint = " Between { and }, quote any value that contains a comma."
    return f"'{spec.name}' has no input or setting '{key}'.{hint}"


def _is_misused_reference(argument: BoundArgument, setting: Setting) -> bool:
    """Returns whether the embedded parameter is probably a reference and not literal text."""
    if setting.access:
        return not (argument.base_directory / argument.value).exists()
    return argument.is_parameter_unused and not setting.choices


def _parse_structured_value(raw: Any, setting: Setting) -> Any:
    """Parses a list or a mapping that was passed as one string, such as a command-line option.

    For a text setting, only a keyframes mapping is parsed.
    """
    if not isinstance(raw, str):
        return raw
    accepts_text = setting.base in (str, Path)
    if accepts_text and isinstance(raw, TruncatedScalar):
        full_text = f"{raw} {raw.comment}".replace("'", "''")
        raise InputError(
            f"# starts a comment, which truncates the value of '{setting.name}'. Write it in "
            f"quotes, '{full_text}', or put a space after the #."
        )
    is_structured = raw.startswith("{keyframes:" if accepts_text else ("[", "{"))
    return yaml_tree.parse_yaml(raw, setting.name).root if is_structured else str(raw)


def _record_missing_argument(flat: FlatGraph, node: FlatNode, argument: MissingArgument) -> None:
    if argument.diagnostic and argument.is_top_level:
        flat.missing_parameters[argument.name] = (
            flat.missing_parameters.get(argument.name, True) and node.spec.is_sink
        )
    elif argument.diagnostic and not node.spec.is_sink:  # The sinks of a subgraph are optional.
        flat.diagnostics.append(argument.diagnostic)
