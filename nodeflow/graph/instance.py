"""Resolves the parameters, dotted keys and node types of one use of a graph.

Flattening expands every instance, and the editor queries the one that it displays.

Loading migrates the names in a file. The old names that it cannot rewrite are resolved here: those
in overrides, and the ports of nodes whose type is replaced or is a parameter.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

from nodeflow.errors import Diagnostic, GraphError, InputError, SourceLocation
from nodeflow.graph.argument_binding import parse_setting
from nodeflow.graph.flat_graph import (
    Argument,
    Arguments,
    BoundArgument,
    FlatGraph,
    MissingArgument,
    Origin,
)
from nodeflow.graph.library import Library, Scope, UnknownNodeError
from nodeflow.graph.migration import migrate_node
from nodeflow.graph.model import (
    GRAPH_FILE_SUFFIXES,
    Graph,
    find_embedded_references,
    parse_reference,
    unescape_literal,
)
from nodeflow.graph.port_mapping import PortMapping
from nodeflow.plugins.migration_index import resolve_name
from nodeflow.sdk.settings import Setting
from nodeflow.sdk.spec import RESERVED_KEYS, NodeSpec, Signature

_BYPASS = Setting("bypass", bool)


@dataclass(frozen=True)
class ResolvedNode:
    """A node after its parameter references and the enclosing dotted keys have been applied.

    Attributes:
        arguments: The effective wires and settings, including reserved keys and dotted keys.
        mapping: The node's definition and its names. None if the type cannot be resolved.
    """

    node_type: str
    arguments: Arguments
    mapping: PortMapping | None = None
    is_bypassed: bool = False

    @property
    def definition(self) -> NodeSpec | Graph | None:
        return self.mapping.definition if self.mapping else None


class GraphInstance:
    """One use of a graph, with the arguments that it receives.

    Results are cached, so create a new root instance after modifying a graph.

    Attributes:
        path: The names of the subgraph nodes that lead from the top-level graph to this instance.
        flat: Receives the diagnostics. An invalid node raises no exception.
        unknown_arguments: The arguments that match no input, parameter or node.
    """

    def __init__(
        self,
        library: Library,
        scope: Scope,
        arguments: Arguments | None = None,
        flat: FlatGraph | None = None,
        path: tuple[str, ...] = (),
        location: SourceLocation | None = None,
    ) -> None:
        self.library, self.scope, self.graph, self.path = library, scope, scope[-1], path
        self.flat, self.location = flat or FlatGraph(), location or self.graph.get_source_location()
        self.name, self.prefix = ".".join(path), "".join(f"{name}." for name in path)
        self.instance_renames = library.get_interface_changes(self.graph).instances
        self.unknown_arguments: Arguments = {}
        self._bindings = self._bind_declarations(arguments or {})
        self._overrides: dict[str, Arguments] = defaultdict(dict)
        self._resolved_nodes: dict[str, ResolvedNode] = {}
        for key, argument in (arguments or {}).items():
            head, dot, inner_key = key.partition(".")
            if dot and (node_name := self.resolve_node_name(head)) in self.graph.nodes:
                self._overrides[node_name][inner_key] = argument
            elif dot or head not in self._bindings:
                self.unknown_arguments[key] = argument

    def resolve_node_name(self, name: str) -> str:
        """Returns the current name of a node that may have been renamed."""
        return resolve_name(name, self.instance_renames, self.graph.nodes)

    def resolve_node(self, name: str) -> ResolvedNode:
        if name not in self._resolved_nodes:
            self._resolved_nodes[name] = self._create_resolved_node(name)
        return self._resolved_nodes[name]

    def resolve_outputs(self) -> Arguments:
        """Returns the wire that feeds each output of the graph."""
        outputs = self.graph.outputs.items()
        return {key: self._bind_value(wire, self.name, "outputs", key) for key, wire in outputs}

    def get_inner_instance(self, name: str, flat: FlatGraph | None = None) -> GraphInstance:
        """Returns the instance that the subgraph node `name` runs. `flat` replaces `self.flat`."""
        node = self.resolve_node(name)
        if not isinstance(node.definition, Graph):
            raise InputError(f"Node '{name}' is not a subgraph.")
        arguments = {
            key: argument
            for key, argument in node.arguments.items()
            if key == "lag" or key not in RESERVED_KEYS
        }
        scope, path = (*self.scope, node.definition), (*self.path, name)
        location = self.graph.get_source_location("nodes", name)
        return GraphInstance(self.library, scope, arguments, flat or self.flat, path, location)

    def find_signature(self, name: str) -> Signature | None:
        """Returns the signature of the node `name`, or None if its type cannot be resolved."""
        node = self.resolve_node(name)
        if node.definition is None:
            return None
        return self.library.get_definition_signature(node.definition, self.scope, node.node_type)

    def resolve_dotted_key(self, name: str, key: str) -> tuple[GraphInstance, str, str] | None:
        """Returns the instance, node and local key that a possibly dotted `key` of `name` sets."""
        head, dot, inner_key = key.partition(".")
        if not dot:
            return self, name, key
        with suppress(InputError):
            inner = self.get_inner_instance(name)
            if (inner_name := inner.resolve_node_name(head)) in inner.graph.nodes:
                return inner.resolve_dotted_key(inner_name, inner_key)
        return None

    @cached_property
    def _unused_parameters(self) -> set[str]:
        return set(self.graph.find_unused_parameters())

    def _bind_declarations(self, arguments: Arguments) -> Arguments:
        """Returns the argument, or else the default, of every input and parameter."""
        graph, name = self.graph, self.name
        bindings: Arguments = {}
        for key, declaration in (graph.inputs | graph.parameters).items():
            role: Literal["input", "parameter"] = "input" if key in graph.inputs else "parameter"
            value = arguments.get(key)
            unset_origin = Origin(self.path[:-1], self.path[-1] if self.path else "", key)
            origins = (value and value.origins) or (unset_origin,)
            is_omitted = value is None or (
                isinstance(value, MissingArgument) and not value.diagnostic
            )
            if is_omitted and declaration.default is not None:
                location = graph.get_source_location(f"{role}s", key, "default")
                value = BoundArgument(declaration.default, location, graph.directory, self.prefix)
            if value is None:
                is_required = not declaration.optional and (name or role == "parameter")
                diagnostic = Diagnostic(self.location, f"'{name}' needs its {role} '{key}'.", name)
                value = MissingArgument(key, diagnostic if is_required else None, not name)
            if name and key in RESERVED_KEYS and key != "lag":
                message = f"'{key}' is a reserved key of every node. Rename this {role}."
                self.flat.add_diagnostic(graph.get_source_location(f"{role}s", key), message, name)
            if isinstance(value, BoundArgument):
                value = replace(value, role=value.role or role)
            bindings[key] = replace(value, origins=origins if role == "parameter" else ())
        return bindings

    def _bind_value(
        self, value: Any, dotted_name: str, *keys: str, origins: tuple[Origin, ...] = ()
    ) -> Argument:
        """Interprets the `value` at the key path `keys`, substituting a reference."""
        location, reference = self.graph.get_source_location(*keys), parse_reference(value)
        if reference is None:
            is_bare_name = isinstance(value, str) and value in self._unused_parameters
            candidates = [value] if is_bare_name else find_embedded_references(value)
            embedded = next((key for key in candidates if key in self._bindings), "")
            return BoundArgument(
                unescape_literal(value),
                location,
                self.graph.directory,
                self.prefix,
                embedded_parameter=embedded,
                is_parameter_unused=embedded in self._unused_parameters,
                origins=origins,
            )
        if argument := self._bindings.get(reference):
            return replace(argument, origins=origins + argument.origins)
        if reference in self.graph.nodes:
            hint = " A wire to a node has no $."
        else:
            hint = self.flat.format_suggestion(reference, self._bindings)
        message = f"no parameter or input is named '{reference}'.{hint}"
        self.flat.add_diagnostic(location, message, dotted_name)
        return MissingArgument(reference, origins=origins)

    def _create_resolved_node(self, name: str) -> ResolvedNode:
        node, dotted_name, library = self.graph.nodes[name], self.prefix + name, self.library
        is_subgraph = partial(library.find_local_graph, scope=self.scope)
        try:
            if not is_subgraph(node.node_type):
                node = migrate_node(node, library.registry, is_subgraph)
        except InputError as error:
            location = self.graph.get_source_location("nodes", name, "version")
            self.flat.add_diagnostic(location, str(error), dotted_name)
            return ResolvedNode(node.node_type, {})
        declared = {
            key: self._bind_value(
                value, dotted_name, "nodes", name, key, origins=(Origin(self.path, name, key),)
            )
            for key, value in {"node": node.node_type, **node.values}.items()
        }
        overrides = self._overrides[name]
        overrides = self._find_method_override(declared | overrides) | overrides
        arguments, is_replaced = declared | overrides, "node" in overrides
        node_type = _get_text(arguments["node"]) or node.node_type
        definition = self._find_definition(name, overrides if is_replaced else arguments)
        mapping = None
        if definition is not None:
            replaced_changes = None
            if is_replaced:
                with suppress(InputError):  # The replaced type does not have to be installed.
                    original = library.find_definition(_get_text(declared["node"]), self.scope)
                    replaced_changes = library.get_interface_changes(original)
            changes = library.get_interface_changes(definition)
            mapping = PortMapping(definition, changes, replaced_changes)
            arguments = mapping.rename_arguments(declared)
            if is_replaced:  # A replacement drops the original keys that it does not accept.
                accepted_keys = {*mapping.argument_names, "bypass"}
                arguments = {key: value for key, value in arguments.items() if key in accepted_keys}
            arguments |= {mapping.resolve_argument(key): value for key, value in overrides.items()}
        is_bypassed = parse_setting(self.flat, _BYPASS, arguments.get("bypass"), dotted_name)
        return ResolvedNode(node_type, arguments, mapping, bool(is_bypassed))

    def _find_method_override(self, arguments: Arguments) -> Arguments:
        """Returns a `node` override if `method` names a plugin's replacement for this node type."""
        if isinstance(name := arguments.get("method"), BoundArgument):
            method = self.library.registry.get_methods().get(str(name.value))
            if method and method.replaces == _get_text(arguments["node"]):
                return {"node": replace(name, value=method.node)}
        return {}

    def _find_definition(self, name: str, arguments: Arguments) -> NodeSpec | Graph | None:
        """Resolves the `node` argument. On failure, adds a diagnostic and returns None."""
        type_argument, dotted_name = arguments["node"], self.prefix + name
        if isinstance(type_argument, MissingArgument):
            message = f"'{dotted_name}' needs a node type in the parameter '{type_argument.name}'."
            location = self.graph.get_source_location("nodes", name)
            self.flat.add_diagnostic(location, message, dotted_name)
            return None
        node_type, package = str(type_argument.value), _get_text(arguments.get("package"))
        try:
            if node_type.endswith(GRAPH_FILE_SUFFIXES):
                path = type_argument.base_directory / node_type
                return self.library.find_definition(str(path), self.scope)
            return self.library.find_definition(node_type, self.scope, package)
        except GraphError as error:
            self.flat.diagnostics += [
                replace(diagnostic, node=dotted_name) for diagnostic in error.diagnostics
            ]
        except UnknownNodeError as error:
            message = str(error)
            if self.flat.can_suggest:
                message += self.library.format_unknown_node_hint(node_type, package, self.scope)
            self.flat.add_diagnostic(type_argument.location, message, dotted_name)
        except InputError as error:
            self.flat.add_diagnostic(type_argument.location, str(error), dotted_name)
        return None


def _get_text(argument: Argument | None) -> str:
    return str(argument.value) if isinstance(argument, BoundArgument) else ""
