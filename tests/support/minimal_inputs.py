"""Writes the smallest input files on which every built-in graph runs."""

import numpy as np

from nodeflow import Clip
from nodeflow_nodes.demo import demo_sweep, demo_take, sunset_lake
from nodeflow_nodes.media import save

SIZE = {"width": 256, "height": 144}


def write_input_files(directory, frames=12):
    background_pan = demo_sweep(**SIZE, frames=8, degrees=50).image
    save(directory / "take.mp4", demo_take(**SIZE, frames=frames).image)
    save(directory / "sweep.mp4", background_pan)
    save(directory / "beach.jpg", sunset_lake(width=256))
    block_frames = [_draw_sliding_blocks(background_pan[0], index) for index in range(24)]
    save(directory / "chores.mp4", Clip.of(block_frames))
    for index in range(0, 8, 2):
        save(directory / "photos" / f"{index}.jpg", background_pan[index])


def _draw_sliding_blocks(background, frame):
    """Returns one frame of a clip in which two blocks move during disjoint intervals."""
    image = np.array(background)
    for top, step in (20, min(frame, 10)), (90, max(frame - 13, 0)):
        image[top : top + 30, 30 + 6 * step : 70 + 6 * step] = 250, 30, top * 2
    return image
