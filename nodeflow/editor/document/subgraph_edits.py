"""Groups nodes into subgraphs, inlines subgraphs, and renames or removes their ports."""

from collections.abc import Collection, Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from nodeflow.editor.document import clipboard, naming, node_edits
from nodeflow.editor.document.comments import copy_comments, move_comments
from nodeflow.editor.document.graph_scope import INPUTS, OUTPUTS, GraphScope, PortRef, walk_graphs
from nodeflow.editor.document.path_relocation import relocate_paths
from nodeflow.editor.layout import stored_layout
from nodeflow.editor.layout.auto_layout import NODE_SPACING, NODE_WIDTH
from nodeflow.errors import InputError
from nodeflow.graph.model import Declaration, Graph, Node, Raw, parse_reference


def make_local_copy(scope: GraphScope) -> GraphScope:
    """Returns an editable `scope`, copying its graph into the document if it is external."""
    if scope.key_path is not None or scope.parent is None:
        return scope
    parent, root_graph = make_local_copy(scope.parent), scope.root.graph
    inner_scope = parent.get_inner_scope(scope.name)
    if inner_scope.key_path is None:
        preferred_name = f"my-{Path(parent.get_node_type(scope.name)).stem}"
        node_type = _make_unique_node_type(scope, preferred_name)
        root_graph.graphs[node_type] = local_graph = _copy_external_graph(inner_scope)
        root_graph.comments |= copy_comments(local_graph, (), ("graphs", node_type))
        local_graph.comments = {}
        if type_override := parent.find_effective_key(scope.name, "node"):
            del type_override.node_values[type_override.key]
        parent.graph.nodes[scope.name].node_type = node_type
    return scope.recreate_scope()


def group_nodes(scope: GraphScope, selection: Collection[str]) -> str:
    """Moves the selected nodes into a new subgraph, and returns the name of the subgraph node."""
    graph, positions = scope.graph, stored_layout.get_positions(scope)
    members = [name for name in graph.nodes if name in selection]
    if not members:
        raise InputError("No node is selected. Select the nodes to group.")
    name = naming.make_unique_name("group", graph.nodes)
    node = Node(_make_unique_node_type(scope, "group"))
    subgraph = Graph(nodes={member: graph.nodes[member] for member in members}, path=graph.path)
    for parameter, declaration in clipboard.find_used_parameters(graph, members).items():
        subgraph.parameters[parameter] = Declaration(declaration.help, optional=True)
        node.values[parameter] = f"${parameter}"
    _declare_group_inputs(scope, subgraph, node)
    _declare_group_outputs(scope, subgraph, name)
    for member in members:
        move_comments(scope, ("nodes", member), ("graphs", node.node_type, "nodes", member))
        naming.move_dotted_keys(scope, member, f"{name}.{member}")
    naming.rename_key(graph.nodes, members[0], name)
    graph.nodes = {key: other for key, other in graph.nodes.items() if key not in members}
    graph.nodes[name], graph.graphs[node.node_type] = node, subgraph
    member_positions = {member: positions[member] for member in members}
    xs, ys = zip(*member_positions.values(), strict=True)
    boundary_positions = {
        INPUTS: (min(xs) - NODE_WIDTH - NODE_SPACING, fmean(ys)),
        OUTPUTS: (max(xs) + NODE_WIDTH + NODE_SPACING, fmean(ys)),
    }
    stored_layout.store_positions(subgraph, member_positions | boundary_positions)
    stored_layout.store_positions(graph, dict.fromkeys(members) | {name: (fmean(xs), fmean(ys))})
    return name


def ungroup_node(scope: GraphScope, name: str) -> list[str]:
    """Replaces the subgraph node `name` with its contents, and returns the new nodes' names."""
    if not scope.nodes[name].is_graph:
        raise InputError(f"Node '{name}' is not a subgraph. Select a subgraph to ungroup.")
    position, arguments = stored_layout.get_positions(scope)[name], scope.graph.nodes[name].values
    inner_scope = make_local_copy(scope.get_inner_scope(name))
    subgraph = inner_scope.graph
    fragment = clipboard.extract_fragment(inner_scope, subgraph.nodes)
    fragment.inputs, fragment.outputs = subgraph.inputs, dict(subgraph.outputs)
    declarations = fragment.inputs | subgraph.parameters
    fragment.parameters = {}
    new_names = clipboard.merge_fragment(scope, fragment, position)

    def resolve_argument(raw: Raw) -> Raw | None:
        key = parse_reference(raw) or ""
        return arguments.get(key, declarations[key].default) if key in declarations else raw

    for new_name in new_names.values():
        node = scope.graph.nodes[new_name]
        node.node_type = str(resolve_argument(node.node_type) or node.node_type)
        values = {key: resolve_argument(raw) for key, raw in node.values.items()}
        for key in _list_required_settings(scope, node.node_type):
            if key in values and values[key] is None:
                # An unset optional parameter disables the node, but a missing value is an error.
                old_name = parse_reference(node.values[key]) or key
                parameter = naming.make_unique_name(
                    old_name, naming.get_reserved_names(scope.graph)
                )
                scope.graph.parameters[parameter] = declarations[old_name]
                values[key] = f"${parameter}"
        node.values = {key: raw for key, raw in values.items() if raw is not None}
    for key, raw in arguments.items():
        member, separator, member_key = key.partition(".")
        if separator and member in new_names and member_key == "node":
            scope.graph.nodes[new_names[member]].node_type = str(raw)
        elif separator and member in new_names:
            scope.graph.nodes[new_names[member]].values[member_key] = raw
    for old_name, new_name in new_names.items():
        naming.move_dotted_keys(scope, f"{name}.{old_name}", new_name)
    for target, source in scope.recreate_scope().get_outgoing_wires(name).items():
        if wire_text := resolve_argument(fragment.outputs.get(source.port, "")):
            node_edits.get_wire_mapping(scope, target)[target.port] = wire_text
        else:
            node_edits.set_wire(scope, target, None)
    node_edits.remove_nodes(scope.recreate_scope(), [name])
    return list(new_names.values())


def rename_port(scope: GraphScope, section: str, old_name: str, new_name: str | None) -> None:
    """Renames an entry of `section`, or removes it if `new_name` is None, and updates its uses.

    `section` is "inputs", "parameters" or "outputs".
    """
    graph, entries, is_output = scope.graph, getattr(scope.graph, section), section == "outputs"
    if new_name is not None:
        used_names = set(entries) if is_output else naming.get_reserved_names(graph)
        naming.validate_name(new_name, used_names - {old_name})
    for outer_scope, node in list(_find_instances(scope)):
        values = outer_scope.graph.nodes[node].values
        if is_output:
            new_source = PortRef(node, new_name) if new_name else None
            for target, source in outer_scope.get_outgoing_wires(node).items():
                if source.port == old_name:
                    node_edits.set_wire(outer_scope, target, new_source)
        elif new_name:
            naming.rename_key(values, old_name, new_name)
            move_comments(outer_scope, ("nodes", node, old_name), ("nodes", node, new_name))
        else:
            values.pop(old_name, None)
    if not is_output:
        replacement = f"${new_name}" if new_name else entries[old_name].default
        _replace_reference(graph, f"${old_name}", replacement)
    if new_name:
        naming.rename_key(entries, old_name, new_name)
        move_comments(scope, (section, old_name), (section, new_name))
    else:
        del entries[old_name]


def _list_required_settings(scope: GraphScope, node_type: str) -> list[str]:
    spec = scope.library.registry.nodes.get(node_type)
    return [name for name, setting in spec.settings.items() if setting.required] if spec else []


def _declare_group_inputs(scope: GraphScope, subgraph: Graph, group_node: Node) -> None:
    """Routes the wires that enter the grouped nodes through new inputs of `subgraph`."""
    for source, targets in _find_incoming_wires(scope, subgraph.nodes).items():
        name = naming.make_unique_name(source.port, naming.get_reserved_names(subgraph))
        is_optional = all(scope.nodes[node].inputs[port].optional for node, port in targets)
        subgraph.inputs[name] = Declaration(optional=is_optional)
        group_node.values[name] = source.wire_text
        for target in targets:
            node_edits.set_wire(scope, target, PortRef(INPUTS, name))


def _declare_group_outputs(scope: GraphScope, subgraph: Graph, group_name: str) -> None:
    """Routes the wires that leave the grouped nodes through new outputs of `subgraph`.

    The outputs of grouped nodes without consumers also become outputs of `subgraph`.
    """
    members = subgraph.nodes
    outgoing_wires = {
        target: source
        for target, source in scope.wires.items()
        if source.node in members and target.node not in members
    }
    terminal_outputs = [
        PortRef(member, port)
        for member in members
        if not scope.get_outgoing_wires(member)
        for port in scope.nodes[member].outputs
    ]
    output_names: dict[PortRef, str] = {}
    for source in dict.fromkeys([*outgoing_wires.values(), *terminal_outputs]):
        output_names[source] = naming.make_unique_name(source.port, subgraph.outputs)
        subgraph.outputs[output_names[source]] = source.wire_text
    for target, source in outgoing_wires.items():
        node_edits.set_wire(scope, target, PortRef(group_name, output_names[source]))


def _find_incoming_wires(
    scope: GraphScope, members: Collection[str]
) -> dict[PortRef, list[PortRef]]:
    """Maps the outputs of other nodes to the inputs of `members` that they are connected to.

    The outputs of one node are in declaration order, so that their wires do not cross.
    """
    targets_by_source: dict[PortRef, list[PortRef]] = {}
    for target, source in scope.wires.items():
        if target.node in members and source.node not in members:
            targets_by_source.setdefault(source, []).append(target)
    source_nodes = dict.fromkeys(source.node for source in targets_by_source)
    outputs = (PortRef(node, port) for node in source_nodes for port in scope.nodes[node].outputs)
    return {source: targets_by_source[source] for source in outputs if source in targets_by_source}


def _replace_reference(graph: Graph, reference: str, replacement: Raw | None) -> None:
    """Replaces every use of `reference` in `graph`. A `replacement` of None deletes those keys."""
    for node in graph.nodes.values():
        if replacement and node.node_type == reference:
            node.node_type = str(replacement)
        values = {key: replacement if raw == reference else raw for key, raw in node.values.items()}
        node.values = {key: raw for key, raw in values.items() if raw is not None}
    wires = {key: replacement if wire == reference else wire for key, wire in graph.outputs.items()}
    graph.outputs = {key: str(wire) for key, wire in wires.items() if wire}


def _find_instances(scope: GraphScope) -> Iterator[tuple[GraphScope, str]]:
    """Yields the scope and name of every node in the document that instantiates `scope.graph`."""
    queue, visited_ids = [scope.root], {id(scope.root.graph)}
    for outer_scope in queue:
        for name in (name for name, model in outer_scope.nodes.items() if model.is_graph):
            inner_scope = outer_scope.get_inner_scope(name)
            if inner_scope.graph is scope.graph:
                yield outer_scope, name
            elif inner_scope.key_path is not None and id(inner_scope.graph) not in visited_ids:
                visited_ids.add(id(inner_scope.graph))
                queue.append(inner_scope)


def _copy_external_graph(scope: GraphScope) -> Graph:
    """Copies a graph and the subgraph definitions visible in its file, and rebases their paths."""
    visible_subgraphs = {
        name: subgraph
        for outer in scope.graph_stack[:-1]
        if outer.path == scope.graph.path
        for name, subgraph in outer.graphs.items()
        if subgraph is not scope.graph
    }
    local_graph = deepcopy(replace(scope.graph, graphs=visible_subgraphs | scope.graph.graphs))
    relocate_paths(local_graph, scope.library, scope.root.graph.path)
    return local_graph


def _make_unique_node_type(scope: GraphScope, preferred_name: str) -> str:
    registry = scope.library.registry
    local_types = (name for _, graph in walk_graphs(scope.root.graph) for name in graph.graphs)
    used_names = {*registry.nodes, *registry.graphs, *local_types}
    return naming.make_unique_name(preferred_name, used_names)
