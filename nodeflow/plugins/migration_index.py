"""Indexes a plugin's migration declarations, and resolves old names to current ones."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import get_args

from nodeflow.errors import InputError, format_suggestion
from nodeflow.sdk.migrations import (
    InputRename,
    InstanceRename,
    Migration,
    NodeRename,
    OutputAddition,
    OutputRename,
    SettingRename,
)


@dataclass
class InterfaceChanges:
    """The migrations of one node or installed graph. The dictionaries map old names to new ones.

    `arguments` covers inputs and settings, which share one namespace.
    """

    arguments: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    instances: dict[str, str] = field(default_factory=dict)
    added_outputs: set[str] = field(default_factory=set)


@dataclass
class MigrationIndex:
    """The migrations of one plugin.

    Attributes:
        node_types: The current name of every renamed node or graph, by old name.
        interfaces: The changes of every node or graph, by current name.
        errors: A message for every declaration that was ignored.
    """

    node_types: dict[str, str] = field(default_factory=dict)
    interfaces: dict[str, InterfaceChanges] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)


def resolve_name(name: str, renames: Mapping[str, str], current_names: Container[str]) -> str:
    """Follows `renames` from `name` to the first of `current_names`, or else returns `name`."""
    candidate = name
    for _ in range(len(renames) + 1):  # The bound terminates a cycle of renames.
        if candidate in current_names:
            return candidate
        candidate = renames.get(candidate, candidate)
    return name


def check_migrations(migrations: Iterable[object]) -> None:
    """Raises `InputError` unless every item is a migration declaration."""
    classes = get_args(Migration.__value__)
    for migration in migrations:
        if not isinstance(migration, classes):
            raise InputError(
                f"nodeflow_migrations returned {migration!r}, expected an instance of one of: "
                f"{', '.join(cls.__name__ for cls in classes)}."
            )


def index_migrations(migrations: list[Migration], node_types: list[str]) -> MigrationIndex:
    """Indexes the migrations of a plugin that provides the nodes and graphs `node_types`."""
    index = MigrationIndex()
    type_renames = {
        migration.old_name: migration.new_name
        for migration in migrations
        if isinstance(migration, NodeRename)
    }
    for migration in migrations:
        name = migration.new_name if isinstance(migration, NodeRename) else migration.node_type
        node_type = resolve_name(name, type_renames, node_types)
        if node_type not in node_types:
            index.errors.append(
                f"its {type(migration).__name__} is ignored: the plugin has no node or graph "
                f"'{name}'.{format_suggestion(name, node_types)}"
            )
            continue
        changes = index.interfaces.setdefault(node_type, InterfaceChanges())
        match migration:
            case NodeRename():
                index.node_types[migration.old_name] = node_type
            case InputRename() | SettingRename():
                changes.arguments[migration.old_name] = migration.new_name
            case OutputRename():
                changes.outputs[migration.old_name] = migration.new_name
            case InstanceRename():
                changes.instances[migration.old_name] = migration.new_name
            case OutputAddition():
                changes.added_outputs.add(migration.name)
    return index
