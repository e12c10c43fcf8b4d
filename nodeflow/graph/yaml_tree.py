"""Converts between YAML text and a tree of strings, preserving line numbers and comments.

Scalars are not interpreted: `no`, `010` and `16:9` remain strings.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NoReturn

import yaml

from nodeflow.errors import Diagnostic, GraphError, SourceLocation
from nodeflow.graph.model import Comment, KeyPath, Raw, TruncatedScalar
from nodeflow.graph.yaml_errors import HINTS_BY_CHARACTER, create_syntax_diagnostic

MAX_DEPTH = 64
MAX_VALUES = 1_000_000  # The maximum value count of a document, with every alias expanded.

_CHARACTERS_PER_VALUE = 16  # Long strings count as several values, so MAX_VALUES bounds memory.
_UNLIMITED_LINE_WIDTH = 2**30  # A width in characters at which the emitter never wraps a line.
_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
# A `#` without a following space may be part of a value, as in `#00ff00` or `Clip #2`.
_COMMENT_AS_VALUE = re.compile(r"\s*(#[^\s#]+)")
_COMMENT_AS_SUFFIX = re.compile(r" (#[^\s#].*)")


@dataclass
class Tree:
    """A parsed YAML document, with its line numbers and comments by key path."""

    root: Raw
    lines: dict[KeyPath, int] = field(default_factory=dict)
    comments: dict[KeyPath, Comment] = field(default_factory=dict)


def parse_yaml(text: str, source: str) -> Tree:
    """Parses one YAML document. Raises `GraphError`, with `source` as the file name, if invalid."""
    rows = _LINE_BREAK.split(text)
    try:
        builder = _TreeBuilder(yaml.parse(text, yaml.CBaseLoader), rows, source)
        root = builder.build_document()
        comments = _collect_comments(text, rows, builder.lines) if "#" in text else {}
    except yaml.MarkedYAMLError as error:
        raise GraphError([create_syntax_diagnostic(error, rows, source)]) from None
    except yaml.reader.ReaderError as error:
        message = f"the file is not YAML text: {error.reason}."
        raise GraphError([Diagnostic(SourceLocation(source), message)]) from None
    return Tree(root, builder.lines, comments)


def count_values(value: object) -> int:
    """Returns the size of `value` in the unit of `MAX_VALUES`."""
    if isinstance(value, dict):
        return 1 + sum(
            len(str(key)) // _CHARACTERS_PER_VALUE + count_values(item)
            for key, item in value.items()
        )
    if isinstance(value, list):
        return 1 + sum(map(count_values, value))
    return 1 + len(value) // _CHARACTERS_PER_VALUE if isinstance(value, str) else 1


def emit_yaml(tree: Tree) -> str:
    """Serializes `tree` with its comments. Comments whose key no longer exists are dropped."""
    root = _create_yaml_node(tree.root)
    text = str(
        yaml.serialize(root, Dumper=_Dumper, allow_unicode=True, width=_UNLIMITED_LINE_WIDTH)
    )
    if not tree.comments:
        return text
    rows = _LINE_BREAK.split(text)
    for path, line in parse_yaml(text, "graph").lines.items():
        if comment := tree.comments.get(path):
            row = rows[line - 1]
            indent = row[: len(row) - len(row.lstrip())]
            above = "".join(f"{indent}{comment_line}\n" for comment_line in comment.above)
            # With a one-space separator, the value is reloaded as a `TruncatedScalar`.
            separator = " " if isinstance(_get_value(tree.root, path), TruncatedScalar) else "  "
            rows[line - 1] = above + row + (separator + comment.inline if comment.inline else "")
    return "\n".join([*rows[:-1], *tree.comments.get((), Comment()).above, ""])


def _get_value(value: Any, path: KeyPath) -> Any:
    for key in path:
        value = value[int(key) if isinstance(value, list) else key]
    return value


class _Dumper(yaml.BaseDumper):
    """Indents the items of a block sequence below their key."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def _create_yaml_node(value: Raw) -> yaml.Node:
    if isinstance(value, dict):
        pairs = [(_create_yaml_node(key), _create_yaml_node(item)) for key, item in value.items()]
        return yaml.MappingNode("tag:yaml.org,2002:map", pairs, flow_style=not value)
    if isinstance(value, list):
        is_flat = all(isinstance(item, str) for item in value)
        items = list(map(_create_yaml_node, value))
        return yaml.SequenceNode("tag:yaml.org,2002:seq", items, flow_style=is_flat)
    # Double quotes keep a multi-line value on one line, so that an inline comment can follow it.
    needs_quotes = not value or value == "<<" or "\xa0" in value or _LINE_BREAK.search(value)
    return yaml.ScalarNode("tag:yaml.org,2002:str", value, style='"' if needs_quotes else None)


class _TreeBuilder:
    """Builds a tree from parser events, and enforces `MAX_DEPTH` and `MAX_VALUES`."""

    def __init__(self, events: Iterator[Any], rows: list[str], source: str) -> None:
        self.lines: dict[KeyPath, int] = {}
        self._events, self._rows, self._source = events, rows, source
        self._anchors: dict[str, tuple[Raw, int, int]] = {}  # Anchor name to (value, size, depth).
        self._value_count = self._max_depth = 0

    def build_document(self) -> Raw:
        roots: list[Raw] = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and getattr(event, "value", None) != "":
                if roots:
                    self._raise_error(event, "expected one YAML document, but found a second one.")
                roots.append(self._build_value(event, ()))
        return roots[0] if roots else {}

    def _build_value(self, event: Any, path: KeyPath) -> Raw:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                hint = HINTS_BY_CHARACTER["*"]
                self._raise_error(event, f"no anchor is named '{event.anchor}'. {hint}")
            value, size, depth = self._anchors[event.anchor]
            self._accumulate_size(event, size, len(path) + depth)
            return deepcopy(value)
        if event.tag and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|bool)", event.tag):
            message = f"the tag {event.tag} is not allowed: expected str, int, float or bool."
            self._raise_error(event, message)
        initial_count, outer_max_depth, self._max_depth = self._value_count, self._max_depth, 0
        self._accumulate_size(event, 1, len(path))
        if isinstance(event, yaml.MappingStartEvent):
            value = self._build_mapping(path)
        elif isinstance(event, yaml.SequenceStartEvent):
            items = enumerate(self._read_events_until(yaml.SequenceEndEvent))
            value = [self._build_value(item, (*path, str(index))) for index, item in items]
        else:
            value = self._build_scalar(event)
            self._accumulate_size(event, count_values(value) - 1, len(path))
        if event.anchor:
            size, depth = self._value_count - initial_count, self._max_depth - len(path)
            self._anchors[event.anchor] = value, size, depth
        self._max_depth = max(outer_max_depth, self._max_depth)
        return value

    def _build_scalar(self, event: Any) -> str:
        if event.style:
            return str(event.value)
        row, end_column = self._rows[event.end_mark.line], event.end_mark.column
        if not event.value and (match := _COMMENT_AS_VALUE.match(row, end_column)):
            self._raise_error(event, f"# starts a comment. Put the value in quotes: '{match[1]}'.")
        if match := _COMMENT_AS_SUFFIX.match(row, end_column):
            value = TruncatedScalar(event.value)
            value.comment = match[1].rstrip()
            return value
        return str(event.value)

    def _build_mapping(self, path: KeyPath) -> Raw:
        explicit_entries: dict[str, Raw] = {}
        merged_entries: dict[str, Raw] = {}
        for event in self._read_events_until(yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                self._raise_error(event, "a key must be a string. Quote text that contains { or [.")
            key = event.value
            if "\xa0" in key and not event.style:
                hint = HINTS_BY_CHARACTER["\xa0"]
                self._raise_error(event, f"{key!r:.60} is not a valid key. {hint}")
            key_path = (*path, key)
            self._accumulate_size(event, len(key) // _CHARACTERS_PER_VALUE, len(path))
            if key in explicit_entries:
                message = f"duplicate key '{key}': it is already on line {self.lines[key_path]}."
                self._raise_error(event, message)
            self.lines[key_path] = event.start_mark.line + 1  # type: ignore[union-attr]
            value = self._build_value(next(self._events), key_path)
            if key != "<<" or event.style:
                explicit_entries[key] = value
                continue
            for mapping in value if isinstance(value, list) else [value]:
                if not isinstance(mapping, dict):
                    self._raise_error(event, "the merge key << accepts only mappings.")
                for name, item in mapping.items():
                    merged_entries.setdefault(name, item)
        return merged_entries | explicit_entries

    def _read_events_until(self, end_event_type: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end_event_type):
            yield event

    def _accumulate_size(self, event: Any, value_count: int, depth: int) -> None:
        self._value_count += value_count
        self._max_depth = max(self._max_depth, depth)
        if depth > MAX_DEPTH:
            message = f"the value is nested deeper than the limit of {MAX_DEPTH} levels."
            self._raise_error(event, message)
        if self._value_count > MAX_VALUES:
            self._raise_error(event, f"the file exceeds the limit of {MAX_VALUES:,} values.")

    def _raise_error(self, event: Any, message: str) -> NoReturn:
        location = SourceLocation(self._source, event.start_mark.line + 1)
        raise GraphError([Diagnostic(location, message)])


def _collect_comments(
    text: str, rows: list[str], lines: dict[KeyPath, int]
) -> dict[KeyPath, Comment]:
    """Attaches every comment to the key on its line, or else to the next key."""
    # Maps a row index to the end column of its last token, after which a comment can start.
    token_end_columns: dict[int, int] = {}
    tokens: Iterator[Any] = yaml.scan(text, yaml.CBaseLoader)
    for token in tokens:
        start, end = token.start_mark, token.end_mark
        if (start.line, start.column) != (end.line, end.column):
            token_end_columns |= {index: len(rows[index]) for index in range(start.line, end.line)}
            token_end_columns[end.line] = end.column
    paths_by_line = {line: path for path, line in reversed(lines.items())}
    key_lines = sorted(paths_by_line)
    comments: dict[KeyPath, Comment] = {}
    for row_index, row in enumerate(rows):
        comment_text = row[token_end_columns.get(row_index, 0) :].strip()
        if comment_text.startswith("#"):
            key_index = bisect_left(key_lines, row_index + 1)
            path = paths_by_line[key_lines[key_index]] if key_index < len(key_lines) else ()
            comment = comments.setdefault(path, Comment())
            if row_index + 1 in paths_by_line:
                comment.inline = comment_text
            else:
                comment.above.append(comment_text)
    return comments
