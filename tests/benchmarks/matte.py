"""Measures the matte's thread scaling, memory growth and accuracy on the demo footage."""

import re
import statistics
import tempfile
from functools import partial

import numpy as np
from bench import NODEFLOW, SIZES, get_footage, measure_command, print_table

import nodeflow
from nodeflow_nodes.demo import demo_take

SHORT_FRAME_COUNT, LONG_FRAME_COUNT = 240, 2400


def run_matte_graph(size, frame_count, *options, has_background=True, cache_directory=None):
    """Measures one run of the `matte` graph. The default `cache_directory` is an empty one."""
    background = ["--background", get_footage("sweep", size, 60)] if has_background else []
    files = ["--input", get_footage("take", size, frame_count), "--output", "null", *background]
    with tempfile.TemporaryDirectory() as empty_directory:
        command = *NODEFLOW, "run", "matte", *files, *options
        return measure_command(*command, XDG_CACHE_HOME=cache_directory or empty_directory)


def parse_frame_rate(measurement):
    return float(re.search(r"([\d.]+) fps", measurement.output)[1])


def measure_thread_scaling():
    for size, frame_count in ("480p", LONG_FRAME_COUNT), ("1080p", 300):
        with tempfile.TemporaryDirectory() as directory:
            run_graph = partial(run_matte_graph, size, frame_count, cache_directory=directory)
            run_graph()  # Caches the panorama, which panorama.py measures separately.
            rates = [
                [parse_frame_rate(run_graph("--threads", count)) for count in (1, 2)]
                for _ in range(3)
            ]
        serial_rate, parallel_rate = map(statistics.median, zip(*rates, strict=True))
        yield size, serial_rate, parallel_rate, parallel_rate / serial_rate


def measure_peak_memory():
    cases = ("480p", SHORT_FRAME_COUNT), ("480p", LONG_FRAME_COUNT), ("1080p", 300)
    for has_background in True, False:
        short_peak, long_peak, hd_peak = (
            run_matte_graph(*case, has_background=has_background).peak_megabytes for case in cases
        )
        yield has_background, short_peak, long_peak, long_peak / short_peak, hd_peak


def compute_mean_iou(mattes, true_masks):
    pairs = zip((matte > 127 for matte in mattes), true_masks, strict=True)
    return float(np.mean([(mask & truth).sum() / (mask | truth).sum() for mask, truth in pairs]))


def measure_accuracy():
    width, height = SIZES["480p"]
    true_mattes = demo_take(width=width, height=height, frames=SHORT_FRAME_COUNT).matte
    true_masks = [matte > 127 for matte in true_mattes]
    input_path = get_footage("take", "480p", SHORT_FRAME_COUNT)
    background_path = get_footage("sweep", "480p", 60)
    for graph in "matte", "paper-matte":
        scores = [
            compute_mean_iou(nodeflow.iterate(graph, input=input_path, **parameters), true_masks)
            for parameters in ({"background": background_path}, {})
        ]
        yield graph, *scores


def main():
    run_matte_graph("480p", SHORT_FRAME_COUNT, "--frames", "0:2")  # Compiles the kernels.
    header = "size", "fps, 1 thread", "fps, 2 threads", "speedup (minimum 1.7)"
    print_table(header, measure_thread_scaling())
    header = (
        "background pan",
        f"MB, {SHORT_FRAME_COUNT} frames",
        f"MB, {LONG_FRAME_COUNT} frames",
        "ratio (limit 1.2)",
        "MB, 1080p (limit 1000)",
    )
    print_table(header, measure_peak_memory())
    print_table(["graph", "IoU with a background pan", "IoU without"], measure_accuracy())


if __name__ == "__main__":
    main()
