"""Measures the engine's overhead per node and frame, and compares it with the limit.

The nodes are no-ops, so all measured time is spent in the engine, with the GIL held.
"""

import sys
import time
from itertools import product
from typing import NamedTuple

import numpy as np
from bench import print_table

from nodeflow import Clip, Matte, Pose, Previous, Time, Timeline, node
from nodeflow.engine.plan import make_plan
from nodeflow.engine.session import Session
from nodeflow.graph.library import Library
from nodeflow.graph.serialization import loads
from nodeflow.plugins.registry import Plugin, Registry

MAX_OVERHEAD_MICROSECONDS = 20
NODE_COUNT, FRAME_COUNT = 25, 2000
MATTE, POSE = np.zeros((4, 4), np.uint8), Pose(np.eye(3), 1)
NODE_TYPES = {
    "stateless": "return_input",
    "two outputs": "return_two_outputs",
    "stateful": "stateful_identity",
    "feedback": "ignore_feedback",
}


class MatteAndPose(NamedTuple):
    matte: Matte
    pose: Pose


@node
def generate_mattes() -> Clip[Matte]:
    return Clip(lambda _: MATTE, Timeline(FRAME_COUNT))


@node
def return_input(first: Matte, second: Matte, *, amount: float = 1) -> Matte:
    return first


@node
def return_two_outputs(
    first: Matte, second: Matte, time: Time, *, amount: float = 1
) -> MatteAndPose:
    return MatteAndPose(first, POSE)


@node
class StatefulIdentity:
    def __call__(self, first: Matte, second: Matte, *, amount: float = 1) -> Matte:
        return first


@node
def ignore_feedback(first: Matte, second: Previous[Matte], *, amount: float = 1) -> Matte:
    return first


def build_chain_graph(node_type):
    lines = ["nodeflow: 1", "nodes:", "  n0: {node: generate_mattes}"]
    for index in range(1, NODE_COUNT + 1):
        inputs = f"first: n{index - 1}, second: n{index if node_type == 'ignore_feedback' else 0}"
        lines.append(f"  n{index}: {{node: {node_type}, {inputs}, amount: 2}}")
    return loads("\n".join(lines))


def measure_overhead(node_type, thread_count):
    """Returns the wall and CPU microseconds per node and frame, as the minimum of three runs."""
    registry = Registry()
    registry.add_plugin(Plugin("engine"), lambda: sys.modules[__name__])
    output = make_plan(build_chain_graph(node_type), Library(registry)).get_ref(f"n{NODE_COUNT}")
    durations = []
    for _ in range(3):
        with Session(threads=thread_count) as session:
            start = np.array([time.perf_counter(), time.process_time()])
            assert sum(1 for _ in session.stream([output])) == FRAME_COUNT
            durations.append([time.perf_counter(), time.process_time()] - start)
    return (np.min(durations, axis=0) * 1e6 / NODE_COUNT / FRAME_COUNT).tolist()


def main():
    rows = []
    for (label, node_type), thread_count in product(NODE_TYPES.items(), (1, 2)):
        wall_time, cpu_time = measure_overhead(node_type, thread_count)
        ratio = wall_time / MAX_OVERHEAD_MICROSECONDS
        rows.append((label, thread_count, wall_time, cpu_time, ratio))
    header = "threads", "wall, µs", "CPU, µs", f"wall / {MAX_OVERHEAD_MICROSECONDS} µs"
    print_table([f"{NODE_COUNT} nodes", *header], rows)


if __name__ == "__main__":
    main()
