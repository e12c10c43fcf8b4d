"""Measures the speedup of two single-threaded workers over one, and their matte's accuracy.

Accuracy is the IoU with a local run. Times cover the whole command, including cluster start-up,
pre-rolls and the concatenation of chunks.
"""

import argparse
import tempfile
from pathlib import Path

import av
import numpy as np
from bench import NODEFLOW, get_footage, measure_command, print_table

from nodeflow import Clip, Timeline
from nodeflow_nodes.media import read, save

MIN_SPEEDUP, MIN_IOU = 1.7, 0.98
SOURCE_FRAME_COUNT = 150


def get_looped_footage(frame_count):
    """Returns the path of a clip that repeats the demo input forwards and in reverse."""
    source_path = get_footage("take", "480p", SOURCE_FRAME_COUNT)
    path = source_path.with_name(f"looped-{frame_count}.mp4")
    if not path.exists():
        frames = list(read(path=str(source_path)))
        loop = frames + frames[-2:0:-1]
        save(path, Clip(lambda index: loop[index % len(loop)], Timeline(frame_count)))
    return path


def compute_min_iou(first_path, second_path):
    with av.open(str(first_path)) as first, av.open(str(second_path)) as second:
        pairs = zip(first.decode(video=0), second.decode(video=0), strict=True)
        masks = ([frame.to_ndarray(format="gray") > 127 for frame in pair] for pair in pairs)
        return min((np.sum(a & b) + 1) / (np.sum(a | b) + 1) for a, b in masks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=7200, help="the length of the demo clip")
    parser.add_argument("--take", type=Path, help="an input clip to use instead; requires --sweep")
    parser.add_argument("--sweep", type=Path, help="the background pan for --take")
    arguments = parser.parse_args()
    input_path = arguments.take or get_looped_footage(arguments.frames)
    background_path = arguments.sweep or get_footage("sweep", "480p", 60)
    command = *NODEFLOW, "run", "matte", "--input", input_path, "--background", background_path
    with tempfile.TemporaryDirectory() as directory:
        local_path, cluster_path = Path(directory, "local.mkv"), Path(directory, "cluster.mkv")
        # The reference run also caches the compiled kernels and the panorama.
        measure_command(*command, "--output", local_path)
        options = "--output", cluster_path, "--overwrite", "--threads", 1, "--cluster"
        seconds = [
            measure_command(*command, *options, f"local:{worker_count}").seconds
            for worker_count in (1, 2)
        ]
        iou = float(compute_min_iou(local_path, cluster_path))
    print_table(
        ["1 worker, s", "2 workers, s", "speedup", "target", "minimum IoU", "target"],
        [(*seconds, seconds[0] / seconds[1], MIN_SPEEDUP, iou, MIN_IOU)],
    )


if __name__ == "__main__":
    main()
