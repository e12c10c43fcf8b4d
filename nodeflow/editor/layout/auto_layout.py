"""Layered graph layout: columns run left to right, and nodes align with their sources.

All lengths are in canvas pixels.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate

from nodeflow.editor.document.graph_scope import INPUTS, OUTPUTS, GraphScope, NodeModel, PortRef
from nodeflow.editor.layout.vertical_placement import Box, Link, compute_box_positions

type Position = tuple[int, int]

NODE_WIDTH, HEADER_HEIGHT, ROW_HEIGHT, THUMBNAIL_HEIGHT, NODE_SPACING = 136, 36, 17, 72, 44
_BOUNDARY_NODE_WIDTH = NODE_WIDTH * 3 // 4
_NODE_PADDING, _BOUNDARY_NODE_PADDING = 12, 8  # Total vertical padding, in canvas pixels.
_PORT_TOP_MARGIN = 3  # The gap between the header and the first port row, in canvas pixels.
_VERTICAL_SPACING = 22  # The gap between the nodes of a column, in canvas pixels.
# The height, in canvas pixels, reserved for one output's wires in the columns that they cross.
_LANE_HEIGHT = 8
# A wire that spans more columns has no lane, which keeps the layout time linear in the wire count.
_MAX_LANE_COLUMNS = 30
# The gap before a column widens with the number of wire bends in it, so that wires do not overlap.
_GAP_PER_WIRE, _MAX_COLUMN_GAP = 11, 150


def get_node_size(node: NodeModel) -> tuple[int, int]:
    """Returns the width and height of `node`."""
    height = HEADER_HEIGHT + ROW_HEIGHT * max(len(node.inputs), len(node.outputs))
    if node.name in (INPUTS, OUTPUTS):
        return _BOUNDARY_NODE_WIDTH, height + _BOUNDARY_NODE_PADDING
    return NODE_WIDTH, height + THUMBNAIL_HEIGHT + _NODE_PADDING


def get_port_offset(row_index: int) -> float:
    """Returns the vertical distance from the top of a node to the centre of a port."""
    return HEADER_HEIGHT + _PORT_TOP_MARGIN + ROW_HEIGHT * (row_index + 0.5)


def arrange_nodes(scope: GraphScope, names: Sequence[str]) -> dict[str, Position]:
    """Computes the top left corners of the named nodes, for a layout that starts at (0, 0)."""
    predecessors: dict[str, list[str]] = {name: [] for name in names}
    wires = {
        target: source
        for target, source in scope.wires.items()
        if target.node in predecessors and source.node in predecessors
    }
    for target, source in wires.items():
        if scope.nodes[target.node].inputs[target.port].mode != "previous":
            predecessors[target.node].append(source.node)
    columns = _assign_columns(predecessors)
    lefts = _compute_column_lefts(columns, wires)
    tops = compute_box_positions(*_create_boxes_and_links(scope, names, columns, wires))[
        : len(names)
    ]
    min_top = min(tops, default=0)
    return {
        name: (lefts[columns[name]], round(top - min_top))
        for name, top in zip(names, tops, strict=True)
    }


def shift_nodes_for_insertion(
    scope: GraphScope, positions: dict[str, Position], name: str
) -> dict[str, Position]:
    """Returns new positions for the inserted node `name` and the nodes that must shift right."""
    column_width = NODE_WIDTH + NODE_SPACING
    sources = (source.node for target, source in scope.wires.items() if target.node == name)
    left = max(positions[name][0], *(positions[source][0] + column_width for source in sources))
    consumer_left = min(positions[target.node][0] for target in scope.get_outgoing_wires(name))
    shift = max(0, left + column_width - consumer_left)
    upstream_nodes = scope.find_upstream_nodes(name)
    shifted_positions = {
        node: (x + shift, y)
        for node, (x, y) in positions.items()
        if x >= consumer_left and node not in upstream_nodes
    }
    return shifted_positions | {name: (left, positions[name][1])}


def _assign_columns(predecessors: dict[str, list[str]]) -> dict[str, int]:
    """Assigns every node a column after its sources and as close as possible to its consumers.

    Cycles are broken by removing edges from `predecessors`.
    """
    while True:
        try:
            order = list(TopologicalSorter(predecessors).static_order())
            break
        except CycleError as error:
            source, consumer = error.args[1][:2]
            predecessors[consumer].remove(source)
    columns: dict[str, int] = {}
    for name in order:
        columns[name] = max((columns[source] + 1 for source in predecessors[name]), default=0)
    consumer_columns: dict[str, int] = {}
    for name in reversed(order):
        if name != INPUTS:
            columns[name] = consumer_columns.get(name, columns[name] + 1) - 1
        column = columns[name]
        for source in predecessors[name]:
            consumer_columns[source] = min(consumer_columns.get(source, column), column)
    return columns


def _compute_column_lefts(columns: dict[str, int], wires: dict[PortRef, PortRef]) -> list[int]:
    """Returns the x coordinate of every column."""
    turns = {(columns[target.node] - 1, source) for target, source in wires.items()}
    turns |= {(columns[source.node], source) for source in wires.values()}
    turn_counts = Counter(column for column, _ in turns)
    widths = (
        NODE_WIDTH + min(max(turn_counts[column] * _GAP_PER_WIRE, NODE_SPACING), _MAX_COLUMN_GAP)
        for column in range(max(columns.values(), default=0))
    )
    return list(accumulate(widths, initial=0))


def _create_boxes_and_links(
    scope: GraphScope, names: Sequence[str], columns: dict[str, int], wires: dict[PortRef, PortRef]
) -> tuple[tuple[Box, ...], tuple[Link, ...]]:
    """Returns a box for every node in `names`, followed by one per lane for the long wires.

    A lane is a straight corridor through the columns that the wires of one output cross.
    """
    indices = {name: index for index, name in enumerate(names)}
    boxes = [
        Box(
            range(columns[name], columns[name] + 1),
            get_node_size(scope.nodes[name])[1] + _VERTICAL_SPACING,
        )
        for name in names
    ]

    def get_offset(port_ref: PortRef, ports: Iterable[str]) -> float:
        return _VERTICAL_SPACING / 2 + get_port_offset(list(ports).index(port_ref.port))

    links: list[Link] = []
    lanes: dict[PortRef, int] = {}
    for target, source in wires.items():
        source_offset = get_offset(source, scope.nodes[source.node].outputs)
        target_offset = get_offset(target, scope.nodes[target.node].inputs)
        start, end = columns[source.node], columns[target.node]
        crossed = range(start + 1, end) if start < end else range(end, start + 1)
        if not 0 < len(crossed) <= _MAX_LANE_COLUMNS:
            offset = source_offset - target_offset
            links.append(Link(indices[source.node], indices[target.node], offset))
            continue
        if (lane := lanes.setdefault(source, len(boxes))) == len(boxes):
            boxes.append(Box(crossed, _LANE_HEIGHT))
            links.append(Link(indices[source.node], lane, source_offset - _LANE_HEIGHT / 2))
        span = boxes[lane].columns
        span = range(min(span.start, crossed.start), max(span.stop, crossed.stop))
        boxes[lane] = Box(span, _LANE_HEIGHT)
        links.append(Link(lane, indices[target.node], _LANE_HEIGHT / 2 - target_offset))
    return tuple(boxes), tuple(links)
