"""Reads and writes the document's `layout` block: node positions, notes and backdrops."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from nodeflow.editor.document.graph_scope import GraphScope
from nodeflow.editor.layout.auto_layout import NODE_SPACING, Position, arrange_nodes, get_node_size
from nodeflow.graph.model import Graph, Raw

NOTE_PREFIX = "~"
"""The prefix of note names. It is invalid in node names, so the two cannot collide."""

_MAX_COORDINATE = 1e7  # Canvas pixels. A larger stored value is treated as invalid.


@dataclass(frozen=True)
class Note:
    """A text box on the canvas. A backdrop is drawn behind nodes, and they move with it."""

    text: str
    box: tuple[int, ...]  # Left, top, width and height, in canvas pixels.
    is_backdrop: bool = False
    colour: str = ""


def get_positions(scope: GraphScope) -> dict[str, Position]:
    """Returns all node positions. Nodes without a stored one are arranged below the others."""
    section = _get_section(scope.graph, "nodes")
    stored_positions = {
        name: (coordinates[0], coordinates[1])
        for name in scope.nodes
        if (coordinates := _parse_coordinates(section.get(name), 2))
    }
    if len(stored_positions) == len(scope.nodes):
        return stored_positions
    bottoms = (y + get_node_size(scope.nodes[name])[1] for name, (_, y) in stored_positions.items())
    top = max((bottom + NODE_SPACING for bottom in bottoms), default=0)
    arranged = arrange_nodes(scope, [name for name in scope.nodes if name not in stored_positions])
    return stored_positions | {name: (x, y + top) for name, (x, y) in arranged.items()}


def store_positions(graph: Graph, new_positions: Mapping[str, tuple[float, float] | None]) -> None:
    """Stores rounded positions by node name. A position of None deletes the stored one."""
    changes: dict[str, Raw | None] = {
        name: [str(round(coordinate)) for coordinate in position] if position else None
        for name, position in new_positions.items()
    }
    _update_section(graph, "nodes", changes)


def get_notes(graph: Graph) -> dict[str, Note]:
    """Returns the valid notes and backdrops of `graph` by prefixed name."""
    notes_by_name = {}
    for key, raw in _get_section(graph, "notes").items():
        if isinstance(raw, dict) and (box := _parse_coordinates(raw.get("box"), 4)):
            text, colour = str(raw.get("text", "")), str(raw.get("colour", ""))
            is_backdrop = raw.get("backdrop") == "true"
            notes_by_name[NOTE_PREFIX + key] = Note(text, box, is_backdrop, colour)
    return notes_by_name


def store_note(graph: Graph, name: str | None, note: Note | None) -> str:
    """Stores `note` and returns its name, which is generated if `name` is None.

    If `note` is None, the named note is deleted.
    """
    used_keys = _get_section(graph, "notes")
    unused_keys = (key for key in map(str, count(1)) if key not in used_keys)
    key = name.removeprefix(NOTE_PREFIX) if name else next(unused_keys)
    raw: dict[str, Raw] | None = None
    if note:
        raw = {"text": note.text, "box": [str(coordinate) for coordinate in note.box]}
        raw |= {"backdrop": "true"} if note.is_backdrop else {}
        raw |= {"colour": note.colour} if note.colour else {}
    _update_section(graph, "notes", {key: raw})
    return NOTE_PREFIX + key


def _get_section(graph: Graph, name: str) -> dict[str, Raw]:
    section = graph.layout.get(name)
    return section if isinstance(section, dict) else {}


def _update_section(graph: Graph, name: str, changes: Mapping[str, Raw | None]) -> None:
    """Merges `changes` into a section. None deletes a key, and an empty section is deleted."""
    entries = {**_get_section(graph, name), **changes}
    graph.layout[name] = {key: raw for key, raw in entries.items() if raw is not None}
    if not graph.layout[name]:
        del graph.layout[name]


def _parse_coordinates(raw: Raw | None, expected_length: int) -> tuple[int, ...] | None:
    """Parses a list of numbers. Returns None if it is invalid, so that the graph can be opened."""
    try:
        coordinates = [float(str(item)) for item in raw] if isinstance(raw, list) else []
    except ValueError:
        return None
    is_in_range = all(abs(coordinate) < _MAX_COORDINATE for coordinate in coordinates)
    is_valid = len(coordinates) == expected_length and is_in_range
    return tuple(map(round, coordinates)) if is_valid else None
