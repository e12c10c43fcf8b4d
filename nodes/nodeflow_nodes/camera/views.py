"""Editor views that draw features and matches."""

import math

import numpy as np

from nodeflow import Around, Drawing, Image, Line, Panorama, View
from nodeflow_nodes.camera.features import Features
from nodeflow_nodes.camera.matcher import Matches
from nodeflow_nodes.imaging.resize import get_size


def _draw_points(frame: Image | None, points: np.ndarray, label: str) -> Drawing | str:
    """Draws `points`, in diagonals from the centre. Without `frame`, returns only the caption."""
    caption = f"{len(points)} {label}"
    if frame is None:
        return caption
    pixels = points * math.hypot(*get_size(frame)) + (np.array(get_size(frame)) - 1) / 2
    return Drawing(frame, [Line(pixels, dots=True)], caption)


def _draw_features(features: Features, context: Around) -> Drawing | str:
    return _draw_points(context.input("image"), features.points, "features")


def _draw_matches_in_frame(matches: Matches, context: Around) -> Drawing | str:
    return _draw_points(context.footage(), matches.points, "matches")


def _draw_matches_in_panorama(matches: Matches, context: Around) -> Drawing | str:
    caption = f"{len(matches.rays)} matches"
    if (panorama := context.find(Panorama)) is None:
        return caption
    return Drawing(panorama.image, [Line(panorama.points(matches.rays), dots=True)], caption)


VIEWS = [
    View("Features", Features, _draw_features),
    View("Matches in the panorama", Matches, _draw_matches_in_panorama),
    View("Matches in the frame", Matches, _draw_matches_in_frame),
]
