"""Records the `package` and `version` of nodes, and migrates a node's type and version."""

from collections.abc import Callable
from copy import deepcopy
from typing import Annotated

from nodeflow.errors import InputError
from nodeflow.graph.model import Node, convert_to_raw
from nodeflow.plugins.importing import PACKAGE, format_plugin_error
from nodeflow.plugins.registry import Registry
from nodeflow.sdk.settings import Range, Setting

_VERSION = Setting("version", Annotated[int, Range(1, 10_000)])


def add_version_metadata(node: Node, registry: Registry) -> Node:
    """Returns a copy of an up-to-date node with the `package` and `version` that it requires."""
    values = dict(node.values)
    replacement_types = {
        key.removesuffix("node"): str(value)
        for key, value in values.items()
        if key.endswith(".node")
    }
    for key_prefix, node_type in {"": node.node_type, **replacement_types}.items():
        plugin = registry.find_provider(node_type)
        if plugin and plugin.package not in ("", PACKAGE):
            values[f"{key_prefix}package"] = plugin.package
        elif plugin:  # The key is stale if the user changed the node type in a text editor.
            values.pop(f"{key_prefix}package", None)
    if (spec := registry.nodes.get(node.node_type)) and spec.version > 1:
        values["version"] = str(spec.version)
    return Node(node.node_type, values)


def migrate_node(node: Node, registry: Registry, is_subgraph: Callable[[str], object]) -> Node:
    """Returns the node with its current type name and version. Renamed keys are not handled here.

    The type keeps its old name if `is_subgraph` is true for either name, because a subgraph of the
    file would then shadow it. `Library.find` resolves the old name in that case.
    """
    node = _upgrade_node(node, registry)
    new_type = registry.resolve_node_type(node.node_type, node.package)
    if new_type == node.node_type or is_subgraph(node.node_type) or is_subgraph(new_type):
        return node
    return _upgrade_node(Node(new_type, node.values), registry)


def _upgrade_node(node: Node, registry: Registry) -> Node:
    """Applies the `nodeflow_upgrades` functions until the node has the installed version.

    A node without a `version` key has version 1.
    """
    version = _VERSION.parse_value(node.values["version"]) if "version" in node.values else 1
    while True:
        key, spec = (node.node_type, version), registry.nodes.get(node.node_type)
        if spec and version > spec.version:
            raise InputError(
                f"the graph requires version {version} of '{node.node_type}', but version "
                f"{spec.version} is installed. Upgrade {registry.get_owner(spec).origin}."
            )
        plugins = [registry.get_owner(spec)] if spec else registry.plugins
        upgrade = next((plugin.upgrades[key] for plugin in plugins if key in plugin.upgrades), None)
        if (spec and version == spec.version) or not (spec or upgrade):
            return node
        entry = {"node": node.node_type, **deepcopy(node.values)}
        try:
            upgraded_entry = upgrade(entry) if upgrade else entry
            entry = {name: convert_to_raw(value) for name, value in upgraded_entry.items()}
        except Exception as error:
            raise InputError(
                f"'{node.node_type}' cannot be upgraded from version {version}: "
                f"{format_plugin_error(error)}"
            ) from error
        version += 1
        node = Node(str(entry.pop("node", node.node_type)), entry | {"version": str(version)})
