"""The scene without its tubes, and the source times from which a synopsis shows it."""

from collections.abc import Sequence
from threading import Condition

import cv2
import numpy as np
from cachetools import LRUCache, cached

from nodeflow import Clip, Image, Lazy, Matte, Plan, Time, node
from nodeflow_nodes.imaging.morphology import Box, dilate_mask
from nodeflow_nodes.imaging.resize import Size, get_size
from nodeflow_nodes.synopsis.exposure import match_exposure
from nodeflow_nodes.synopsis.tubes.timing import time_tubes
from nodeflow_nodes.synopsis.tubes.types import Tubes, TubeTiming, draw_contours

BACKGROUND_NAME = "background"
"""The only part of a plan in which nothing but tubes moves."""

# The feather radius, in frame heights. The outer edge of a soft shadow fades within two radii.
_FEATHER_RADIUS = 0.012
# The margin of a tube's box, in frame heights. It contains the feather, and background for exposure
# matching.
_BOX_MARGIN = 0.04
# The number of frames before and after a tube in which its faint shadow may be visible.
_GUARD_FRAME_COUNT = 3
_PLATE_INTERVAL = 60  # Output frames between two background frames, each of which costs a seek.
_CACHED_PLATE_COUNT = 12


@node(output="plates", keywords=("clean plate", "background", "remove objects"))
def clean_frames(video: Clip[Image], tubes: Tubes) -> Clip[Image]:
    """Removes the tubes from a frame, by copying from the nearest frames that do not hide the area.

    Args:
        video: The frames in which the tubes were found.
        tubes: From `find_tubes`.
    """

    @cached(LRUCache(_CACHED_PLATE_COUNT), condition=Condition())
    def build_plate(frame: int) -> Image:
        image = video[frame]
        size, shot_frames = get_size(image), tubes.shot_ranges[tubes.shots.get_shot_index(frame)]
        missing = draw_feathered_matte(tubes.get_contours(frame), size)
        distances = _GUARD_FRAME_COUNT << np.arange(len(shot_frames).bit_length())
        for offset in np.outer(distances, [-1, 1]).ravel().tolist():
            if not cv2.hasNonZero(missing):
                break
            other = min(max(frame + offset, shot_frames.start), shot_frames.stop - 1)
            occluded = draw_feathered_matte(tubes.get_contours(other), size)
            if cv2.hasNonZero(available := cv2.subtract(missing, occluded)):
                image = _blend_images(match_exposure(video[other], image), image, available)
                missing = cv2.min(missing, occluded)
        return image

    return Clip(build_plate, video.timeline)


@node(keywords=("remove objects",))
def erase_tubes(image: Image, time: Time, tubes: Tubes, plates: Clip[Image]) -> Image:
    """Covers each tube with the background from before it, so that zones do not show it again.

    Args:
        image: The frame.
        tubes: From `find_tubes`.
        plates: From `clean_frames`.
    """
    for tube in tubes.find_tubes(time.index):
        shot_start = tubes.shots.get_shot(time.index).start
        plate = plates[max(shot_start, int(tube.frames[0]) - _GUARD_FRAME_COUNT)]
        matte = draw_feathered_matte(tube.get_contours(time.index), get_size(image))
        image = _blend_images(match_exposure(plate, image), image, matte)
    return image


@node(keywords=("background", "switch"))
def select_plan(
    length: int | None, plan: Lazy[Plan], tubes: Tubes | None, timing: TubeTiming | None
) -> Plan:
    """Outputs the plan of whatever lies behind the tubes.

    If only tubes move, it is one part, which advances through empty frames as the tubes do. The
    source is then never divided into zones and cut-outs.

    Args:
        length: The number of output frames. Without it, the length that `timing` gives.
        plan: From an assembler. It is computed only if anything but the tubes moves.
        tubes: From `find_tubes`.
        timing: From `time_tubes`. Without it, that node's defaults apply.
    """
    if tubes is None or tubes.has_other_motion:
        return plan()
    counts = np.array((timing or time_tubes(tubes)).shot_lengths)
    if length is not None:
        counts = np.diff(np.rint(counts.cumsum() * length / counts.sum()), prepend=0).astype(int)
    shots = zip(tubes.shot_ranges, counts.tolist(), strict=True)
    frames = [_select_background_frames(tubes, *shot) for shot in shots]
    return Plan((BACKGROUND_NAME,), np.concatenate(frames)[None])


def find_contour_box(contours: Sequence[np.ndarray], size: Size) -> Box:
    """Returns the bounding box of `contours` in pixels, with a margin for their feather."""
    points, margin = np.vstack(contours) * size, _BOX_MARGIN * size[1] + 2
    left, top = np.maximum(0, points.min(0) - margin).astype(int).tolist()
    right, bottom = np.minimum(size, points.max(0) + margin).astype(int).tolist()
    return np.s_[top:bottom, left:right]


def draw_feathered_matte(
    contours: Sequence[np.ndarray], size: Size, box: Box | None = None
) -> Matte:
    """Returns a matte that is 255 inside the polygons, and fades outside them."""
    radius = max(1, round(_FEATHER_RADIUS * size[1]))
    matte = dilate_mask(draw_contours(contours, size, box), radius + radius // 2)
    return cv2.blur(matte, (2 * radius + 1, 2 * radius + 1))


def _blend_images(front: Image, back: Image, matte: Matte) -> Image:
    opacity = matte * np.float32(1 / 255)
    return cv2.blendLinear(front, back, opacity, 1 - opacity)


def _select_background_frames(tubes: Tubes, shot_frames: range, length: int) -> np.ndarray:
    """Returns `length` frame indices in constant runs, preferring frames without tubes."""
    extents = [t.frames[[0, -1]] for t in tubes.tubes if int(t.frames[0]) in shot_frames]
    tube_counts = np.zeros(shot_frames.stop, int)
    for first, last in extents:
        tube_counts[max(0, first - _GUARD_FRAME_COUNT) : last + _GUARD_FRAME_COUNT + 1] += 1
    candidates = np.array(shot_frames)
    candidates = candidates[tube_counts[candidates] == tube_counts[candidates].min()]
    run_count = -(-length // _PLATE_INTERVAL)
    # Tubes play approximately in source order, so a quantile of their source times estimates the
    # source time of each run.
    times = np.quantile(extents or candidates, (np.arange(run_count) + 0.5) / max(1, run_count))
    frames = np.array([candidates[abs(candidates - time).argmin()] for time in times], int)
    return np.asarray(frames[np.arange(length) * run_count // max(1, length)])
