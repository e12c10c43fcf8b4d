"""Generates the figures of filming.md. Run it from the project's root directory."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

import nodeflow
from nodeflow_nodes.demo import demo_sweep, demo_take
from nodeflow_nodes.media import save
from nodeflow_nodes.panorama.guided_capture import PAN_INSTRUCTION, draw_coverage
from nodeflow_nodes.panorama.keyframes import KeyframeSelector

PANORAMA_FIGURE_WIDTH, CAPTURE_FIGURE_WIDTH = 960, 640  # The figure widths, in pixels.
JPEG_QUALITY = 80


def resize_image_to_width(image, width):
    size = width, round(width * image.shape[0] / image.shape[1])
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def draw_panorama_figure():
    """Draws three input frames above the background panorama that is estimated from the clip."""
    clip = demo_take().image
    with tempfile.TemporaryDirectory() as directory:
        save(path := Path(directory, "input.mp4"), clip)
        (panorama,) = nodeflow.iterate("panorama", input=path)
    frames = [
        resize_image_to_width(clip[index], PANORAMA_FIGURE_WIDTH // 3) for index in (0, 45, 90)
    ]
    mosaic = panorama.image * (panorama.known > 0)[..., None]
    return np.vstack([np.hstack(frames), resize_image_to_width(mosaic, PANORAMA_FIGURE_WIDTH)])


def draw_capture_figure():
    """Draws the coverage preview at the end of a clean-plate pan."""
    selector, clip = KeyframeSelector(), demo_sweep(degrees=100).image
    for index, frame in enumerate(clip):
        selector.add_frame(index, frame, len(clip))
    return resize_image_to_width(
        draw_coverage(selector, frame, PAN_INSTRUCTION), CAPTURE_FIGURE_WIDTH
    )


for name, draw_figure in ("panorama", draw_panorama_figure), ("capture", draw_capture_figure):
    options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
    cv2.imwrite(f"docs/images/{name}.jpg", draw_figure()[..., ::-1], options)
