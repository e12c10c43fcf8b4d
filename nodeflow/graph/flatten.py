"""Expands subgraphs and substitutes parameters, producing a flat set of nodes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from nodeflow.errors import Diagnostic, GraphError, SourceLocation
from nodeflow.graph.argument_binding import bind_node, expand_destinations, parse_setting
from nodeflow.graph.audio_option import bind_audio_option
from nodeflow.graph.flat_graph import (
    Arguments,
    BoundArgument,
    FlatGraph,
    FlatNode,
    MissingArgument,
)
from nodeflow.graph.instance import GraphInstance
from nodeflow.graph.library import Library
from nodeflow.graph.model import (
    Graph,
)
from nodeflow.graph.port_mapping import PortMapping
from nodeflow.graph.port_selection import find_bypass_source
from nodeflow.graph.yaml_tree import MAX_VALUES, count_values
from nodeflow.sdk.settings import Range, Setting
from nodeflow.sdk.spec import RESERVED_KEYS, NodeSpec

MAX_NODES = 50_000
RUN_OPTIONS = frozenset(
    "frames set threads overwrite live profile resume chunk cluster cancel plugin help".split()  # noqa: SIM905
)
"""The options of every run. A graph parameter with one of these names is passed with `--set`."""

_LAG = Setting("lag", Annotated[int, Range(1, 64)])


def flatten_graph(
    graph: Graph,
    library: Library,
    parameters: Mapping[str, Any],
    overrides: Mapping[str, Any],
    base_directory: Path,
) -> FlatGraph:
    """Flattens `graph`. Validation errors are collected in the result's `diagnostics`.

    `overrides` maps `node.setting` keys to values. Relative paths in `parameters` and `overrides`
    are resolved against `base_directory`.
    """
    arguments: Arguments = {
        name: BoundArgument(value, SourceLocation(format_option_name(name)), base_directory)
        for name, value in parameters.items()
        if value is not None
    }
    for key, value in overrides.items():
        subgraph_name, dot, _ = key.rpartition(".")[0].rpartition(".")
        location = SourceLocation(f"--set {key}")
        arguments[key] = BoundArgument(value, location, base_directory, subgraph_name + dot)
    mapping = PortMapping(graph, library.get_interface_changes(graph))
    arguments = bind_audio_option(graph, arguments)
    arguments = {mapping.resolve_argument(key): value for key, value in arguments.items()}
    flat = FlatGraph(output_renames={"": mapping.get_output_renames()})
    _Flattener().expand_instance(GraphInstance(library, (graph,), arguments, flat))
    return flat


def format_option_name(parameter: str) -> str:
    """Returns the command-line option that sets `parameter`."""
    if parameter in RUN_OPTIONS:
        return f"--set {parameter}"
    return "--" + parameter.replace("_", "-")


class _Flattener:
    """Adds the nodes of graph instances to their `flat` graph, and enforces the size limits."""

    def __init__(self) -> None:
        self._node_count = self._value_count = 0

    def expand_instance(self, instance: GraphInstance) -> None:
        graph, flat, prefix = instance.graph, instance.flat, instance.prefix
        declaration_count = len(graph.inputs) + len(graph.parameters) + len(graph.outputs)
        self._accumulate_size(instance.location, value_count=declaration_count)
        for old_name in instance.instance_renames:
            if (new_name := instance.resolve_node_name(old_name)) != old_name:
                flat.instance_renames[prefix + old_name] = prefix + new_name
        for name in graph.nodes:
            self._expand_node(instance, name)
        flat.input_names[prefix] = list(graph.inputs)
        flat.subgraph_outputs[instance.name] = instance.resolve_outputs()
        for key, argument in instance.unknown_arguments.items():
            location = (argument if isinstance(argument, BoundArgument) else instance).location
            flat.add_diagnostic(location, _format_unknown_key(instance, key), instance.name)

    def _expand_node(self, instance: GraphInstance, name: str) -> None:
        node, flat, dotted_name = instance.resolve_node(name), instance.flat, instance.prefix + name
        location, arguments = instance.graph.get_source_location("nodes", name), node.arguments
        key_count = len(arguments.keys() | instance.graph.nodes[name].values.keys())
        sizes = (
            count_values(argument.value)
            for argument in arguments.values()
            if isinstance(argument, BoundArgument)
        )
        self._accumulate_size(location, node_count=1, value_count=key_count + sum(sizes))
        if node.mapping is None:
            flat.unresolved_nodes.add(dotted_name)
            return
        flat.output_renames[dotted_name] = node.mapping.get_output_renames()
        flat.omitted_outputs |= {
            f"{dotted_name}.{key}" for key in node.mapping.get_omitted_outputs()
        }
        if isinstance(spec := node.definition, NodeSpec):
            lag = parse_setting(flat, _LAG, arguments.get("lag"), dotted_name) or 1
            values = {key: value for key, value in arguments.items() if key not in RESERVED_KEYS}
            for number, copy_values in enumerate(expand_destinations(spec, values), 1):
                self._accumulate_size(location, node_count=int(number > 1))
                copy_name = dotted_name if number == 1 else f"{dotted_name}#{number}"
                flat_node = FlatNode(copy_name, spec, location, lag=lag, bypass=node.is_bypassed)
                bind_node(flat, flat_node, copy_values)
        elif node.is_bypassed:
            self._bypass_subgraph(instance, name)
        else:
            self.expand_instance(instance.get_inner_instance(name))

    def _bypass_subgraph(self, instance: GraphInstance, name: str) -> None:
        """Connects every output to the first connected input of a compatible type."""
        # Expand the subgraph into a temporary graph, only to validate the arguments.
        inner, arguments = (
            instance.get_inner_instance(name, FlatGraph()),
            instance.resolve_node(name).arguments,
        )
        self.expand_instance(inner)
        location_ids = {
            id(value.location)
            for key, value in arguments.items()
            if isinstance(value, BoundArgument) and key not in RESERVED_KEYS
        }
        instance.flat.diagnostics += [
            diagnostic
            for diagnostic in inner.flat.diagnostics
            if id(diagnostic.location) in location_ids
        ]
        signature = instance.library.infer_signature(inner.scope)
        input_types = {key: port.type for key, port in signature.inputs.items() if key in arguments}
        instance.flat.subgraph_outputs[inner.name] = {
            key: arguments[source]
            if (source := find_bypass_source(output.type, input_types))
            else MissingArgument(key)
            for key, output in signature.outputs.items()
        }

    def _accumulate_size(
        self, location: SourceLocation, *, node_count: int = 0, value_count: int = 0
    ) -> None:
        """Enforces the size limits per instance, since nested subgraphs expand exponentially."""
        self._node_count += node_count
        self._value_count += value_count
        if self._node_count > MAX_NODES:
            limit = f"{MAX_NODES:,} nodes"
        elif self._value_count > MAX_VALUES:
            limit = f"{MAX_VALUES:,} values"
        else:
            return
        message = f"with its subgraphs expanded, the graph exceeds the limit of {limit}."
        raise GraphError([Diagnostic(location, message)])


def _format_unknown_key(instance: GraphInstance, key: str) -> str:
    """Returns the error message for a key that matches no input, parameter or inner node."""
    graph, flat, name, prefix = instance.graph, instance.flat, instance.name, instance.prefix
    head, dot, _ = key.partition(".")
    graph_label = f"'{name}'" if name else "the graph"
    if not dot:
        hint = flat.format_suggestion(head, graph.inputs | graph.parameters)
        return f"{graph_label} has no {'input or ' * bool(name)}parameter '{head}'.{hint}"
    all_names = (*flat.subgraph_outputs, *flat.nodes) if flat.can_suggest else ()
    nested_matches = [
        candidate.removeprefix(prefix)
        for candidate in all_names
        if candidate.startswith(prefix) and candidate.endswith(f".{head}")
    ]
    if nested_matches:
        hint = f" Did you mean '{nested_matches[0]}'?"
    else:
        hint = flat.format_suggestion(head, graph.nodes)
    return f"{graph_label} has no node '{head}'.{hint}"
