"""Routes long wires around the nodes between their endpoints. Lengths are in canvas pixels."""

from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

from nodeflow.editor.document.graph_scope import GraphScope, PortRef
from nodeflow.editor.layout.auto_layout import (
    NODE_SPACING,
    NODE_WIDTH,
    Position,
    get_node_size,
    get_port_offset,
)

_NODE_CLEARANCE = 9  # The minimum distance from a routed wire to a node, in canvas pixels.
_WIRE_CLEARANCE = 6  # The minimum distance between wires from different outputs, in canvas pixels.
_MAX_OBSTACLES = 60  # A wire that passes more nodes is not routed, which bounds the time per wire.

type _Obstacle = tuple[int, int, int]
"""The left, top and bottom edges of a node."""


class Lane(NamedTuple):
    """The horizontal section of a routed wire."""

    source: PortRef
    left: float
    right: float
    y: float


def route_wires(scope: GraphScope, positions: dict[str, Position]) -> dict[PortRef, Lane]:
    """Returns the lane of every obstructed or feedback wire, by target.

    Wires from the same output use the same y coordinate where possible.
    """
    nodes_by_x = sorted(
        (x, y, y + get_node_size(scope.nodes[name])[1]) for name, (x, y) in positions.items()
    )
    endpoints = {
        target: _get_endpoints(scope, positions, source, target)
        for target, source in scope.wires.items()
    }
    lanes_by_column: dict[int, list[Lane]] = defaultdict(list)
    routes = {}
    # The longest wires are routed first, so that shorter ones can share their lanes.
    for target in sorted(endpoints, key=lambda ref: endpoints[ref][0][0] - endpoints[ref][1][0]):
        source, ((start_x, start_y), (end_x, end_y)) = scope.wires[target], endpoints[target]
        is_feedback = scope.nodes[target.node].inputs[target.port].mode == "previous"
        if is_backward := end_x < start_x:
            left, right = end_x, start_x
            obstacles = _select_obstacles(nodes_by_x, left, right) if is_feedback else []
        else:
            left, right = start_x + NODE_SPACING, end_x - NODE_SPACING
            obstacles = _select_obstacles(nodes_by_x, left - NODE_WIDTH, right)
        if right < left or not 0 < len(obstacles) <= _MAX_OBSTACLES:
            continue
        bands: list[tuple[float, float]] = [
            (top - _NODE_CLEARANCE, bottom + _NODE_CLEARANCE) for _, top, bottom in obstacles
        ]
        min_y, max_y = sorted((start_y, end_y))
        if not any(top < max_y and min_y < bottom for top, bottom in bands):
            continue
        if not is_backward:  # Shorten the lane to the horizontal extent of the obstacles.
            left = min(max(left, obstacles[0][0]), right)
            right = max(min(right, obstacles[-1][0] + NODE_WIDTH), left)
        columns = range(int(left) // NODE_WIDTH, int(right) // NODE_WIDTH + 1)
        parallel_lanes = {
            lane
            for column in columns
            for lane in lanes_by_column[column]
            if lane.left < right and left < lane.right
        }
        bands += [
            (lane.y - _WIRE_CLEARANCE, lane.y + _WIRE_CLEARANCE)
            for lane in parallel_lanes
            if lane.source != source
        ]
        shared_ys = {lane.y for lane in parallel_lanes if lane.source == source}
        routes[target] = Lane(source, left, right, _choose_detour(start_y, end_y, bands, shared_ys))
        for column in columns:
            lanes_by_column[column].append(routes[target])
    return routes


def _select_obstacles(nodes_by_x: list[_Obstacle], min_x: float, max_x: float) -> list[_Obstacle]:
    """Returns the nodes whose left edge is in the interval [`min_x`, `max_x`)."""
    return nodes_by_x[bisect_left(nodes_by_x, (min_x,)) : bisect_left(nodes_by_x, (max_x,))]


def _choose_detour(
    start_y: float, end_y: float, blocked_bands: list[tuple[float, float]], shared_ys: set[float]
) -> float:
    """Returns the y coordinate outside `blocked_bands` with the shortest vertical travel.

    The cost of `shared_ys`, which wires from the same output already use, is reduced.
    """

    def compute_cost(y: float) -> tuple[float, float, float]:
        travel = abs(y - start_y) + abs(y - end_y)
        return travel - NODE_SPACING * (y in shared_ys), abs(y - start_y), y

    candidates = {start_y, end_y, *shared_ys, *(edge for band in blocked_bands for edge in band)}
    ranked = sorted(candidates, key=compute_cost)
    return next(y for y in ranked if not any(top < y < bottom for top, bottom in blocked_bands))


def _get_endpoints(
    scope: GraphScope, positions: dict[str, Position], source: PortRef, target: PortRef
) -> tuple[tuple[float, float], tuple[float, float]]:
    """Returns the canvas coordinates of the ports `source` and `target`."""
    source_node, target_node = scope.nodes[source.node], scope.nodes[target.node]
    (source_x, source_y), (target_x, target_y) = positions[source.node], positions[target.node]
    source_offset = get_port_offset(list(source_node.outputs).index(source.port))
    target_offset = get_port_offset(list(target_node.inputs).index(target.port))
    start = source_x + get_node_size(source_node)[0], source_y + source_offset
    return start, (target_x, target_y + target_offset)
