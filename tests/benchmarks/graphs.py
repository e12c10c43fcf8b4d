"""Measures every built-in graph per interface, frame size and clip length, on demo footage.

The full table takes hours on two cores, so use the options to select a subset. The background
panorama is built beforehand, and a warm-up run compiles the kernels. The first run starts with an
empty cache and extends the panorama, because the input pans slightly past the background clip.
Frame rates are measured on a second, cached run.
"""

import argparse
import json
import re
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

from bench import NODEFLOW, SIZES, get_footage, measure_command, print_table

from nodeflow.graph.library import Library
from nodeflow_nodes.demo import sunset_lake
from nodeflow_nodes.media import save

# These graphs write one file per clip, so they support neither playback nor the null output.
OUTPUT_SUFFIXES = {"panorama": ".pano", "capture": ".pano", "strobe": ".jpg", "camera-path": ".csv"}
INPUT_CLIP_NAMES = {"panorama": "sweep", "capture": "sweep", "synopsis": "chores"}
PYTHON_SCRIPT = """
import json, sys, numpy, nodeflow
report = nodeflow.run(sys.argv[1], overwrite=True, **json.loads(sys.argv[2]))
print(report.rate, 1000 * numpy.percentile(report.latencies or [0], 95))
"""


def run_graph_with_cli(graph, parameters, environment):
    options = [token for name, value in parameters.items() for token in (f"--{name}", value)]
    command = *NODEFLOW, "run", graph, *options, "--overwrite", "--profile"
    result = measure_command(*command, **environment)
    match = re.search(r"([\d.]+) fps.*percentile ([\d.]+) ms", result.output)
    return result, *(map(float, match.groups()) if match else (0, 0))


def run_graph_with_python(graph, parameters, environment):
    command = sys.executable, "-c", PYTHON_SCRIPT, graph, json.dumps(parameters)
    result = measure_command(*command, **environment)
    return result, *map(float, result.output.split()[-2:])


def run_graph_with_editor(graph, parameters, environment):
    assignments = [f"{name}={value}" for name, value in parameters.items() if name != "output"]
    script = Path(__file__).with_name("editor.py")
    result = measure_command(sys.executable, script, "play", graph, *assignments, **environment)
    return result, json.loads(result.output.splitlines()[-1])["fps"], 0


# A runner returns its `Measurement`, the frame rate, and the 95th percentile latency in ms.
RUNNERS = {
    "command": run_graph_with_cli,
    "python": run_graph_with_python,
    "editor": run_graph_with_editor,
}


def prepare_parameters(graph, size, frame_count, directory):
    """Returns the graph's parameters, and creates the input files that they refer to."""
    suffix = OUTPUT_SUFFIXES.get(graph)
    parameters = {
        "input": str(get_footage(INPUT_CLIP_NAMES.get(graph, "take"), size, frame_count)),
        "output": str(directory / f"output{suffix}") if suffix else "null",
    }
    if "background" in Library().open(graph).parameters:
        panorama_path = directory / f"{size}.pano"
        if not panorama_path.exists():
            options = "--input", get_footage("sweep", size, 30), "--output", panorama_path
            measure_command(*NODEFLOW, "run", "panorama", *options)
        parameters["background"] = str(panorama_path)
    if graph == "replace-background":
        parameters["image"] = str(directory / "lake.jpg")
        save(parameters["image"], sunset_lake())
    return parameters


def measure_graphs(arguments, directory):
    """Yields one table row per selected graph, size, frame count and interface."""
    for graph in arguments.graphs:
        run_graph_with_cli(graph, prepare_parameters(graph, "480p", 30, directory), {})
        cases = product(arguments.sizes, arguments.frames, arguments.interfaces)
        for size, frame_count, interface in cases:
            if interface == "editor" and graph in OUTPUT_SUFFIXES:
                continue
            parameters = prepare_parameters(graph, size, frame_count, directory)
            with tempfile.TemporaryDirectory() as cache_directory:
                environment = {"XDG_CACHE_HOME": cache_directory}
                run_graph = partial(RUNNERS[interface], graph, parameters, environment)
                (uncached, *_), (cached, rate, latency) = run_graph(), run_graph()
            cpu_ms = 1000 * cached.cpu_seconds / frame_count
            metrics = uncached.seconds, uncached.peak_megabytes, rate or "", cpu_ms, latency or ""
            yield graph, size, frame_count, interface, *metrics


def main():
    graphs = sorted(path.stem for path in (Path(__file__).parents[2] / "graphs").glob("*.yaml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=graphs, choices=graphs)
    parser.add_argument("--sizes", nargs="+", default=["480p", "1080p", "4K"], choices=SIZES)
    parser.add_argument("--frames", nargs="+", default=[30, 300], type=int)
    parser.add_argument("--interfaces", nargs="+", default=RUNNERS, choices=RUNNERS)
    header = "first run, s", "first run, peak MB", "fps", "CPU ms per frame", "p95 latency, ms"
    with tempfile.TemporaryDirectory() as directory:
        rows = measure_graphs(parser.parse_args(), Path(directory))
        print_table(["graph", "size", "frames", "interface", *header], rows)


if __name__ == "__main__":
    main()
