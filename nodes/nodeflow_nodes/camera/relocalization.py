"""The search for one frame's pose, which tries methods in order of increasing cost."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from nodeflow import Panorama, Plate, Pose
from nodeflow_nodes.camera.alignment import Aligner
from nodeflow_nodes.camera.features import Features
from nodeflow_nodes.camera.matcher import LandmarkTree, match_features
from nodeflow_nodes.camera.patches import INTENSITY_OFFSET, Pyramid
from nodeflow_nodes.camera.pose_estimation import solve_rotation
from nodeflow_nodes.camera.projection import convert_rotvec_to_matrix

BACKGROUND_MISMATCH_HINT = (
    "The background must be a clean plate: the input's scene without the foreground, filmed from "
    "the same camera position. It is not the replacement image."
)

# Pyramid levels to align, coarsest first. More levels tolerate a larger initial error.
_TRACKING_LEVELS, _REFINEMENT_LEVELS, _ALL_LEVELS = (2, 0), (2, 1, 0), (3, 2, 1, 0)
# A low-confidence match can continue tracking but not initialize it, because different regions can
# be similar.
_MIN_INITIAL_CONFIDENCE = 0.5
# The confidence at which a SIFT pose is used without alignment. A few matches can result from
# repeated structure.
_MIN_FEATURE_CONFIDENCE = 0.5

# In a textureless view the previous pose is kept, with `_TEXTURELESS_CONFIDENCE`, if this fraction
# of the frame matches the panorama to within this difference of log intensity.
_MIN_TEXTURELESS_FRACTION, _TEXTURELESS_TOLERANCE = 0.4, 0.04
_TEXTURELESS_CONFIDENCE = 0.5
_TEXTURELESS_LEVEL = 2  # The pyramid level at which a textureless view is compared.

# The grid on which the observed fraction is sampled, in fractions of the frame's width and height.
_SAMPLE_X, _SAMPLE_Y = np.linspace(0.01, 0.99, 7), np.linspace(0.01, 0.99, 5)


def estimate_feature_pose(features: Features, tree: LandmarkTree, panorama: Panorama) -> Pose:
    """Estimates the pose from SIFT matches only."""
    return solve_rotation(match_features(features, tree), panorama)


def estimate_coverage(panorama: Panorama, pose: Pose, size: tuple[int, int]) -> float:
    """Estimates the fraction of a frame that is observed or occluded in `panorama`."""
    points = panorama.trace(pose, size, _SAMPLE_X * size[0], _SAMPLE_Y * size[1])
    x, y = np.rint(points).astype(int).T
    # Clipping is safe because the panorama's border pixels are always unobserved.
    x = x % panorama.size[0] if panorama.wraps else x.clip(0, panorama.size[0] - 1)
    visibility = panorama.known[y.clip(0, panorama.size[1] - 1), x]
    return int(np.count_nonzero(visibility != Plate.UNSEEN)) / int(visibility.size)


def search_pose(
    aligner: Aligner,
    pyramid: Pyramid,
    previous_pose: Pose | None,
    get_feature_pose: Callable[[], Pose] | None,
) -> Pose:
    """Returns the first candidate pose with a confidence of 1, or else the most confident one.

    If no candidate is acceptable, it returns `previous_pose`, or the panorama's reference pose,
    with a confidence of 0. `get_feature_pose` is called only if direct alignment is insufficient.
    """
    fallback = previous_pose or aligner.panorama.home
    best = Pose(fallback.rotation, fallback.focal, fallback.distortion, confidence=0.0)
    min_confidence = 0 if previous_pose and previous_pose.confidence else _MIN_INITIAL_CONFIDENCE
    for pose in _generate_candidate_poses(aligner, pyramid, previous_pose, get_feature_pose):
        if pose.confidence > best.confidence and pose.confidence >= min_confidence:
            best = pose
        if best.confidence == 1:
            break
    return best


def _generate_candidate_poses(
    aligner: Aligner,
    pyramid: Pyramid,
    previous_pose: Pose | None,
    get_feature_pose: Callable[[], Pose] | None,
) -> Iterator[Pose]:
    if previous_pose and previous_pose.confidence:
        rotation = previous_pose.rotation @ convert_rotvec_to_matrix(previous_pose.motion)
        predicted = replace(previous_pose, rotation=rotation)
        yield aligner.align_frame(pyramid, predicted, _TRACKING_LEVELS)[0]
        yield aligner.align_frame(pyramid, predicted, _ALL_LEVELS)[0]
    if get_feature_pose and (feature_pose := get_feature_pose()).confidence:
        yield aligner.align_frame(pyramid, feature_pose, _REFINEMENT_LEVELS)[0]
        if feature_pose.confidence > _MIN_FEATURE_CONFIDENCE:
            yield feature_pose
    fallback = previous_pose or aligner.panorama.home
    pose, is_textureless = aligner.align_frame(pyramid, fallback, _ALL_LEVELS)
    yield pose
    # A textureless view does not constrain the pose, so any pose that matches is valid.
    if is_textureless and _has_matching_intensities(aligner.panorama, pyramid, fallback):
        yield Pose(fallback.rotation, fallback.focal, fallback.distortion, _TEXTURELESS_CONFIDENCE)


def _has_matching_intensities(panorama: Panorama, pyramid: Pyramid, pose: Pose) -> bool:
    """Returns whether enough of the frame equals the panorama at `pose`, up to a global gain."""
    grey = pyramid.levels[_TEXTURELESS_LEVEL]
    expected = cv2.cvtColor(panorama.view(pose, grey.shape[::-1]), cv2.COLOR_RGB2GRAY)
    log_ratios = np.log((grey + INTENSITY_OFFSET) / (expected + np.float32(INTENSITY_OFFSET)))
    deviations = np.abs(log_ratios - np.median(log_ratios))
    return bool(np.quantile(deviations, _MIN_TEXTURELESS_FRACTION) < _TEXTURELESS_TOLERANCE)
