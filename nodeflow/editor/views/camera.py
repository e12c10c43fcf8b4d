"""Views of a panorama, and of the camera's field of view on it."""

from itertools import pairwise

import numpy as np

from nodeflow.data.camera import Pose
from nodeflow.data.panorama import Panorama
from nodeflow.data.setting_types import Anchor
from nodeflow.editor.views.images import draw_visibility
from nodeflow.sdk.views import Around, Drawing, Line, View

_TRACKED_COLOUR, _LOST_COLOUR = (255, 200, 60), (240, 70, 70)
_POINTS_PER_EDGE = 24  # The edges of a frame are curved on the panorama, so they are subdivided.
_DEFAULT_FRAME_SIZE = 16, 9  # The size without footage. Only the aspect ratio is used.


def draw_panorama(panorama: Panorama, context: Around) -> Drawing:
    """Draws the panorama, with the camera's field of view if the graph has a pose."""
    pose = context.find(Pose)
    return _draw_field_of_view(panorama, pose, context) if pose else Drawing(panorama.image)


def draw_pose(pose: Pose, context: Around) -> Drawing | str:
    """Draws the field of view on the graph's panorama. Returns text if there is no panorama."""
    panorama = context.find(Panorama)
    return _draw_field_of_view(panorama, pose, context) if panorama else _format_pose(pose)


def draw_landmarks(panorama: Panorama, _: Around) -> Drawing:
    points = panorama.points(panorama.landmarks.rays)
    return Drawing(panorama.image, [Line(points, dots=True)], f"{len(points)} landmarks")


def draw_segments(panorama: Panorama, _: Around) -> Drawing | str:
    """Fills every segment with its mean colour."""
    if panorama.segments is None:
        return "This panorama has not been segmented."
    labels, mean_colours = panorama.segments.labels, panorama.segments.means
    image = mean_colours.clip(0, 255).astype(np.uint8)[labels]
    return Drawing(image, caption=f"{len(mean_colours)} segments", numbers=labels)


def _project_frame_boundary(panorama: Panorama, pose: Pose, frame_size: tuple[int, int]) -> Line:
    """Returns the frame's boundary in panorama pixels, split where it crosses the seam."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) * frame_size - 0.5
    edges = [np.linspace(start, end, _POINTS_PER_EDGE) for start, end in pairwise(corners)]
    points = panorama.points(pose.rays(np.concatenate(edges), frame_size), pose.rotation[:, 2])
    if panorama.wraps:
        points[:, 0] %= panorama.size[0]
        seam_indices = np.flatnonzero(np.abs(np.diff(points[:, 0])) > panorama.size[0] / 2)
        points = np.insert(points, seam_indices + 1, np.nan, axis=0)
    return Line(points, _TRACKED_COLOUR if pose.confidence > 0 else _LOST_COLOUR)


def _draw_field_of_view(panorama: Panorama, pose: Pose, context: Around) -> Drawing:
    footage = context.footage()
    frame_size = _DEFAULT_FRAME_SIZE if footage is None else (footage.shape[1], footage.shape[0])
    boundary = _project_frame_boundary(panorama, pose, frame_size)
    return Drawing(panorama.image, [boundary], _format_pose(pose))


def _format_pose(pose: Pose) -> str:
    pan, tilt = Anchor.towards(pose.rotation[:, 2])
    return f"pan {pan:z.1f}°, tilt {tilt:z.1f}°, confidence {pose.confidence:.2f}"


VIEWS = [
    View("With the camera", Panorama, draw_panorama),
    View("Visibility", Panorama, draw_visibility),
    View("Landmarks", Panorama, draw_landmarks),
    View("Segments", Panorama, draw_segments),
    View("On the panorama", Pose, draw_pose),
]
