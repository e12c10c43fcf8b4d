"""Keeps YAML comments attached to their keys while the graph is edited."""

from copy import deepcopy

from nodeflow.editor.document.graph_scope import GraphScope, walk_graphs
from nodeflow.graph.model import Comment, Declaration, Graph, KeyPath, Node


def copy_comments(graph: Graph, old_prefix: KeyPath, new_prefix: KeyPath) -> dict[KeyPath, Comment]:
    """Returns copies of the comments at and below `old_prefix`, keyed under `new_prefix`."""
    return {
        (*new_prefix, *key_path[len(old_prefix) :]): deepcopy(comment)
        for key_path, comment in graph.comments.items()
        if key_path and key_path[: len(old_prefix)] == old_prefix
    }


def move_comments(scope: GraphScope, old_prefix: KeyPath, new_prefix: KeyPath) -> None:
    """Moves comments from `old_prefix` to `new_prefix`. Both are relative to `scope.graph`."""
    root_graph, base_path = scope.root.graph, scope.key_path or ()
    old_path, new_path = (*base_path, *old_prefix), (*base_path, *new_prefix)
    moved_comments = copy_comments(root_graph, old_path, new_path)
    for key_path in copy_comments(root_graph, old_path, old_path):
        del root_graph.comments[key_path]
    root_graph.comments |= moved_comments


def reattach_orphaned_comments(root_graph: Graph) -> None:
    """Moves the comments of deleted settings to their nodes, and drops those of deleted nodes."""
    graphs = dict(walk_graphs(root_graph))
    for key_path in list(root_graph.comments):
        base_path = max((prefix for prefix in graphs if key_path[: len(prefix)] == prefix), key=len)
        existing_keys = _find_existing_prefix(graphs[base_path], key_path[len(base_path) :])
        existing_path = (*base_path, *existing_keys)
        if existing_path != key_path:
            comment = root_graph.comments.pop(key_path)
            if len(existing_keys) > 1:
                lines_above = root_graph.comments.setdefault(existing_path, Comment()).above
                lines_above += filter(None, [*comment.above, comment.inline])


def _find_existing_prefix(graph: Graph, key_path: KeyPath) -> KeyPath:
    """Returns the longest prefix of `key_path` that exists in the serialized `graph`."""
    if not key_path or key_path[0] in ("nodeflow", "description"):
        return key_path
    value = getattr(graph, key_path[0])
    if not value:
        return ()
    for depth, key in enumerate(key_path[1:], 1):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        elif isinstance(value, Node):
            value = {"node": value.node_type, **value.values}
        elif isinstance(value, Declaration):
            value = {name: item for name, item in vars(value).items() if item}
        if not isinstance(value, dict) or key not in value:
            return key_path[:depth]
        value = value[key]
    return key_path
