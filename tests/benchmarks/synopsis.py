"""Measures the two synopsis solvers against their limits, and end-to-end runs at 720p.

python tests/benchmarks/synopsis.py [CLIP]

The end-to-end runs use CLIP, or by default the demo clip at two lengths.
"""

import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from bench import NODEFLOW, get_footage, measure_command, print_table

from nodeflow_nodes import synopsis
from nodeflow_nodes.media import read
from nodeflow_nodes.synopsis.analysis.boundaries import BOUNDARY_POINT_COUNT, CONTOUR_VERTEX_COUNT
from nodeflow_nodes.synopsis.analysis.part_graph import Joint, PartGraph

SHORT_FRAME_COUNT, LONG_FRAME_COUNT = 240, 2400


def create_part_graph(frame_count):
    """Returns an oscillating body with two limbs that move alternately and periodically touch."""
    rng, t = np.random.default_rng(0), np.arange(frame_count)
    active_part = t // 60 % 3
    speeds = 0.02 * (active_part == np.arange(3)[:, None]) * np.sin(np.pi * t / 30) ** 2
    speeds += rng.uniform(0, 0.001, speeds.shape)
    centres, radius = 0.9 + 0.5j + 0.05 * np.sin(t / 50), 0.2 + 0.02 * np.sin(t / 17)[:, None]
    contours = centres[:, None] + radius * np.exp(
        2j * np.pi * np.arange(CONTOUR_VERTEX_COUNT) / CONTOUR_VERTEX_COUNT
    )
    arc = np.linspace(-0.2, 0.2, BOUNDARY_POINT_COUNT) * (1 + 0.3 * np.sin(t / 7))[:, None]
    curves = [centres[:, None] + side * radius * np.exp(1j * arc) for side in (1, -1)]
    joints = tuple(Joint(k + 1, 0, curves[k], contours, centres, 0.0 * t) for k in range(2))
    areas, contacts = np.array([0.12, 0.02, 0.02]), {(1, 2): t % 400 > 380}
    thumbnails = np.zeros((3, frame_count, 1), np.uint8)
    return PartGraph(
        ("body", "a", "b"), speeds, areas, joints, (1, 2, 0), contacts, thumbnails, 0.005
    )


def assemble_parts(part_graph, output_length):
    schedule = synopsis.schedule_parts(output_length, part_graph)
    return synopsis.lbp_assembler(synopsis.assembly_problem(schedule, part_graph))


def measure_min_seconds(function):
    return min(timeit.repeat(function, number=1, repeat=5))


def measure_assembling(frame_count, output_length):
    part_graph = create_part_graph(frame_count)
    return measure_min_seconds(lambda: assemble_parts(part_graph, output_length))


def measure_stitching(frame_count, output_length):
    part_graph = create_part_graph(frame_count)
    plan = assemble_parts(part_graph, output_length)
    return measure_min_seconds(
        lambda: synopsis.lm_stitcher(synopsis.stitching_problem(plan, part_graph))
    )


def measure_solvers():
    """Yields one table row per solver."""
    for name, measure_solver, frame_count, output_length, max_seconds, paper_seconds in (
        ("assembling", measure_assembling, 1353, 423, 0.5, 10),
        ("stitching", measure_stitching, 180, 64, 0.25, 5),
    ):
        seconds = measure_solver(frame_count, output_length)
        scaling = measure_solver(10 * frame_count, 10 * output_length) / seconds
        label = f"{name}, N={frame_count}, K=3, M={output_length}"
        yield label, seconds, max_seconds, paper_seconds, scaling


def measure_end_to_end_run(clip_path):
    """Returns a table row for a command-line run to an H.264 file, with an empty cache."""
    timeline = read(path=str(clip_path)).timeline
    duration = float(timeline.seconds(timeline.length))
    with tempfile.TemporaryDirectory() as directory:
        options = "--input", clip_path, "--output", Path(directory, "synopsis.mp4")
        result = measure_command(*NODEFLOW, "run", "synopsis", *options, XDG_CACHE_HOME=directory)
    usage = result.cpu_seconds, result.peak_megabytes
    return clip_path.name, duration, result.seconds, result.seconds / duration, *usage


def main():
    header = "solver", "time, s", "limit, s", "paper, s", "time ratio for 10x the frames"
    print_table(header, measure_solvers())
    clip_paths = list(map(Path, sys.argv[1:])) or [
        get_footage("chores", "720p", count) for count in (SHORT_FRAME_COUNT, LONG_FRAME_COUNT)
    ]
    rows = list(map(measure_end_to_end_run, clip_paths))
    header = "clip", "duration, s", "time, s", "time / duration (limit 1)", "CPU, s", "peak, MB"
    print_table(header, rows)
    if not sys.argv[1:]:
        time_ratio, memory_ratio = (rows[1][column] / rows[0][column] for column in (2, -1))
        print(f"10x the frames: {time_ratio:.1f}x time, {memory_ratio:.2f}x memory (limit 1.2).")


if __name__ == "__main__":
    main()
