"""Removes a shot's bars, overlays and fades for the analysis, and maps results back."""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from nodeflow import Clip, Image, Matte, Plate, Point, Pose, Time, node
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.shots.layout import detect_layout
from nodeflow_nodes.shots.types import SINGLE_SHOT, Layout, Shot, Shots

_MAX_LAYOUT_KEYFRAME_COUNT = 8


class RestoredCamera(NamedTuple):
    pose: Pose
    motion_blur: Point


@node
def select_shot(image: Image, shots: Shots | None, time: Time) -> Shot:
    """The shot that the current frame belongs to.

    Args:
        image: The frame, which only sets the timeline.
        shots: From `detect_shots`. Without it, the clip is one shot with no bars or overlays.
    """
    return (shots or SINGLE_SHOT).get_shot(time.index)


@node
def crop_to_active_area(image: Image, shot: Shot) -> Image:
    """The frame without its bars, and with its overlays filled in from their surroundings.

    Args:
        image: The frame.
        shot: Its shot.
    """
    return _apply_layout(image, shot.layout)


@node(output="image")
def crop_keyframes(keyframes: Clip[Image]) -> Clip[Image]:
    """Removes the bars and the overlays that all keyframes have in common.

    Args:
        keyframes: From `pick_keyframes`.
    """
    step = math.ceil(len(keyframes) / _MAX_LAYOUT_KEYFRAME_COUNT)
    layout = detect_layout([keyframes[index] for index in range(0, len(keyframes), step)])
    return Clip(lambda index: _apply_layout(keyframes[index], layout), keyframes.timeline)


@node(output="image")
def hold_exposed_frames(video: Clip[Image], shots: Shots) -> Clip[Image]:
    """Replaces each black or fading frame by the nearest fully exposed one.

    Frame numbers do not change.

    Args:
        video: The clip.
        shots: From `detect_shots`.
    """

    def get_frame(index: int) -> Image:
        shot = shots.get_shot(index)
        for start, stop in shot.dark_ranges:
            if start <= index < stop and (start > shot.start or stop != shot.stop):
                return video[start - 1 if start > shot.start else stop]
        return video[index]

    return Clip(get_frame, video.timeline) if any(s.dark_ranges for s in shots.shots) else video


@node
def restore_matte(matte: Matte, shot: Shot) -> Matte:
    """Pads a matte of the active area to the full frame. It is 0 on the bars.

    Args:
        matte: The matte of the active area.
        shot: The frame's shot.
    """
    return _pad_image(matte, shot.layout)


@node(output="foreground")
def restore_foreground(image: Image, foreground: Image, shot: Shot) -> Image:
    """Extends a foreground of the active area to the full frame.

    Args:
        image: The original frame, which supplies the bars and the overlays.
        foreground: The foreground of the active area.
        shot: The frame's shot.
    """
    if shot.layout == Layout():
        return foreground
    restored = image.copy()
    (x, y), (width, height) = shot.layout.margins, get_size(foreground)
    is_scene = shot.layout.draw_overlays(foreground.shape)[..., None] == 0
    np.copyto(restored[y : y + height, x : x + width], foreground, where=is_scene)
    return restored


@node
def restore_camera(image: Image, pose: Pose, motion_blur: Point, shot: Shot) -> RestoredCamera:
    """Converts a pose and a motion blur from the active area's units to the full frame's.

    Args:
        image: The original frame.
        pose: The camera of the active area.
        motion_blur: The motion blur, as fractions of the active area.
        shot: The frame's shot.
    """
    if not any(shot.layout.margins):
        return RestoredCamera(pose, motion_blur)
    full_size = np.array(get_size(image))
    active_size = full_size - 2 * np.array(shot.layout.margins)
    focal = pose.focal * math.hypot(*active_size) / math.hypot(*full_size)
    blur = Point(*(motion_blur * active_size / full_size).tolist())
    return RestoredCamera(replace(pose, focal=focal), blur)


@node
def restore_plate(plate: Plate, shot: Shot) -> Plate:
    """Adds the black bars back to a full-size plate of the active area.

    Args:
        plate: The background of the active area.
        shot: The frame's shot.
    """
    return Plate(_pad_image(plate.image, shot.layout), _pad_image(plate.known, shot.layout))


def _pad_image(image: np.ndarray, layout: Layout) -> np.ndarray:
    x, y = layout.margins
    return cv2.copyMakeBorder(image, y, y, x, x, cv2.BORDER_CONSTANT) if x or y else image


def _apply_layout(image: Image, layout: Layout) -> Image:
    image = layout.crop_image(image)
    if not layout.overlays:
        return image
    image = image.copy()
    for rectangle in layout.overlays:
        left, top, right, bottom = np.rint(np.multiply(rectangle, get_size(image) * 2)).astype(int)
        # A vertical gradient between the blurred rows above and below has no feature to track.
        above = top - 1 if top else min(bottom, len(image) - 1)
        below = bottom if bottom < len(image) else above
        rows = cv2.blur(image[[above, below], left:right], (max(1, bottom - top), 1))
        image[top:bottom, left:right] = cv2.resize(rows, (right - left, bottom - top))
    return image
