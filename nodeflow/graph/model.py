"""The data model of a graph file.

Values are stored as unparsed text, and are parsed later by the declared type of the setting that
receives them. A node whose plugin is missing therefore survives a load and a save unchanged.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nodeflow.errors import SourceLocation

type Raw = str | list[Raw] | dict[str, Raw]
type KeyPath = tuple[str, ...]

FORMAT_VERSION = 1
GRAPH_FILE_SUFFIXES = (".yaml", ".yml")
NAME_PATTERN = re.compile(r"[^\W\d][\w-]*")
_REFERENCE = re.compile(rf"\$({NAME_PATTERN.pattern})")
_EMBEDDED_REFERENCE = re.compile(r"(?<!\$)\$\{?([^\W\d]\w*)")
_ESCAPED_REFERENCE = re.compile(rf"\$\$+{NAME_PATTERN.pattern}")


class TruncatedScalar(str):
    """A scalar such as `Clip #2`, where YAML parses a comment that may belong to the value."""

    comment = ""


@dataclass
class Node:
    """One instance of a node type or of a subgraph.

    Attributes:
        node_type: The name of a node or a graph, or the path of a graph file.
        values: The wires and settings, and optionally `bypass`, `lag`, `package` and `version`.
            On a subgraph, a dotted key such as `cut.smoothness` addresses an inner node.
    """

    node_type: str
    values: dict[str, Raw] = field(default_factory=dict)

    @property
    def package(self) -> str:
        """The package that the file records as the provider of the node type, if any."""
        return str(self.values.get("package", ""))


@dataclass
class Declaration:
    """A graph's parameter or input. It is required unless it has a default or is optional."""

    help: str = ""
    default: Raw | None = None
    optional: bool = False


@dataclass
class Comment:
    """The comment lines above a key, and the inline comment at the end of its line."""

    above: list[str] = field(default_factory=list)
    inline: str = ""


@dataclass
class Graph:
    """A document, or a subgraph defined in a document.

    Attributes:
        inputs: The input ports of the graph when it is used as a node. Nodes refer to inputs and
            parameters as `$name`.
        outputs: The wire that feeds each output port.
        graphs: The subgraphs that this graph defines.
        layout: Node positions and notes, which only the editor reads.
        comments: The comments by key path. The empty path maps to those at the end of the file.
        path: The source file. Relative paths are resolved against its directory.
        lines: The line number of every key path in the source file.
        key_path: The key path of this graph in the source file. It is empty for the document.
    """

    description: str = ""
    parameters: dict[str, Declaration] = field(default_factory=dict)
    inputs: dict[str, Declaration] = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    graphs: dict[str, Graph] = field(default_factory=dict)
    layout: dict[str, Raw] = field(default_factory=dict)
    comments: dict[KeyPath, Comment] = field(default_factory=dict)
    path: Path | None = field(default=None, compare=False)
    lines: dict[KeyPath, int] = field(default_factory=dict, compare=False, repr=False)
    key_path: KeyPath = field(default=(), compare=False, repr=False)

    @property
    def directory(self) -> Path:
        return (self.path.parent if self.path else Path()).absolute()

    def find_unused_parameters(self) -> list[str]:
        """Returns the parameters that no node references as `$name`."""
        referenced_names = {
            parse_reference(value)
            for node in self.nodes.values()
            for value in (node.node_type, *node.values.values())
        }
        return [name for name in self.parameters if name not in referenced_names]

    def get_source_location(self, *keys: str) -> SourceLocation:
        """Returns the location of the longest prefix of `keys` that the source file contains."""
        lines = (self.lines.get(self.key_path + keys[:count]) for count in range(len(keys), 0, -1))
        return SourceLocation(str(self.path or "graph"), next(filter(None, lines), None))


def parse_reference(value: object) -> str | None:
    """Returns `name` if `value` is the reference `$name`, and None otherwise."""
    match = _REFERENCE.fullmatch(value) if isinstance(value, str) else None
    return match[1] if match else None


def find_embedded_references(value: object) -> list[str]:
    """Returns the names that a shell would substitute, as in `${name}` or `out/$name.mp4`."""
    return _EMBEDDED_REFERENCE.findall(value) if isinstance(value, str) else []


def unescape_literal(value: Any) -> Any:
    """Converts the escape `$$name` to the text `$name`. Other values are returned unchanged."""
    return value[1:] if isinstance(value, str) and _ESCAPED_REFERENCE.fullmatch(value) else value


def convert_to_raw(value: Any) -> Raw:
    """Converts Python scalars, sequences and mappings to their representation in a graph file."""
    if isinstance(value, Mapping):
        return {str(key): convert_to_raw(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_raw(item) for item in value]
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
