"""The data types of a flattened graph, whose nodes have dotted names and parsed settings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from nodeflow.errors import (
    MAX_DIAGNOSTICS_WITH_SUGGESTIONS,
    Diagnostic,
    SourceLocation,
    format_suggestion,
)
from nodeflow.graph.keyframes import Keyframes
from nodeflow.sdk.spec import NodeSpec


class Origin(NamedTuple):
    """A key of a node, which may be dotted, or a parameter of the top-level graph.

    Attributes:
        path: The names of the subgraph nodes that lead to the graph that contains `node`.
        node: The node's name, or "" for a top-level parameter.
    """

    path: tuple[str, ...]
    node: str
    key: str


@dataclass(frozen=True)
class BoundArgument:
    """An unparsed value with the context that is needed to interpret it.

    Attributes:
        base_directory: The directory against which a relative path is resolved.
        prefix: The dotted prefix of the subgraph in which a wire's node name is resolved.
        role: Whether the value was passed to a graph as an input or as a parameter, if at all.
        embedded_parameter: A parameter that occurs inside the value, as in `out/$name.mp4`, where
            it is not substituted.
        is_parameter_unused: Whether no node references `embedded_parameter`, which indicates a
            mistake. In that case the parameter's bare name, without `$`, also counts as embedded.
        origins: The key that supplies the argument, followed by the keys that supply each parameter
            that it references. The last of them is unset if a default applies.
    """

    value: Any
    location: SourceLocation
    base_directory: Path
    prefix: str = ""
    role: Literal["input", "parameter"] | None = None
    embedded_parameter: str = ""
    is_parameter_unused: bool = False
    origins: tuple[Origin, ...] = ()


@dataclass(frozen=True)
class MissingArgument:
    """A parameter or input without a value. `diagnostic` is set if a value is required."""

    name: str
    diagnostic: Diagnostic | None = None
    is_top_level: bool = False
    origins: tuple[Origin, ...] = ()


type Argument = BoundArgument | MissingArgument
type Arguments = dict[str, Argument]


@dataclass(eq=False)
class FlatNode:
    """A node of a flattened graph.

    Attributes:
        name: The dotted name.
        is_disabled: Whether a missing value or a diagnostic prevents the node from running.
        missing_parameter: The top-level parameter whose absence disables the node, if any.
    """

    name: str
    spec: NodeSpec
    location: SourceLocation
    wires: dict[str, BoundArgument] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    animated: dict[str, Keyframes] = field(default_factory=dict)
    source_locations: dict[str, SourceLocation] = field(default_factory=dict)
    lag: int = 1
    bypass: bool = False
    is_disabled: bool = False
    missing_parameter: str = ""


@dataclass
class FlatGraph:
    """A graph with all subgraphs expanded.

    Attributes:
        subgraph_outputs: The output wires of every subgraph, by its dotted name. The name of the
            top-level graph is the empty string.
        input_names: The input names of every graph, by the dotted prefix of its nodes.
        unresolved_nodes: The dotted names of the nodes whose type could not be resolved.
        missing_parameters: The required parameters without a value. A parameter maps to True if
            only sinks need it.
        output_renames: By dotted node name, the node's output names by their alternative names.
        omitted_outputs: The dotted names of the outputs that a replacement node may omit.
        instance_renames: The current dotted name of every renamed node, by its old dotted name.
    """

    nodes: dict[str, FlatNode] = field(default_factory=dict)
    subgraph_outputs: dict[str, Arguments] = field(default_factory=dict)
    input_names: dict[str, list[str]] = field(default_factory=dict)
    unresolved_nodes: set[str] = field(default_factory=set)
    missing_parameters: dict[str, bool] = field(default_factory=dict)
    output_renames: dict[str, dict[str, str]] = field(default_factory=dict)
    omitted_outputs: set[str] = field(default_factory=set)
    instance_renames: dict[str, str] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def resolve_instance_name(self, dotted_name: str) -> str:
        """Replaces the old instance names in `dotted_name` with the current ones."""
        name = ""
        for segment in dotted_name.split("."):
            name = f"{name}.{segment}" if name else segment
            name = self.instance_renames.get(name, name)
        return name

    def add_diagnostic(self, location: SourceLocation, message: str, node_name: str) -> None:
        self.diagnostics.append(Diagnostic(location, message, node_name))

    def format_suggestion(self, name: str, candidates: Iterable[str]) -> str:
        """Returns a "Did you mean" sentence, or "" once the limit on suggestions is exceeded."""
        return format_suggestion(name, candidates) if self.can_suggest else ""

    @property
    def can_suggest(self) -> bool:
        return len(self.diagnostics) < MAX_DIAGNOSTICS_WITH_SUGGESTIONS
