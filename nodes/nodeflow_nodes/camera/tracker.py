"""Frame-by-frame camera tracking against the panorama."""

from dataclasses import replace
from typing import NamedTuple

import cv2

from nodeflow import Lazy, LazyRange, Panorama, Pose, Previous, Time, node, warn
from nodeflow_nodes.camera.alignment import Aligner
from nodeflow_nodes.camera.features import Features
from nodeflow_nodes.camera.matcher import LandmarkTree
from nodeflow_nodes.camera.patches import Pyramid
from nodeflow_nodes.camera.relocalization import (
    BACKGROUND_MISMATCH_HINT,
    estimate_coverage,
    estimate_feature_pose,
    search_pose,
)
from nodeflow_nodes.shots.types import Shot

_SIFT_RETRY_INTERVAL = 3  # Frames between SIFT attempts while the confidence stays below 1.
# A tracking loss shorter than this frame count is attributed to camera shake or motion blur, and
# not to a new view.
_MIN_OUT_OF_BOUNDS_FRAMES = 5
_LOST_WARNING_FRAMES = 60  # Frames after which a camera that was never localized is reported.


class TrackingResult(NamedTuple):
    """A frame's pose, and the panorama in which it was estimated."""

    pose: Pose
    scene: Panorama


@node(preroll=2, keywords=("matchmove", "direct alignment", "registration", "pan tilt zoom"))
class TrackCamera:
    """Tracks a rotating and zooming camera by aligning every frame with the panorama.

    Starting from a constant-velocity prediction, it maximizes a robust sum of the normalized
    cross-correlations of hundreds of patches, coarse to fine, over rotation and focal length. It
    therefore does not drift, is invariant to illumination, and can use straight edges. Occluded
    patches are rejected as outliers. The confidence depends on the fraction of matching patches.
    While it is 0, tracking is lost and the last pose is repeated. The `scene` output is the
    panorama in use, which may have been extended.

    Args:
        pyramid: The image pyramid of the frame.
        panorama: The background panorama.
        found: The pose from SIFT matches. It is evaluated only to initialize or recover tracking.
        features: The features of the frame, evaluated to recover tracking in an extended panorama.
        wider: The panorama extended with the whole input file. It is evaluated when the view first
            leaves `panorama`.
        grown: The panorama extended with the frames of a live source so far.
        shot: The shot of the frame. Tracking restarts at a cut and pauses during a fade.
        shot_panorama: The panorama of a single shot, which replaces `panorama`.
    """

    def __init__(self) -> None:
        self._start_shot(None)

    def _start_shot(self, shot: Shot | None) -> None:
        self._shot = shot
        self._aligner: Aligner | None = None
        self._tree: LandmarkTree | None = None
        self._extended_panorama: Panorama | None = None
        self._previous_pose: Pose | None = None
        self._low_confidence_count = self._lost_count = 0  # Counts of consecutive frames.
        self._was_localized = False

    def __call__(
        self,
        pyramid: Pyramid,
        panorama: Panorama,
        found: Lazy[Pose],
        features: Lazy[Features] | None = None,
        wider: Lazy[Panorama] | None = None,
        grown: Previous[Panorama] = None,
        time: Time = Time(),  # noqa: B008 (it is immutable)
        shot: Shot | None = None,
        shot_panorama: LazyRange[Panorama] | None = None,
    ) -> TrackingResult:
        def estimate_pose(reference: Panorama) -> Pose:
            if self._aligner is None or self._aligner.panorama.image is not reference.image:
                self._aligner, self._tree = Aligner(reference), LandmarkTree(reference)
            tree, get_feature_pose = self._tree, found
            if features and tree and reference.image is not panorama.image:
                get_feature_pose = lambda: estimate_feature_pose(features(), tree, reference)  # noqa: E731
            fallback = get_feature_pose if self._should_run_sift() else None
            return search_pose(self._aligner, pyramid, self._previous_pose, fallback)

        if shot != self._shot:
            self._start_shot(shot)
        reference = (self._extended_panorama if time.can_look_ahead else grown) or panorama
        # The feedback edge is delayed, so after a cut `grown` still belongs to the previous shot.
        if shot and shot.frames and shot_panorama:
            reference = shot_panorama(shot.frames)
        pose = estimate_pose(reference)
        if not pose.confidence and shot and shot.is_dark(time.index):
            return TrackingResult(pose, reference)
        can_extend = time.can_look_ahead and time.timeline.length is not None
        if (
            wider
            and can_extend
            and not self._extended_panorama
            and self._is_out_of_bounds(reference, pose, pyramid)
        ):
            reference = self._extended_panorama = wider()
            pose = estimate_pose(reference)
        return TrackingResult(self._record_pose(pose, warn_if_lost=wider is not None), reference)

    def _should_run_sift(self) -> bool:
        count = self._low_confidence_count
        return count < _SIFT_RETRY_INTERVAL or count % _SIFT_RETRY_INTERVAL == 0

    def _is_out_of_bounds(self, panorama: Panorama, pose: Pose, pyramid: Pyramid) -> bool:
        """Returns whether the view extends beyond `panorama`, or may do so if tracking is lost."""
        if pose.confidence:
            return estimate_coverage(panorama, pose, pyramid.size) < 1
        return not self._was_localized or self._lost_count >= _MIN_OUT_OF_BOUNDS_FRAMES

    def _record_pose(self, pose: Pose, *, warn_if_lost: bool) -> Pose:
        """Updates the tracking state, and returns `pose` with its motion since the last frame."""
        previous = self._previous_pose
        if previous and previous.confidence and pose.confidence:
            motion = cv2.Rodrigues(previous.rotation.T @ pose.rotation)[0].ravel()
            pose = replace(pose, motion=motion)
        self._low_confidence_count = 0 if pose.confidence == 1 else self._low_confidence_count + 1
        self._lost_count = 0 if pose.confidence else self._lost_count + 1
        self._previous_pose = pose
        self._was_localized = self._was_localized or pose.confidence > 0
        if warn_if_lost and self._lost_count == _LOST_WARNING_FRAMES and not self._was_localized:
            warn(
                f"The background does not match the first {_LOST_WARNING_FRAMES} frames of the "
                f"input. {BACKGROUND_MISMATCH_HINT}"
            )
        return pose
