"""Node positions and wire routes for graphs without a valid stored layout."""

from itertools import combinations

import pytest

from nodeflow.editor.document.graph_scope import GraphScope
from nodeflow.editor.layout import stored_layout
from nodeflow.editor.layout.auto_layout import NODE_SPACING, NODE_WIDTH, get_node_size
from nodeflow.editor.layout.edge_routing import route_wires
from nodeflow.editor.layout.vertical_placement import Box, Link, compute_box_positions
from nodeflow.graph.library import Library
from nodeflow.graph.serialization import loads
from nodeflow.plugins.registry import get_installed_registry


@pytest.mark.parametrize("graph_name", get_installed_registry().graphs)
def test_layout_runs_left_to_right_without_overlaps(graph_name):
    library = Library()
    scope = GraphScope(library.open(graph_name), library)
    positions = stored_layout.get_positions(scope)
    lefts = {node: x for node, (x, _) in positions.items()}
    tops = {node: y for node, (_, y) in positions.items()}
    bottoms = {node: top + get_node_size(scope.nodes[node])[1] for node, top in tops.items()}
    for first, second in combinations(positions, 2):
        is_vertically_disjoint = bottoms[first] < tops[second] or bottoms[second] < tops[first]
        horizontal_distance = abs(lefts[first] - lefts[second])
        assert is_vertically_disjoint or horizontal_distance >= NODE_WIDTH + NODE_SPACING
    routes = route_wires(scope, positions)
    for target, source in scope.wires.items():
        left, right = lefts[source.node], lefts[target.node]
        assert left < right or scope.nodes[target.node].inputs[target.port].mode == "previous"
        for node in positions if target in routes else ():
            is_between_endpoints = left < lefts[node] < right
            assert not (is_between_endpoints and tops[node] <= routes[target].y <= bottoms[node])


def test_layout_tolerates_cycle_and_invalid_positions():
    graph = loads("""
nodeflow: 1
nodes: {a: {node: blur, picture: b}, b: {node: blur, picture: a}, c: {node: blur}}
layout: {nodes: {a: [nan, 3], b: left, c: [10, 20]}}
""")
    positions = stored_layout.get_positions(GraphScope(graph, Library()))
    assert positions["c"] == (10, 20)
    assert len(set(positions.values())) == 3


def test_placement_minimizes_link_offsets_without_box_overlap():
    node_boxes = [Box(range(column, column + 1), 100) for column in range(3)]
    links = Link(0, 1, 0), Link(1, 2, 0), Link(0, 3, 20), Link(3, 2, -20)
    tops = compute_box_positions((*node_boxes, Box(range(1, 2), 8)), links)
    assert tops[3] + 8 <= tops[1] or tops[1] + 100 <= tops[3]
    # The two paths must diverge by 28 pixels at both ends to avoid an overlap.
    assert sum(abs(tops[second] - tops[first] - offset) for first, second, offset in links) == 56


def test_placement_stacks_very_large_column():
    assert compute_box_positions((Box(range(1), 10),) * 5000, ()) == tuple(range(0, 50_000, 10))
