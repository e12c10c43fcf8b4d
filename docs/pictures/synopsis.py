"""Renders the illustration for docs/synopsis.md by running the graph on the demo footage."""

import tempfile
from pathlib import Path

import cv2
from effects import SIZE, write_grid

import nodeflow
from nodeflow_nodes.demo import demo_chores
from nodeflow_nodes.media import read, save
from nodeflow_nodes.synopsis import VIEWS


def render_illustration(clip_path):
    save(clip_path, demo_chores(**SIZE))
    source = read(path=str(clip_path))
    frames = list(nodeflow.iterate("synopsis", input=clip_path))
    plan = next(nodeflow.iterate("synopsis", "assemble", input=clip_path))
    parts = next(nodeflow.iterate("synopsis", "partition", input=clip_path))
    zones = next(view for view in VIEWS if view.name == "Partition").show(parts, None)
    for line in zones.lines:
        cv2.polylines(zones.image, [line.points], False, (255, 255, 255), 4, cv2.LINE_AA)

    early, late = (round(fraction * len(frames)) for fraction in (0.3, 0.6))
    tiles = {
        f"source, {index} of {len(source)}": source[index] for index in sorted(plan.frames[:, late])
    }
    tiles["detected zones"] = zones.image
    tiles |= {f"synopsis, {index} of {len(frames)}": frames[index] for index in (early, late)}
    write_grid("synopsis.jpg", tiles)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        render_illustration(Path(directory, "chores.mp4"))
