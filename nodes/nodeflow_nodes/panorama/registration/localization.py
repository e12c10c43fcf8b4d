"""Registration of the input's keyframes to an existing panorama."""

from functools import partial

from nodeflow import Clip, Image, InputError, Panorama, Pose, node, progress
from nodeflow_nodes.camera.alignment import Aligner
from nodeflow_nodes.camera.matcher import LandmarkTree
from nodeflow_nodes.camera.patches import grey_pyramid
from nodeflow_nodes.camera.relocalization import (
    BACKGROUND_MISMATCH_HINT,
    estimate_coverage,
    estimate_feature_pose,
    search_pose,
)
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.panorama.registration.bundle_adjustment import (
    Cameras,
    initialize_poses,
    refine_poses,
)
from nodeflow_nodes.panorama.registration.matching import Overlaps

# A keyframe's score is its pose confidence times the fraction of it that the panorama covers.
_MIN_BEST_SCORE = 0.1  # If no keyframe has this score, the panorama is of a different scene.
_FIXED_SCORE_RATIO = 0.75  # Keyframes with this fraction of the best score are held constant.


@node(keywords=("localize", "relocalization", "register"))
def anchor_cameras(keyframes: Clip[Image], overlaps: Overlaps, panorama: Panorama) -> Cameras:
    """Registers keyframes to an existing panorama, including those that are outside its bounds.

    The keyframes that are localized most reliably are held constant, and bundle adjustment
    estimates the other poses relative to them.

    Args:
        keyframes: The keyframes of the input clip.
        overlaps: The keyframes' features and matches.
        panorama: The background panorama, which defines the coordinate system.
    """
    aligner, tree = Aligner(panorama), LandmarkTree(panorama)
    poses: dict[int, Pose] = {}
    scores: dict[int, float] = {}
    for index, features in enumerate(overlaps.features):
        progress(index, len(keyframes))
        keyframe = keyframes[index]
        get_feature_pose = partial(estimate_feature_pose, features, tree, panorama)
        pose = poses[index] = search_pose(aligner, grey_pyramid(keyframe), None, get_feature_pose)
        scores[index] = pose.confidence * estimate_coverage(panorama, pose, get_size(keyframe))
    if (best_score := max(scores.values())) < _MIN_BEST_SCORE:
        raise InputError(
            "The background does not match the input: expected a keyframe with a match score of "
            f"at least {_MIN_BEST_SCORE:g}, got {best_score:.3g}. {BACKGROUND_MISMATCH_HINT}"
        )
    min_score = _FIXED_SCORE_RATIO * best_score
    fixed_poses = {index: pose for index, pose in poses.items() if scores[index] >= min_score}
    return refine_poses(overlaps, initialize_poses(overlaps, fixed_poses), fixed_poses)
