"""Stabilization of a hand-held camera, so that parts from different frames have one background."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from nodeflow import Clip, Image, Parts, Range, Time, node, warn
from nodeflow_nodes.shots.types import SINGLE_SHOT, Shots
from nodeflow_nodes.synopsis.partition.similarity_tracking import (
    MIN_INLIER_FRACTION,
    apply_high_pass,
    compose_transforms,
    detect_corners,
    estimate_similarity,
    track_points,
    unwarp_image,
)

_TEST_FRAME_COUNT = 6  # The number of frames that are sampled to test whether the camera is static.
# The maximum displacement for a static camera, in pixels at the tracking size.
_MAX_STATIC_DISPLACEMENT = 0.5
# Cells along each side, with one feature per cell, so that no foreground object dominates.
_GRID_SIZE = 10
_MAX_LOST_FRACTION = 0.1  # The fraction of the frames in which tracking may fail.


@dataclass(frozen=True, eq=False)
class Shake:
    """N x 2 x 3 transforms from the stabilized image to each frame, in frame heights."""

    transforms: np.ndarray


@node(keywords=("stabilize", "camera motion", "global motion"))
def measure_shake(
    video: Clip[Image], shots: Shots | None = None, *, limit: Annotated[float, Range(0, 0.4)] = 0.1
) -> Shake:
    """Estimates the background's motion relative to the first frame of each shot.

    Args:
        video: The clip.
        shots: From `detect_shots`. Without it, the clip is one shot.
        limit: The maximum crop at each edge, as a fraction of the frame.
    """
    clips = (shots or SINGLE_SHOT).split_clip(video)
    return Shake(np.concatenate([_estimate_transforms(clip, limit) for clip in clips]))


@node(keywords=("stabilize",))
def steady_frame(image: Image, time: Time, shake: Shake) -> Image:
    """Removes the camera shake from a frame.

    Args:
        image: The frame.
        shake: From `measure_shake`.
    """
    transform = shake.transforms[time.index]
    return image if (transform == np.eye(2, 3)).all() else unwarp_image(image, transform)


@node(keywords=("stabilize",))
def steady_parts(parts: Parts, time: Time, image: Image, shake: Shake) -> Parts:
    """Removes the camera shake from the mattes of the supplied parts.

    Args:
        parts: The unstabilized frame, with its cut-outs.
        image: The same frame, from `steady_frame`.
        shake: From `measure_shake`.
    """
    stabilized = (replace(p, matte=steady_frame(p.matte, time, shake)) for p in parts.parts)
    return Parts(image, tuple(stabilized))


def _estimate_transforms(video: Clip[Image], max_crop: float) -> np.ndarray:
    """Returns the `Shake.transforms` of one shot. They are identities if it is not stabilized."""
    first = apply_high_pass(video[0])
    points, identities = (
        detect_corners(first, _GRID_SIZE),
        np.tile(np.eye(2, 3), (len(video), 1, 1)),
    )
    if len(points) < _GRID_SIZE:
        return identities
    indices = np.unique(np.geomspace(1, len(video), _TEST_FRAME_COUNT + 1).astype(int) - 1)[1:]
    if all(_is_static(first, apply_high_pass(video[index]), points) for index in indices):
        return identities
    transforms, lost_count = [np.eye(2, 3)], 0
    for image in video:
        transform = estimate_similarity(first, apply_high_pass(image), points, transforms[-1])
        transforms.append(transforms[-1] if transform is None else transform)
        lost_count += transform is None
    size = np.array(first.shape[::-1]) / len(first)
    corners = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, 1]]) * [*size, 1]
    path = np.array(transforms[1:])
    # Centring the stabilized image in the range of the camera's motion minimizes the crop.
    displacements = (path - np.eye(2, 3)) @ corners.T
    centre = (displacements.max((0, 2)) + displacements.min((0, 2))) / 2
    path = compose_transforms(path, np.c_[np.eye(2), -centre])
    crop = (abs((path - np.eye(2, 3)) @ corners.T).max((0, 2)) / size).max()
    if crop > max_crop or lost_count > _MAX_LOST_FRACTION * len(video):
        warn(
            "The camera or background motion is too large to stabilize, so parts cannot be "
            f"separated: the crop would be {crop:.3f} ('limit' is {max_crop:g}), and tracking "
            f"failed on {lost_count} of {len(video)} frames (at most {_MAX_LOST_FRACTION:.0%} may "
            "fail). Use a tripod."
        )
        return identities
    warn(f"Camera shake detected: the clip is stabilized and cropped by {crop:.1%} at each edge.")
    return compose_transforms(path, np.c_[np.eye(2) * (1 - 2 * crop), crop * size])


def _is_static(first: np.ndarray, current: np.ndarray, points: np.ndarray) -> bool:
    displacements = np.linalg.norm(track_points(first, current, points, 0) - points, axis=1)
    return bool(np.mean(displacements < _MAX_STATIC_DISPLACEMENT) >= MIN_INLIER_FRACTION)
