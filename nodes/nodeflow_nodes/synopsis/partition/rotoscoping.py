"""Rotoscoping (section 4.1, figure 2): tracking of curves between their keyframes."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from nodeflow import Clip, Image, node, progress
from nodeflow_nodes.imaging.channels import convert_to_greyscale
from nodeflow_nodes.synopsis.downscale import downscale_image_to_side
from nodeflow_nodes.synopsis.partition.part_io import RotoKeyframes

_TRACKING_SIDE = 520  # Frames are tracked at an area of `_TRACKING_SIDE`**2 pixels.
_BLOCK_LENGTH = 32  # Frames that are decoded forwards and then tracked backwards.
_MAX_FEATURE_COUNT, _MIN_FEATURE_COUNT = 80, 5
_MIN_FEATURE_QUALITY = 0.005  # The minimum corner response, relative to the strongest corner.
_WINDOW_SIZE = 11, 11  # The Lucas-Kanade window size, in pixels.
# The minimum distance of a feature from its curve is the smaller of these: a length in frame
# heights, and a fraction of the largest distance inside the curve.
_MARGIN, _MAX_MARGIN_FRACTION = 0.04, 0.4
_MIN_SCALE, _MAX_SCALE = 0.8, 1.25  # A larger scale change between two frames is an invalid fit.
_SUBPIXEL_BITS = 4


@dataclass(frozen=True, eq=False)
class Track:
    """One part's curves and motion. Points are x + iy, in frame heights.

    Attributes:
        keyframes: Frame indices, in increasing order.
        curves: The curve on each keyframe; empty where the part is hidden.
        poses: N x 2. In each frame, (a, b) maps a point z of the part to a z + b.
    """

    name: str
    keyframes: tuple[int, ...]
    curves: tuple[np.ndarray, ...]
    poses: np.ndarray

    def warp_curve(self, key_index: int, frame: int) -> np.ndarray:
        """Moves `curves[key_index]` with the part, from its keyframe to `frame`."""
        (key_a, key_b), (a, b) = self.poses[self.keyframes[key_index]], self.poses[frame]
        return np.asarray((self.curves[key_index] - key_b) / key_a * a + b)

    def find_key_index(self, frame: int) -> int:
        """Returns the index of the last keyframe at or before `frame`, or else 0."""
        return max(0, bisect_right(self.keyframes, frame) - 1)

    def get_weighted_curves(self, frame: int) -> list[tuple[float, np.ndarray]]:
        """Returns the curves of both adjacent keyframes, weighted by the path length to them."""
        key = self.find_key_index(frame)
        if not self.curves[key].size:
            return []
        start, is_last = self.keyframes[key], key + 1 == len(self.keyframes)
        if frame <= start or is_last or not self.curves[key + 1].size:
            return [(1.0, self.warp_curve(key, frame))]
        poses = self.poses[start : self.keyframes[key + 1] + 1]
        points = (self.curves[key][::4] - poses[0, 1]) / poses[0, 0] * poses[:, :1] + poses[:, 1:]
        path_length = (abs(np.diff(points, axis=0)).mean(1) + 1e-4).cumsum()
        weight = float(path_length[frame - start - 1] / path_length[-1])
        return [
            (1 - weight, self.warp_curve(key, frame)),
            (weight, self.warp_curve(key + 1, frame)),
        ]


@dataclass(frozen=True, eq=False)
class Tracks:
    """The tracks of all parts that have roto curves."""

    tracks: tuple[Track, ...]


@node(keywords=("roto", "track"))
def follow_curves(video: Clip[Image], roto_keyframes: RotoKeyframes) -> Tracks:
    """Tracks the image inside each roto curve, to translate, rotate and scale the curve with it.

    Args:
        video: The clip that the curves were drawn on.
        roto_keyframes: From `read_parts`.
    """
    if not roto_keyframes.curves:
        return Tracks(())
    height, width = video[0].shape[:2]
    tracks = []
    for name in dict.fromkeys(curve.part for curve in roto_keyframes.curves):
        keys = sorted((c for c in roto_keyframes.curves if c.part == name), key=lambda c: c.frame)
        curves = tuple(np.reshape(key.points, (-1, 2)) @ [width / height, 1j] for key in keys)
        poses = np.tile([1 + 0j, 0], (len(video), 1))
        tracks.append(Track(name, tuple(key.frame for key in keys), curves, poses))

    forwards = enumerate(map(_prepare_frame, video))
    backwards = _iterate_reversed_frames(video, max(track.keyframes[0] for track in tracks))
    for frames in forwards, backwards:
        start, previous = next(frames)
        for end, current in frames:
            for track in tracks:
                # Frames after the first keyframe are tracked forwards, and earlier ones backwards.
                if (end > start) == (min(start, end) >= track.keyframes[0]):
                    curve = track.warp_curve(track.find_key_index(start), start)
                    a, b = _estimate_curve_motion(previous, current, curve)
                    track.poses[end] = track.poses[start] * a + [0, b]
            start, previous = end, current
    return Tracks(tuple(tracks))


def rasterize_curve(curve: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Returns 1 inside a curve whose points are x + iy in pixels from the image's corner."""
    vertices = np.c_[curve.real - 0.5, curve.imag - 0.5].clip(-1e5, 1e5) * 2**_SUBPIXEL_BITS
    mask = np.zeros(shape[:2], np.uint8)
    return cv2.fillPoly(mask, [vertices.round().astype(np.int32)], 1, shift=_SUBPIXEL_BITS)


def _prepare_frame(image: Image) -> np.ndarray:
    return convert_to_greyscale(downscale_image_to_side(image, _TRACKING_SIDE))


def _iterate_reversed_frames(
    video: Clip[Image], last_index: int
) -> Iterator[tuple[int, np.ndarray]]:
    for stop in range(last_index + 1, 0, -_BLOCK_LENGTH):
        progress(last_index + 1 - stop, last_index + 1)
        block = range(max(0, stop - _BLOCK_LENGTH), stop)
        yield from reversed([(index, _prepare_frame(video[index])) for index in block])


def _estimate_curve_motion(
    previous: np.ndarray, current: np.ndarray, curve: np.ndarray
) -> tuple[complex, complex]:
    """Returns the similarity z -> a z + b of a curve's interior, or the identity on failure."""
    height = len(previous)
    if not curve.size:
        return 1, 0
    mask = rasterize_curve(curve * height, previous.shape)
    left, top, box_width, box_height = cv2.boundingRect(mask)
    if not box_width:
        return 1, 0
    box = np.s_[top : top + box_height, left : left + box_width]
    # An approximate curve includes some background, whose static features would bias the fit.
    depth = cv2.distanceTransform(np.pad(mask[box], 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    core = (depth >= min(_MARGIN * height, _MAX_MARGIN_FRACTION * depth.max())).view(np.uint8)
    spacing = max(2, np.sqrt(core.sum() / _MAX_FEATURE_COUNT) / 1.5)
    points = cv2.goodFeaturesToTrack(
        previous[box], _MAX_FEATURE_COUNT, _MIN_FEATURE_QUALITY, spacing, mask=core
    )
    if points is None or len(points) < _MIN_FEATURE_COUNT:
        return 1, 0
    points += np.array([left, top], np.float32)
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        previous, current, points, None, winSize=_WINDOW_SIZE
    )
    is_tracked = status.ravel() > 0
    if is_tracked.sum() < _MIN_FEATURE_COUNT:
        return 1, 0
    matrix, _ = cv2.estimateAffinePartial2D(
        points[is_tracked] + 0.5, moved[is_tracked] + 0.5, ransacReprojThreshold=1.0
    )
    if matrix is None or not _MIN_SCALE < abs(a := complex(*matrix[:, 0])) < _MAX_SCALE:
        return 1, 0
    return a, complex(*matrix[:, 2]) / height
