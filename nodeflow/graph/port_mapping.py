"""Maps the port and setting names that a graph uses to those of a node's definition."""

from collections.abc import Collection, Mapping

from nodeflow.graph.model import Graph
from nodeflow.plugins.migration_index import InterfaceChanges, resolve_name
from nodeflow.sdk.spec import NodeSpec


class PortMapping:
    """Resolves the port and setting names of one node instance.

    Args:
        definition: The node or graph that the instance runs.
        changes: The migrations of `definition`.
        replaced_changes: The migrations of the node type that `definition` replaces, if any. A
            user's replacement may still have the old names of that type, so these migrations are
            applied in reverse.
    """

    def __init__(
        self,
        definition: NodeSpec | Graph,
        changes: InterfaceChanges,
        replaced_changes: InterfaceChanges | None = None,
    ) -> None:
        self.definition, self._changes = definition, changes
        self._replaced_changes = replaced_changes or InterfaceChanges()
        is_graph = isinstance(definition, Graph)
        settings = definition.parameters if is_graph else definition.settings  # type: ignore[union-attr]
        self.argument_names = {*definition.inputs, *settings}

    def resolve_argument(self, name: str) -> str:
        """Returns the definition's name for an input or a setting, or else `name`."""
        return _map_name(
            name, self._changes.arguments, self._replaced_changes.arguments, self.argument_names
        )

    def resolve_output(self, name: str) -> str:
        """Returns the definition's name for an output, or else `name`."""
        return _map_name(
            name, self._changes.outputs, self._replaced_changes.outputs, self.definition.outputs
        )

    def rename_arguments[T](self, arguments: Mapping[str, T]) -> dict[str, T]:
        """Renames the keys of `arguments`. A duplicate keeps its old key and fails validation."""
        renamed_arguments: dict[str, T] = {}
        for key, value in arguments.items():
            new_key = self.resolve_argument(key)
            is_duplicate = new_key in arguments or new_key in renamed_arguments
            renamed_arguments[key if is_duplicate else new_key] = value
        return renamed_arguments

    def get_output_renames(self) -> dict[str, str]:
        """Maps the output aliases that a wire may use to the definition's output names."""
        names = (*self._changes.outputs, *self._replaced_changes.outputs.values())
        return {name: resolved for name in names if (resolved := self.resolve_output(name)) != name}

    def get_omitted_outputs(self) -> set[str]:
        """Returns the replaced type's added outputs that `definition` does not have."""
        return {
            name
            for name in self._replaced_changes.added_outputs
            if self.resolve_output(name) not in self.definition.outputs
        }


def _map_name(
    name: str,
    renames: Mapping[str, str],
    replaced_renames: Mapping[str, str],
    current_names: Collection[str],
) -> str:
    if name in current_names:
        return name
    old_names = (
        old_name
        for old_name in replaced_renames
        if resolve_name(old_name, replaced_renames, {name}) == name
    )
    for candidate in name, *old_names:
        if (resolved := resolve_name(candidate, renames, current_names)) in current_names:
            return resolved
    return name
