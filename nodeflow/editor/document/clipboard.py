"""Copy and paste. The clipboard text is a complete graph file, called a fragment here."""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import replace

from nodeflow.editor.document import naming, node_edits
from nodeflow.editor.document.comments import copy_comments
from nodeflow.editor.document.graph_scope import INPUTS, GraphScope, PortRef, walk_graphs
from nodeflow.editor.document.path_relocation import relocate_paths
from nodeflow.editor.layout import stored_layout
from nodeflow.graph import serialization
from nodeflow.graph.model import Declaration, Graph, KeyPath, parse_reference


def copy_nodes(scope: GraphScope, selection: Collection[str]) -> str:
    """Serializes the selected nodes and notes as a graph file with absolute paths."""
    fragment = extract_fragment(scope, selection)
    relocate_paths(fragment, scope.library, None)
    return serialization.dumps(fragment)


def paste_nodes(scope: GraphScope, text: str, position: tuple[float, float]) -> list[str]:
    """Adds the nodes and notes of the graph file `text`, and returns their names.

    A wire is dropped if its source is in neither the fragment nor `scope`.
    """
    fragment = serialization.loads(text, scope.graph.path)
    scope.library.migrate_document(fragment)
    relocate_paths(fragment, scope.library, scope.graph.path)
    fragment_scope = GraphScope(fragment, scope.library)
    for name, node in fragment.nodes.items():
        for port in fragment_scope.nodes[name].inputs.keys() & node.values.keys():
            source, wire_text = fragment_scope.wires.get(PortRef(name, port)), node.values[port]
            is_internal = source is not None and source.node != INPUTS
            is_from_scope_node = str(wire_text).partition(".")[0] in scope.graph.nodes
            is_from_scope_input = parse_reference(str(wire_text)) in scope.graph.inputs
            if not (is_internal or is_from_scope_node or is_from_scope_input):
                del node.values[port]
        # A node of an unknown type has no declared ports, but its values can also refer to inputs.
        declared_names = {None, *fragment.parameters, *scope.graph.parameters, *scope.graph.inputs}
        node.values = {k: v for k, v in node.values.items() if parse_reference(v) in declared_names}
    return list(merge_fragment(scope, fragment, position).values())


def extract_fragment(scope: GraphScope, selection: Collection[str]) -> Graph:
    """Copies the selected nodes and notes, with the parameters and subgraphs that they use."""
    graph, positions = scope.graph, stored_layout.get_positions(scope)
    node_names = [name for name in graph.nodes if name in selection]
    fragment = Graph(parameters=find_used_parameters(graph, node_names), path=graph.path)
    for name in node_names:
        fragment.nodes[name] = graph.nodes[name]
        if scope.key_path is not None:
            node_path: KeyPath = ("nodes", name)
            fragment.comments |= copy_comments(
                scope.root.graph, scope.key_path + node_path, node_path
            )
    _add_used_subgraphs(scope, fragment)
    stored_layout.store_positions(fragment, {name: positions[name] for name in node_names})
    for name, note in stored_layout.get_notes(graph).items():
        if name in selection:
            stored_layout.store_note(fragment, name, note)
    return deepcopy(fragment)


def find_used_parameters(graph: Graph, node_names: Collection[str]) -> dict[str, Declaration]:
    """Returns the parameters of `graph` that the named nodes reference."""
    nodes = [graph.nodes[name] for name in node_names]
    used_names = {
        parse_reference(raw) for node in nodes for raw in (node.node_type, *node.values.values())
    }
    return {name: entry for name, entry in graph.parameters.items() if name in used_names}


def merge_fragment(
    scope: GraphScope, fragment: Graph, position: tuple[float, float]
) -> dict[str, str]:
    """Moves the contents of `fragment` into `scope`, with their top left corner at `position`.

    Returns the new name of every node and note, keyed by its name in the fragment.
    """
    graph, fragment_scope = scope.graph, GraphScope(fragment, scope.library)
    positions, notes = (
        stored_layout.get_positions(fragment_scope),
        stored_layout.get_notes(fragment),
    )
    new_names: dict[str, str] = {}
    for name in fragment.nodes:
        used_names = {*graph.nodes, *new_names.values(), *(fragment.nodes.keys() - {name})}
        new_names[name] = naming.make_unique_name(name, used_names)
    for target, source in fragment_scope.wires.items():
        if source.node in new_names:
            wires = node_edits.get_wire_mapping(fragment_scope, target)
            wires[target.port] = new_names[source.node] + wires[target.port][len(source.node) :]
    _merge_subgraphs(scope, fragment)
    for name, declaration in find_used_parameters(fragment, fragment.nodes).items():
        if name not in graph.inputs:
            graph.parameters.setdefault(name, declaration)
    corners = [*(positions[name] for name in new_names), *(note.box for note in notes.values())]
    dx, dy = (
        round(position[axis]) - min((corner[axis] for corner in corners), default=0)
        for axis in (0, 1)
    )
    for old_name, new_name in new_names.items():
        graph.nodes[new_name] = fragment.nodes[old_name]
        x, y = positions[old_name]
        stored_layout.store_positions(graph, {new_name: (x + dx, y + dy)})
        node_path = (*(scope.key_path or ()), "nodes", new_name)
        scope.root.graph.comments |= copy_comments(fragment, ("nodes", old_name), node_path)
    for old_name, note in notes.items():
        box = (note.box[0] + dx, note.box[1] + dy, *note.box[2:])
        new_names[old_name] = stored_layout.store_note(graph, None, replace(note, box=box))
    return new_names


def _add_used_subgraphs(scope: GraphScope, fragment: Graph) -> None:
    """Adds the subgraph definitions of the scope's file that `fragment` uses, transitively."""
    definitions = {
        name: subgraph
        for outer in scope.graph_stack
        if outer.path == scope.graph.path
        for name, subgraph in outer.graphs.items()
    }
    key_paths = {id(graph): key_path for key_path, graph in walk_graphs(scope.root.graph)}
    queue = [node.node_type for node in fragment.nodes.values()]
    for node_type in queue:
        if node_type in definitions and node_type not in fragment.graphs:
            subgraph = fragment.graphs[node_type] = definitions[node_type]
            for _, graph in walk_graphs(subgraph):
                queue += [node.node_type for node in graph.nodes.values()]
            if key_path := key_paths.get(id(subgraph), ()):
                fragment.comments |= copy_comments(
                    scope.root.graph, key_path, ("graphs", node_type)
                )


def _merge_subgraphs(scope: GraphScope, fragment: Graph) -> None:
    """Adds the fragment's subgraph definitions to the document under unique names.

    Nothing is added if `scope` can reuse an equal definition for all of them without recursion.
    """
    root_graph, registry = scope.root.graph, scope.library.registry
    definitions = {
        name: graph for outer in scope.graph_stack for name, graph in outer.graphs.items()
    }
    is_defined = all(definitions.get(name) == graph for name, graph in fragment.graphs.items())
    if is_defined and not any(
        definitions[name] is outer for name in fragment.graphs for outer in scope.graph_stack
    ):
        return
    used_names = {*definitions, *registry.nodes, *registry.graphs}
    new_names: dict[str, str] = {}
    for name in fragment.graphs:
        new_names[name] = naming.make_unique_name(name, {*used_names, *new_names.values()})
    for _, graph in walk_graphs(fragment):
        for node in graph.nodes.values():
            node.node_type = new_names.get(node.node_type, node.node_type)
    for old_name, new_name in new_names.items():
        root_graph.graphs[new_name] = fragment.graphs[old_name]
        root_graph.comments |= copy_comments(fragment, ("graphs", old_name), ("graphs", new_name))
