"""Generates and validates names, and renames the keys that refer to a node."""

import re
from collections.abc import Container
from itertools import count

from nodeflow.editor.document.comments import move_comments
from nodeflow.editor.document.graph_scope import GraphScope
from nodeflow.errors import InputError
from nodeflow.graph.flatten import RUN_OPTIONS
from nodeflow.graph.model import NAME_PATTERN, Graph
from nodeflow.sdk.spec import RESERVED_KEYS


def make_unique_name(preferred_name: str, used_names: Container[str]) -> str:
    """Returns the first valid name in the series `blur`, `blur2`, `blur3`... that is unused."""
    name = match[0] if (match := NAME_PATTERN.search(preferred_name)) else "node"
    stem = re.sub(r"\d+$", "", name)
    candidates = (f"{stem}{suffix}" if suffix > 1 else name for suffix in count(1))
    return next(candidate for candidate in candidates if candidate not in used_names)


def get_reserved_names(graph: Graph) -> set[str]:
    """Returns the names that a new input or parameter of `graph` cannot have."""
    return {*graph.inputs, *graph.parameters, *RESERVED_KEYS, *RUN_OPTIONS}


def validate_name(name: str, used_names: Container[str]) -> None:
    """Raises `InputError` if `name` is malformed or is in `used_names`."""
    if not NAME_PATTERN.fullmatch(name):
        raise InputError(
            f"The name '{name}' is invalid: expected a letter followed by letters, digits, - or _."
        )
    if name in used_names:
        raise InputError(f"The name '{name}' is already in use.")


def rename_key[T](mapping: dict[str, T], old_key: str, new_key: str) -> None:
    """Renames a key in place, preserving the order of `mapping`."""
    items = [(new_key if key == old_key else key, value) for key, value in mapping.items()]
    mapping.clear()
    mapping.update(items)


def move_dotted_keys(scope: GraphScope, old_name: str, new_name: str | None) -> None:
    """Renames a node in the dotted keys of outer scopes. If `new_name` is None, deletes them."""
    for outer_scope, node, old_prefix in scope.list_candidate_keys(old_name, "")[:-1]:
        values = outer_scope.graph.nodes[node].values
        for key in [key for key in values if key.startswith(old_prefix)]:
            if new_name is None:
                del values[key]
            else:
                scope_prefix = old_prefix.removesuffix(f"{old_name}.")
                new_key = f"{scope_prefix}{new_name}.{key.removeprefix(old_prefix)}"
                rename_key(values, key, new_key)
                move_comments(outer_scope, ("nodes", node, key), ("nodes", node, new_key))
