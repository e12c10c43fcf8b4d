"""Renders the figure of the matte's stages for docs/method.md, from the demo footage."""

import tempfile
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from effects import FRAME, SIZE, write_grid

import nodeflow
from nodeflow_nodes.demo import demo_sweep, demo_take
from nodeflow_nodes.image import composite
from nodeflow_nodes.media import save


def convert_to_rgb(matte):
    return cv2.cvtColor(matte, cv2.COLOR_GRAY2RGB)


def render_heatmap(values, low, high):
    intensities = np.interp(values, (low, high), (0, 255)).astype(np.uint8)
    return cv2.cvtColor(cv2.applyColorMap(intensities, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)


def main(directory):
    paths = {"input": directory / "input.mp4", "background": directory / "pan.mp4"}
    save(paths["input"], demo_take(**SIZE, frames=FRAME + 1).image)
    save(paths["background"], demo_sweep(**SIZE, degrees=50).image)

    def evaluate_output(name):
        return next(nodeflow.iterate("matte", name, frames=range(FRAME, FRAME + 1), **paths))

    frame, matte = evaluate_output("take"), evaluate_output("matte.matte")
    panorama, pose = evaluate_output("matte.panorama"), evaluate_output("matte.pose")
    size = frame.shape[1::-1]
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * size
    border = np.concatenate([np.linspace(start, end, 20) for start, end in pairwise(corners)])
    polygon = panorama.points(pose.rays(border, size)).astype(np.int32)
    mosaic = cv2.polylines(panorama.image.copy(), [polygon], True, (255, 220, 0), 8, cv2.LINE_AA)
    padding = max(0, mosaic.shape[1] * size[1] // size[0] - mosaic.shape[0]) // 2
    distance = np.sqrt(evaluate_output("matte.cut.likelihood").squared_distance)
    foreground = composite(evaluate_output("matte.foreground"), matte, np.full_like(frame, 60))
    stages = {
        "1 input frame": frame,
        "2 position in the panorama": np.pad(mosaic, ((padding, padding), (0, 0), (0, 0))),
        "3 plate": evaluate_output("matte.plate.plate").image,
        "4 distance from the plate": render_heatmap(distance, 0, 16),
        "5 foreground log odds": render_heatmap(evaluate_output("matte.cut.weigh"), -9, 9),
        "6 trimap": convert_to_rgb(evaluate_output("matte.cut.energy").fixed),
        "7 graph cut": convert_to_rgb(evaluate_output("matte.cut.mask")),
        "8 alpha": convert_to_rgb(matte),
        "9 foreground": foreground,
    }
    write_grid("stages.jpg", {label: cv2.resize(image, size) for label, image in stages.items()})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
