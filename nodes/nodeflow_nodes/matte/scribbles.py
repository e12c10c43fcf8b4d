"""Colour samples from strokes that the user draws."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from nodeflow import Clip, Image, Strokes, node

# The sample limit per frame or stroke, which bounds the cost of fitting a colour model.
_MAX_SAMPLE_COUNT = 200


@dataclass(frozen=True, eq=False)
class ScribbleSamples:
    """The colours that the user labelled as foreground and as background: uint8, n x 3."""

    colours: np.ndarray
    background_colours: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.uint8))


@node(output="scribbled", keywords=("seeds", "brush", "interactive segmentation"))
def scribble_subject(take: Clip[Image], *, strokes: Strokes = ()) -> ScribbleSamples:
    """Samples the colours under strokes drawn by the user: the paper's labelled samples.

    Args:
        take: The input clip on which the strokes were drawn.
        strokes: Strokes whose colours are added to the subject, or subtracted from it.
    """
    foreground, background = ([np.zeros((0, 3), np.uint8)] for _ in range(2))
    for stroke in strokes:
        frame = take[min(stroke.frame, (take.timeline.length or 1) - 1)]
        height, width = frame.shape[:2]
        points = np.array([*stroke.points, *stroke.points[-1:]]).reshape(-1, 2) * (width, height)
        stroke_mask = np.zeros((height, width), np.uint8)
        thickness = max(1, round(2 * stroke.radius * height))
        cv2.polylines(stroke_mask, [points.astype(np.int32)], False, 1, thickness)
        samples = background if stroke.subtract else foreground
        samples.append(subsample_colours(frame[stroke_mask > 0, :3]))
    return ScribbleSamples(np.concatenate(foreground), np.concatenate(background))


def subsample_colours(colours: np.ndarray) -> np.ndarray:
    """Returns at most `_MAX_SAMPLE_COUNT` evenly spaced rows of `colours`."""
    return colours[:: len(colours) // _MAX_SAMPLE_COUNT + 1]
