"""Classifies moving objects as tubes. Zones and cut-outs handle the remaining motion."""

from collections.abc import Iterator
from itertools import groupby, tee
from typing import Literal

import numpy as np

from nodeflow import Clip, Image, Matte, Parts, node
from nodeflow_nodes.shots.types import SINGLE_SHOT, Shots
from nodeflow_nodes.synopsis.activity import Activity, make_thumbnail, map_frames
from nodeflow_nodes.synopsis.downscale import resize_to_shape
from nodeflow_nodes.synopsis.masks import MIN_VISIBLE_ALPHA
from nodeflow_nodes.synopsis.tubes.foreground import iterate_foregrounds
from nodeflow_nodes.synopsis.tubes.tracking import Blob, link_blobs
from nodeflow_nodes.synopsis.tubes.types import Tube, Tubes, draw_contours

_GRID_SIZE = 128, 72  # The size in cells of the grid on which a track's occupancy is measured.
# Occupancy is the fraction of a track's motion during which it covers one pixel. An arm or a seated
# person exceeds the first limit. Up to the second limit, a large or slow object is identified by
# its entry and exit.
_MAX_OCCUPANCY, _MAX_CROSSING_OCCUPANCY = 0.5, 0.9
# The fraction of a track's motion, from each end, at which its first and last positions are
# measured.
_END_FRACTION = 0.03
_BORDER_WIDTH = 0.02  # The width of the frame's border region, as a fraction of the side length.
# If a supplied part covers more than this fraction of a track's area, the track is that part.
_MAX_SUPPLIED_FRACTION = 0.25
_MIN_FRAME_COUNT = 4  # A shorter track is a flash or a codec artifact.
# The minimum total motion of a passing track, in frame areas. It corresponds to a few steps of a
# distant person.
_MIN_PASSING_MOTION = 0.005
# The minimum ratio of the time in which any tube is present to the longest tube's duration. Below
# it, the tubes already overlap in time.
_MIN_DURATION_RATIO = 1.2
# If less than this fraction of a shot is active, even a single tube is useful, because the idle
# frames are not read.
_MAX_ACTIVE_FRACTION = 0.25
# The minimum fraction of a shot's motion in passing tracks. Below it, those tracks are fragments of
# a larger moving object.
_MIN_TUBE_MOTION_FRACTION = 0.15
# The minimum total motion of a significant non-passing track, in frame areas. It corresponds to a
# hand that moves for a third of a second.
_MIN_RESIDENT_MOTION = 0.01
# The minimum area of a significant non-passing track, as a fraction of the frame. A smaller change
# is a digit or an LED.
_MIN_RESIDENT_AREA = 0.001
# The maximum area of a reflection or a shadow, relative to the area of its object.
_MAX_FRAGMENT_RATIO = 0.2
# The maximum distance of a fragment from its object, as a fraction of the frame's side length.
_MAX_FRAGMENT_DISTANCE = 0.15


@node(keywords=("track", "objects", "passers-by", "surveillance", "background subtraction"))
def find_tubes(
    parts: Clip[Parts],
    shots: Shots | None = None,
    activity: Activity | None = None,
    *,
    mode: Literal["auto", "always", "never"] = "auto",
) -> Tubes:
    """Tracks the objects that pass through a fixed camera's view, as tubes.

    Objects that come close to each other form one tube. Whatever stays at one position while it
    moves, such as an arm or a seated person, is left to `find_figure` and `find_zones`.

    Args:
        parts: Stabilized frames, with any supplied parts. What those cover is not a tube.
        shots: From `detect_shots`. Without it, the clip is one shot.
        activity: From `find_activity`. Without it, every frame is read.
        mode: `auto` uses tubes in a shot where several objects pass and make up a substantial
            fraction of the motion. `always` makes a tube of every passing object.
    """
    shots = shots or SINGLE_SHOT
    if mode == "never":
        return Tubes((), len(parts), shots)
    indices = activity.indices if activity else np.arange(len(parts))
    tracks, has_other_motion = [], bool(parts[0].parts)
    for shot in shots.shots:
        shot_indices = indices[(shot.start <= indices) & (indices < (shot.stop or len(parts)))]
        passing, resident = _classify_tracks(_track_shot(parts, shot_indices.tolist()))
        is_idle = len(shot_indices) < _MAX_ACTIVE_FRACTION * (
            (shot.stop or len(parts)) - shot.start
        )
        if passing and (mode == "always" or _should_extract_tubes(passing, resident, is_idle)):
            tracks += passing
            has_other_motion |= any(map(_is_significant, resident))
        else:
            has_other_motion |= bool(passing or resident)
    tracks.sort(key=lambda track: track[0].frame)
    tubes = (_make_tube(f"object-{number}", track) for number, track in enumerate(tracks, 1))
    return Tubes(tuple(tubes), len(parts), shots, has_other_motion or not tracks)


def _track_shot(parts: Clip[Parts], indices: list[int]) -> list[list[Blob]]:
    def read_frame(index: int) -> tuple[Image, Matte | None]:
        frame = parts[index]
        image = make_thumbnail(frame.image)
        mattes = [resize_to_shape(part.matte, image.shape) for part in frame.parts]
        return image, (np.max(mattes, 0) > MIN_VISIBLE_ALPHA).view(np.uint8) if mattes else None

    frames, delayed_frames = tee(map_frames(read_frame, indices))
    foregrounds = iterate_foregrounds(zip(indices, (image for image, _ in frames), strict=True))
    supplied_masks = (mask for _, mask in delayed_frames)
    return link_blobs(zip(indices, foregrounds, supplied_masks, strict=True))


def _classify_tracks(tracks: list[list[Blob]]) -> tuple[list[list[Blob]], list[list[Blob]]]:
    """Returns the tracks that pass through the scene, with their fragments, and all others."""
    passing: list[list[Blob]] = []
    resident: list[list[Blob]] = []
    hosts: dict[int, list[tuple[Blob, list[Blob]]]] = {}
    for track in sorted(tracks, key=lambda track: -max(blob.area for blob in track)):
        if host := _find_parent_track(track, hosts):
            host += track
            continue
        (passing if _is_transient_track(track) else resident).append(track)
        for blob in track:
            hosts.setdefault(blob.frame, []).append((blob, track))
    for track in passing:
        track.sort(key=lambda blob: blob.frame)
    return passing, resident


def _find_parent_track(
    track: list[Blob], hosts: dict[int, list[tuple[Blob, list[Blob]]]]
) -> list[Blob] | None:
    """Returns the much larger track that `track` stays near, as a reflection or a shadow does."""
    host = None
    for blob in track:
        nearby = (
            other_track
            for other, other_track in hosts.get(blob.frame, ())
            if blob.area < _MAX_FRAGMENT_RATIO * other.area
            and (host is None or other_track is host)
            and _measure_gap(blob, other) < _MAX_FRAGMENT_DISTANCE
        )
        if (host := next(nearby, None)) is None:
            break
    return host


def _measure_gap(first: Blob, second: Blob) -> float:
    """Returns the distance between the bounding boxes of two blobs."""
    a, b = np.vstack(first.contours), np.vstack(second.contours)
    return float(np.maximum(a.min(0) - b.max(0), b.min(0) - a.max(0)).max())


def _is_transient_track(track: list[Blob]) -> bool:
    """Whether `track` passes through the scene. Frames are weighted by their motion."""
    if track[-1].frame - track[0].frame + 1 < _MIN_FRAME_COUNT:
        return False
    if _sum_motion(track) < _MIN_PASSING_MOTION:
        return False
    if sum(b.supplied_area for b in track) > _MAX_SUPPLIED_FRACTION * sum(b.area for b in track):
        return False
    _, contours, _, motions = zip(*_merge_blobs_by_frame(track), strict=True)
    weights, occupancy = np.array(motions) / sum(motions), np.zeros(_GRID_SIZE[::-1])
    for polygons, weight in zip(contours, weights, strict=True):
        occupancy[draw_contours(polygons, _GRID_SIZE) > 0] += weight
    if occupancy.max() < _MAX_OCCUPANCY:
        return True
    ends = weights.cumsum().searchsorted([_END_FRACTION, 1 - _END_FRACTION])
    first, last = (draw_contours(contours[index], _GRID_SIZE) for index in ends)
    end_points = np.vstack([*contours[0], *contours[-1]])
    touches_border = (abs(end_points - 0.5) > 0.5 - _BORDER_WIDTH).any()
    is_crossing = touches_border and not (first & last).any()
    return bool(is_crossing and occupancy.max() < _MAX_CROSSING_OCCUPANCY)


def _should_extract_tubes(
    passing: list[list[Blob]], resident: list[list[Blob]], is_idle: bool
) -> bool:
    passing_motion, resident_motion = (sum(map(_sum_motion, t)) for t in (passing, resident))
    if passing_motion < _MIN_TUBE_MOTION_FRACTION * (passing_motion + resident_motion):
        return False
    frames = [{blob.frame for blob in track} for track in passing]
    return is_idle or len(set().union(*frames)) >= _MIN_DURATION_RATIO * max(map(len, frames))


def _is_significant(track: list[Blob]) -> bool:
    is_large = max(blob.area for blob in track) >= _MIN_RESIDENT_AREA
    return is_large and _sum_motion(track) >= _MIN_RESIDENT_MOTION


def _sum_motion(track: list[Blob]) -> float:
    return sum(blob.motion for blob in track)


def _merge_blobs_by_frame(
    track: list[Blob],
) -> Iterator[tuple[int, tuple[np.ndarray, ...], float, float]]:
    """Yields the index, the contours, the area and the motion of each frame of a track."""
    for frame, group in groupby(track, lambda blob: blob.frame):
        blobs = list(group)
        contours = tuple(contour for blob in blobs for contour in blob.contours)
        yield frame, contours, sum(blob.area for blob in blobs), _sum_motion(blobs)


def _make_tube(name: str, track: list[Blob]) -> Tube:
    frames, contours, areas, motions = zip(*_merge_blobs_by_frame(track), strict=True)
    # The leading and trailing edges each sweep an area of the object's side length times its speed.
    speeds = np.array(motions) / (2 * np.sqrt(areas))
    return Tube(name, np.array(frames), contours, speeds.astype(np.float32))
