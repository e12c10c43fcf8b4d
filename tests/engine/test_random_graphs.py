"""Property tests that compare the engine with a sequential reference on random graphs."""

import threading
from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st

from nodeflow import Cancelled, NodeError
from nodeflow.engine.session import Session
from support import stub_nodes

FRAME_COUNT = 12


@dataclass
class RandomNode:
    """A stub node. `a` and `b` are the indices of its input nodes, and index 0 is the source."""

    node_type: str
    a: int
    b: int
    parameter: int

    def __str__(self):
        settings_text = {
            "add": f", b: n{self.b}",
            "rarely": f", other: n{self.b}, every: {self.parameter}",
            "add_previous": f", earlier: n{self.b}, lag: {self.parameter}",
            "fail": f", at: {3 * self.parameter}",
            "dawdle": ", seconds: 0.0005",
        }
        return f"{{node: {self.node_type}, a: n{self.a}{settings_text.get(self.node_type, '')}}}"


@st.composite
def generate_graphs(draw):
    node_count, nodes, stateless = draw(st.integers(1, 9)), {}, [0]
    for n in range(1, node_count + 1):
        node_type = draw(
            st.sampled_from(["add", "running_sum", "add_previous", "rarely", "dawdle", "fail"])
        )
        a = n - draw(st.integers(1, n))
        choices = {"add_previous": range(node_count + 1), "rarely": stateless[:]}.get(
            node_type, range(n)
        )
        node = nodes[n] = RandomNode(
            node_type, a, draw(st.sampled_from(choices)), draw(st.integers(1, 4))
        )
        if node_type not in ("running_sum", "add_previous") and {node.a, node.b} <= {*stateless}:
            stateless.append(n)
    return nodes


class SimulatedFailure(Exception):
    """The reference evaluation reached a `fail` node's trigger value."""


def evaluate_reference(nodes):
    """Yields the last node's frames sequentially, until a node fails."""
    reachable, pending = set(), [len(nodes)]
    while pending:
        if (n := pending.pop()) and n not in reachable:
            reachable.add(n)
            node = nodes[n]
            pending += (
                [node.a, node.b]
                if node.node_type in ("add", "rarely", "add_previous")
                else [node.a]
            )
    memo = {}

    def evaluate_node(n, frame):
        if n == 0:
            return frame
        if (n, frame) not in memo:
            node = nodes[n]
            result = evaluate_node(node.a, frame)
            if node.node_type == "add":
                result += evaluate_node(node.b, frame)
            elif node.node_type == "running_sum" and frame:
                result += memo[n, frame - 1]
            elif node.node_type == "add_previous" and frame >= node.parameter:
                result += evaluate_node(node.b, frame - node.parameter)
            elif node.node_type == "rarely" and result % node.parameter == 0:
                result = evaluate_node(node.b, frame)
            elif node.node_type == "fail" and result == 3 * node.parameter:
                raise SimulatedFailure
            memo[n, frame] = result
        return memo[n, frame]

    unconditional_nodes = [
        n for n in reachable if nodes[n].node_type in ("running_sum", "add_previous")
    ]
    unconditional_nodes += [nodes[n].b for n in reachable if nodes[n].node_type == "add_previous"]
    for frame in range(FRAME_COUNT):
        try:
            yield [evaluate_node(n, frame) for n in (*unconditional_nodes, len(nodes))][-1]
        except SimulatedFailure:
            return


def plan_last_output(nodes):
    rows = [
        f"n0: {{node: count, length: {FRAME_COUNT}}}",
        *(f"n{n}: {node}" for n, node in nodes.items()),
    ]
    plan = stub_nodes.make_stub_plan("\n".join(rows))
    plan.check_validity()
    return plan.get_ref(f"n{len(nodes)}")


@settings(max_examples=150)
@given(generate_graphs(), st.integers(1, 5), st.none() | st.floats(0, 0.004))
def test_thread_pool_matches_reference_or_stops_without_leaking_threads(
    nodes, threads, cancel_after
):
    expected, ref = list(evaluate_reference(nodes)), plan_last_output(nodes)
    initial_threads, cancel = set(threading.enumerate()), threading.Event()
    frames, raised_error = [], None
    timer = threading.Timer(cancel_after or 0, cancel.set if cancel_after is not None else list)
    with Session(threads=threads) as session:
        timer.start()
        try:
            for frame in session.stream_frames([ref], cancel=cancel):
                frames += frame.values
        except (Cancelled, NodeError) as error:
            raised_error = error
    timer.join()
    assert set(threading.enumerate()) <= initial_threads
    if isinstance(raised_error, Cancelled):
        assert cancel.is_set()
        assert frames == expected[: len(frames)]
    else:
        assert frames == expected
        assert (raised_error.frame if raised_error else FRAME_COUNT) == len(expected)


@given(
    generate_graphs(), st.lists(st.integers(0, FRAME_COUNT - 1)), st.sampled_from([1, 9000, 10**6])
)
def test_random_access_matches_reference(nodes, order, memory):
    expected = list(evaluate_reference(nodes))
    order = [frame for frame in order if frame < len(expected)]
    with Session(memory=memory) as session:
        clip = session.get_value(plan_last_output(nodes))
        assert [clip[frame] for frame in order] == [expected[frame] for frame in order]
