"""Tracks corners of the background through a shot. The result is independent of any pin."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from nodeflow import Clip, Image, Matte, Pose, node
from nodeflow_nodes.imaging.channels import convert_to_greyscale
from nodeflow_nodes.imaging.morphology import dilate_mask
from nodeflow_nodes.imaging.resize import Size, downscale_image_by_factor, get_size, resample_image
from nodeflow_nodes.tracking.templates import (
    PATCH_RADIUS,
    PATCH_SIDE,
    align_templates,
    create_templates,
    create_warps,
)

# The maximum area of the tracked image. All lengths in this module are in that image's pixels.
_MAX_PIXEL_COUNT = 960 * 540
_CELL_COUNT = 500  # The image is divided into cells, and an empty cell gets a new feature.
_DETECTION_INTERVAL = 4  # Frames. Detection also runs when many features were just lost.
_MIN_SURVIVING_FRACTION = 0.8
# The minimum `cornerMinEigenVal` response. It is above that of sensor noise in a clear sky.
_MIN_CORNER_STRENGTH = 6e-5
# The sigma of a blur that reduces the bias of bilinear interpolation, in pixels.
_SMOOTHING_SIGMA = 0.8
_FOREGROUND_ALPHA = 32
_FOREGROUND_MARGIN = PATCH_RADIUS + 3  # No patch may contain the foreground or its blurred edge.
_FLOW_WINDOW, _FLOW_LEVEL_COUNT = (15, 15), 3
_MAX_ROUND_TRIP_ERROR = 1.0  # The maximum forward-backward tracking error of a feature, in pixels.
_MIN_CORRELATION = 0.85  # The minimum correlation of a feature's patch with its template.
# The maximum correction by template alignment, in pixels. A larger correction has converged on
# another structure.
_MAX_REFINEMENT = 2.0
# The maximum deviation of a warp's linear entries from the identity. Above it, the template is
# replaced.
_MAX_DEFORMATION = 0.4
_MAX_MISMATCH_COUNT = 3  # Consecutive frames on which a feature may differ from its template.
# The maximum distance of a feature from the pose's prediction, in pixels. A larger error indicates
# parallax.
_MAX_ROTATION_ERROR = 1.0
_BLUR_ERROR_PER_SPEED = 0.25  # Motion blur displaces a corner by a fraction of a frame's motion.
# The minimum distance between features, in pixels. Closer features would share their patch, and
# therefore their error.
_MIN_FEATURE_DISTANCE = 4

_FEATURE_TYPE = np.dtype(
    [
        ("id", np.int32),
        ("mismatch_count", np.int32),
        ("warp", float, (2, 3)),
        ("ray", float, 3),
        ("max_speed", float),
        ("template", np.float32, (PATCH_SIDE, PATCH_SIDE)),
        ("solver", np.float32, (6, PATCH_SIDE**2)),
    ]
)


@dataclass(frozen=True, eq=False)
class TrackingFrame:
    """A downscaled grey frame, a mask that is 255 where it may be tracked, and its camera pose."""

    grey: Matte
    mask: Matte
    pose: Pose | None


@dataclass(frozen=True, eq=False)
class FeatureTracks:
    """The observations of all features in a shot, ordered by frame.

    Attributes:
        size: The width and height of the tracked image.
        offsets: The observations of frame i are those from `offsets[i]` to `offsets[i + 1]`.
        ids: The feature of each observation, numbered from 0.
        points: The pixel coordinates (n x 2) of each observation.
        has_parallax: Whether each observation contradicts the valid poses.
        poses: The camera pose of each frame, if there is one.
    """

    size: Size
    offsets: np.ndarray
    ids: np.ndarray
    points: np.ndarray
    has_parallax: np.ndarray
    poses: tuple[Pose | None, ...]

    @property
    def parallax_counts(self) -> np.ndarray:
        """The number of observations on each frame that contradict the poses."""
        return np.diff(np.searchsorted(np.flatnonzero(self.has_parallax), self.offsets))


@node(output="frame", keywords=("tracker", "bundle"))
def prepare_tracking_frame(image: Image, matte: Matte | None, pose: Pose | None) -> TrackingFrame:
    """Reduces a frame to the data that `track_features` needs.

    Args:
        image: The frame.
        matte: The foreground, which is not tracked. Without it, the whole frame is tracked.
        pose: The frame's camera pose.
    """
    factor = math.sqrt(math.prod(get_size(image)) / _MAX_PIXEL_COUNT)
    grey = cv2.GaussianBlur(
        downscale_image_by_factor(convert_to_greyscale(image), factor), (0, 0), _SMOOTHING_SIGMA
    )
    mask, border = np.zeros_like(grey), PATCH_RADIUS + 1
    mask[border:-border, border:-border] = 255
    if matte is not None:
        is_foreground = resample_image(matte, get_size(grey)) > _FOREGROUND_ALPHA
        mask[dilate_mask(is_foreground, _FOREGROUND_MARGIN)] = 0
    return TrackingFrame(grey, mask, pose)


@node(output="features", keywords=("klt", "point tracker", "planar tracker", "match move"))
def track_features(frames: Clip[TrackingFrame]) -> FeatureTracks:
    """Tracks several hundred corners of the background, and replaces those that are lost.

    Pyramidal Lucas-Kanade predicts each corner's position. Alignment with the patch in which the
    corner was detected then removes the accumulated error.

    Args:
        frames: The frames of one shot, from `prepare_tracking_frame`.
    """
    features, next_id, previous = np.zeros(0, _FEATURE_TYPE), 0, None
    ids, points, has_parallax, poses = [], [], [], []
    for index, frame in enumerate(frames):
        previous_count = len(features)
        if previous and previous_count:
            features = _advance_features(features, previous, frame)
        is_depleted = len(features) <= _MIN_SURVIVING_FRACTION * previous_count
        if is_depleted or index % _DETECTION_INTERVAL == 0:
            detected = _detect_features(frame, features["warp"][..., 2], next_id)
            features, next_id = np.concatenate([features, detected]), next_id + len(detected)
        ids.append(features["id"].copy())
        points.append(features["warp"][..., 2].astype(np.float32))
        has_parallax.append(_detect_parallax(features, frame))
        poses.append(frame.pose)
        previous = frame
    return FeatureTracks(
        get_size(previous.grey) if previous else (1, 1),
        np.cumsum([0, *map(len, ids)]),
        np.concatenate(ids),
        np.concatenate(points),
        np.concatenate(has_parallax),
        tuple(poses),
    )


def _detect_features(frame: TrackingFrame, existing: np.ndarray, first_id: int) -> np.ndarray:
    """Returns a feature for the strongest corner of each cell that has no `existing` point."""
    height, width = frame.grey.shape
    side = max(PATCH_RADIUS, round(math.sqrt(height * width / _CELL_COUNT)))
    strengths = cv2.cornerMinEigenVal(frame.grey, PATCH_RADIUS)
    is_candidate = (strengths == cv2.dilate(strengths, np.ones((3, 3)))) & (frame.mask > 0)
    is_occupied = np.zeros_like(is_candidate)
    is_occupied[tuple(existing[:, ::-1].round().astype(int).T)] = True
    is_candidate &= ~dilate_mask(is_occupied, _MIN_FEATURE_DISTANCE)
    strengths = np.pad(strengths * is_candidate, ((0, -height % side), (0, -width % side)))
    blocks = strengths.reshape(-1, side, strengths.shape[1] // side, side).swapaxes(1, 2)
    cells = blocks.reshape(*blocks.shape[:2], -1)
    is_selected = cells.max(2) > _MIN_CORNER_STRENGTH
    is_selected[tuple((existing[:, ::-1] // side).astype(int).T)] = False
    rows, columns = np.nonzero(is_selected)
    y, x = np.divmod(cells[rows, columns].argmax(1), side)
    points = np.column_stack([columns * side + x, rows * side + y]).astype(float)
    features = np.zeros(len(points), _FEATURE_TYPE)
    features["id"], features["ray"] = first_id + np.arange(len(points)), np.nan
    features["warp"] = create_warps(points)
    features["template"], features["solver"] = create_templates(frame.grey, points)
    return features


def _advance_features(
    features: np.ndarray, previous: TrackingFrame, frame: TrackingFrame
) -> np.ndarray:
    """Moves `features` from `previous` to `frame`. Returns those that were found."""
    points, is_found = _compute_flow(features["warp"][..., 2].astype(np.float32), previous, frame)
    features["warp"][..., 2] = points
    warps = features["warp"].copy()
    correlations = align_templates(frame.grey, features["template"], features["solver"], warps)
    corrections = np.linalg.norm(warps[..., 2] - points, axis=1)
    is_matched = (correlations > _MIN_CORRELATION) & (corrections < _MAX_REFINEMENT)
    features["warp"][is_matched] = warps[is_matched]
    features["mismatch_count"] = np.where(is_matched, 0, features["mismatch_count"] + 1)
    is_expired = features["mismatch_count"] > _MAX_MISMATCH_COUNT
    # Occlusions or water cause a few mismatches. If most features mismatch, the blur or the focus
    # changed.
    if 2 * is_matched[is_found].sum() > is_found.sum():
        is_found &= ~is_expired
    size = np.array(get_size(frame.mask))
    x, y = np.clip(features["warp"][..., 2].round(), 0, size - 1).astype(int).T
    is_found &= frame.mask[y, x] > 0
    is_deformed = abs(warps[..., :2] - np.eye(2)).max((1, 2)) > _MAX_DEFORMATION
    if (is_stale := is_found & (is_expired | (is_matched & is_deformed))).any():
        points = features["warp"][is_stale, :, 2]
        features["warp"][is_stale], features["mismatch_count"][is_stale] = create_warps(points), 0
        templates = create_templates(frame.grey, points)
        features["template"][is_stale], features["solver"][is_stale] = templates
    return np.asarray(features[is_found])


def _compute_flow(
    points: np.ndarray, previous: TrackingFrame, frame: TrackingFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the positions of `points` in `frame`, and whether each tracks back to its start."""
    predicted, size = points, get_size(frame.grey)
    if previous.pose and frame.pose and previous.pose.confidence and frame.pose.confidence:
        rotated = frame.pose.pixels(previous.pose.rays(points, size), size)
        predicted = np.where(np.isnan(rotated), points, rotated).astype(np.float32)

    def track_points(
        source: Matte, target: Matte, start: np.ndarray, guess: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        end, status, _ = cv2.calcOpticalFlowPyrLK(
            source,
            target,
            start,
            guess.copy(),
            winSize=_FLOW_WINDOW,
            maxLevel=_FLOW_LEVEL_COUNT,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        return end, status.ravel() > 0

    moved, is_found = track_points(previous.grey, frame.grey, points, predicted)
    returned, _ = track_points(frame.grey, previous.grey, moved, moved - predicted + points)
    return moved, is_found & (np.linalg.norm(returned - points, axis=1) < _MAX_ROUND_TRIP_ERROR)


def _detect_parallax(features: np.ndarray, frame: TrackingFrame) -> np.ndarray:
    """Compares each feature with the projection of its first ray. Sets the rays that are unset."""
    pose, size, points = frame.pose, get_size(frame.grey), features["warp"][..., 2]
    if not (pose and pose.confidence):
        return np.zeros(len(features), bool)
    is_unset = np.isnan(features["ray"][:, 0])
    features["ray"][is_unset] = pose.rays(points[is_unset], size)
    errors = np.linalg.norm(pose.pixels(features["ray"], size) - points, axis=1)
    features["max_speed"] = np.maximum(features["max_speed"], np.hypot(*pose.shift(size)))
    return np.asarray(errors > _MAX_ROTATION_ERROR + _BLUR_ERROR_PER_SPEED * features["max_speed"])
