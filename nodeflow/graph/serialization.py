"""Loads and saves graph files, and validates their structure."""

from collections.abc import Callable, Collection
from pathlib import Path

from nodeflow.errors import (
    MAX_DIAGNOSTICS_WITH_SUGGESTIONS,
    Diagnostic,
    GraphError,
    InputError,
    format_suggestion,
)
from nodeflow.graph import yaml_tree
from nodeflow.graph.model import (
    FORMAT_VERSION,
    NAME_PATTERN,
    Declaration,
    Graph,
    KeyPath,
    Node,
    Raw,
)
from nodeflow.sdk.locations import staged
from nodeflow.sdk.settings import Setting

MAX_FILE_BYTES = 8 * 2**20
_SECTIONS = ("description", "parameters", "inputs", "nodes", "outputs", "graphs", "layout")
_NULL_SCALARS = ("", "~", "null")
_OPTIONAL = Setting("optional", bool)


def load(path: str | Path) -> Graph:
    """Reads a graph file, without resolving node types or running plugin code."""
    path = Path(path)
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file: expected a graph file.")
        if (byte_count := path.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(
                f"{path} has {byte_count:,} bytes, which exceeds the limit of "
                f"{MAX_FILE_BYTES >> 20} MB for a graph."
            )
        return loads(path.read_text(encoding="utf-8-sig"), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. If it is a graph, save it as UTF-8.") from None


def loads(text: str, path: Path | None = None) -> Graph:
    """Parses a graph from `text`. `path` is used for relative paths and for source locations."""
    tree = yaml_tree.parse_yaml(text, str(path or "graph"))
    parser = _DocumentParser(Graph(path=path, lines=tree.lines))
    graph = parser.parse_document(tree.root)
    if parser.diagnostics:
        raise GraphError(parser.diagnostics)
    graph.comments = tree.comments
    return graph


def dumps(graph: Graph) -> str:
    root: dict[str, Raw] = {"nodeflow": str(FORMAT_VERSION), **_serialize_graph(graph)}
    return yaml_tree.emit_yaml(yaml_tree.Tree(root, comments=graph.comments))


def save(graph: Graph, path: str | Path) -> None:
    """Writes the file atomically, so that a failure leaves the previous contents intact."""
    with staged(Path(path).resolve()) as temporary_path:
        temporary_path.write_text(dumps(graph), encoding="utf-8")


def _serialize_graph(graph: Graph) -> dict[str, Raw]:
    sections: dict[str, Raw] = {
        "description": graph.description,
        "parameters": _serialize_declarations(graph.parameters),
        "inputs": _serialize_declarations(graph.inputs),
        "nodes": {
            name: {"node": node.node_type, **node.values} for name, node in graph.nodes.items()
        },
        "outputs": {**graph.outputs},
        "graphs": {name: _serialize_graph(subgraph) for name, subgraph in graph.graphs.items()},
        "layout": graph.layout,
    }
    return {name: section for name, section in sections.items() if section}


def _serialize_declarations(declarations: dict[str, Declaration]) -> Raw:
    section: dict[str, Raw] = {}
    for name, declaration in declarations.items():
        fields: dict[str, Raw] = {"help": declaration.help} if declaration.help else {}
        if declaration.default is not None:
            fields["default"] = declaration.default
        if declaration.optional:
            fields["optional"] = "true"
        section[name] = fields
    return section


class _DocumentParser:
    """Builds a `Graph` from a YAML tree, and collects a diagnostic for every structural error."""

    def __init__(self, source: Graph) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._source = source

    def parse_document(self, root: Raw) -> Graph:
        if not isinstance(root, dict) or "nodeflow" not in root:
            message = f"the file is not a graph: the line 'nodeflow: {FORMAT_VERSION}' is missing."
            self._add_diagnostic((), message)
            return Graph()
        version = self._parse_text(root.pop("nodeflow"), ("nodeflow",)).removesuffix(".0")
        if version != str(FORMAT_VERSION):
            hint = "Upgrade nodeflow to open it" if version.isdigit() else f"Write {FORMAT_VERSION}"
            self._add_diagnostic(
                ("nodeflow",),
                f"the file has format '{version}', but this version of nodeflow reads format "
                f"{FORMAT_VERSION}. {hint}.",
            )
            return Graph()
        return self._parse_graph(root, ())

    def _parse_graph(self, raw: Raw, path: KeyPath) -> Graph:
        fields = self._parse_mapping(raw, path, _SECTIONS)

        def parse_section[T](section: str, parse: Callable[[Raw, KeyPath], T]) -> dict[str, T]:
            entries = self._parse_mapping(fields.get(section, ""), (*path, section))
            for name in entries:
                if not NAME_PATTERN.fullmatch(name):
                    self._add_diagnostic(
                        (*path, section, name),
                        f"'{name}' is not a valid name: it must start with a letter, and contain "
                        "only letters, digits, - and _.",
                    )
            return {name: parse(value, (*path, section, name)) for name, value in entries.items()}

        graph = Graph(
            description=self._parse_text(fields.get("description", ""), (*path, "description")),
            parameters=parse_section("parameters", self._parse_declaration),
            inputs=parse_section("inputs", self._parse_declaration),
            nodes=parse_section("nodes", self._parse_node),
            outputs=parse_section("outputs", self._parse_text),
            graphs=parse_section("graphs", self._parse_graph),
            layout=self._parse_mapping(fields.get("layout", ""), (*path, "layout")),
            path=self._source.path,
            lines=self._source.lines,
            key_path=path,
        )
        for name in graph.inputs.keys() & graph.parameters.keys():
            message = f"'{name}' is both an input and a parameter."
            self._add_diagnostic((*path, "inputs", name), message)
        parameters_by_option: dict[str, str] = {}
        for name in graph.parameters:
            other_name = parameters_by_option.setdefault(name.replace("_", "-"), name)
            if other_name != name:
                message = f"'{name}' and '{other_name}' map to the same command-line option."
                self._add_diagnostic((*path, "parameters", name), message)
        return graph

    def _parse_declaration(self, raw: Raw, path: KeyPath) -> Declaration:
        if path[-2] == "parameters" and isinstance(raw, str) and raw not in _NULL_SCALARS:
            message = f"under '{path[-1]}', indent a line 'default: {raw:.40}', or 'help: ...'."
            self._add_diagnostic(path, message)
            return Declaration()
        fields = self._parse_mapping(raw, path, ("help", "default", "optional"))
        help_text = self._parse_text(fields.get("help", ""), path)
        declaration = Declaration(help_text, fields.get("default"))
        try:
            declaration.optional = _OPTIONAL.parse_value(fields.get("optional", False))
        except InputError as error:
            self._add_diagnostic((*path, "optional"), str(error))
        return declaration

    def _parse_node(self, raw: Raw, path: KeyPath) -> Node:
        values = self._parse_mapping(raw, path)
        if not values.get("node"):
            self._add_diagnostic(path, f"'{path[-1]}' has no node type. Add a line 'node: NAME'.")
        return Node(self._parse_text(values.pop("node", ""), (*path, "node")), values)

    def _parse_mapping(
        self, raw: Raw, path: KeyPath, allowed_keys: Collection[str] = ()
    ) -> dict[str, Raw]:
        """Returns `raw` as a mapping. If `allowed_keys` is empty, any key is allowed."""
        if not isinstance(raw, dict):
            if raw not in _NULL_SCALARS:
                example = f", such as '{next(iter(allowed_keys))}: ...'" if allowed_keys else ""
                message = f"'{path[-1]}' must contain indented 'name: value' lines{example}."
                self._add_diagnostic(path, message)
            return {}
        for key in raw:
            if allowed_keys and key not in allowed_keys:
                can_suggest = len(self.diagnostics) < MAX_DIAGNOSTICS_WITH_SUGGESTIONS
                hint = format_suggestion(key, allowed_keys) if can_suggest else ""
                self._add_diagnostic((*path, key), f"unknown key '{key}'.{hint}")
        return raw

    def _parse_text(self, raw: Raw, path: KeyPath) -> str:
        if isinstance(raw, str):
            return raw
        self._add_diagnostic(path, f"'{path[-1]}' must be a string, not a list or a mapping.")
        return ""

    def _add_diagnostic(self, path: KeyPath, message: str) -> None:
        self.diagnostics.append(Diagnostic(self._source.get_source_location(*path), message))
