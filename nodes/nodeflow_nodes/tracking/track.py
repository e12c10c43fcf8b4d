"""The motion of any region of the scene, from a reference frame to the current one."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Literal

import cv2
import numpy as np
from annotated_types import Ge

from nodeflow import Image, InputError, LazyRange, Pose, Time, flag_frame, node
from nodeflow_nodes.imaging.resize import Size
from nodeflow_nodes.shots.types import Shot
from nodeflow_nodes.tracking.features import FeatureTracks
from nodeflow_nodes.tracking.planar import (
    UNIT_SQUARE,
    PlanarPath,
    fit_planar_path,
    transform_points,
)

type Follow = Literal["auto", "camera", "point", "plane"]
type ReferenceFrame = Annotated[int, Ge(0)]
type _Polygon = tuple[tuple[float, float], ...]

_FIXED_POSE = Pose(np.eye(3), 0.8)  # Without camera poses, any focal length gives the same pixels.
_POINT_RADIUS = 0.08  # Of the frame's shorter side: the neighbourhood in which a point is tracked.
# The minimum number of features on a frame for the parallax test. Fewer features may be
# reflections, or slide along an edge.
_MIN_PARALLAX_COUNT = 20
_MAX_PARALLAX = 0.4  # The fraction of a region's features that may contradict the pose on a frame.
# The equivalent of `_MAX_PARALLAX` for all features of the scene. The pose of a translating camera
# is biased even where its residuals are small.
_MAX_SCENE_PARALLAX = 0.25
# The maximum fraction of frames with parallax, among those that show the region. Motion blur causes
# a few false positives.
_MAX_PARALLAX_FRAME_FRACTION = 0.1
_PATH_CACHE_SIZE = 32


@dataclass(frozen=True, eq=False)
class Motion:
    """Maps the pixels of a reference frame to those of the current frame.

    The mapping is a rotation of the camera from `reference_pose` to `pose`, and then `homography`.
    """

    size: Size
    reference_pose: Pose = _FIXED_POSE
    pose: Pose = _FIXED_POSE
    homography: np.ndarray | None = None

    def map_points(self, points: np.ndarray) -> np.ndarray:
        """Maps pixel coordinates (n x 2). A point behind the camera maps to NaN."""
        return self.project_rays(self.reference_pose.rays(points, self.size))

    def project_rays(self, rays: np.ndarray) -> np.ndarray:
        """Maps world directions (n x 3), as seen from the reference frame, to current pixels."""
        points = self.pose.pixels(rays, self.size)
        return points if self.homography is None else transform_points(self.homography, points)


@dataclass(frozen=True, eq=False)
class Track:
    """The tracking data of the current frame's shot.

    Attributes:
        time: The current frame.
        pose: Its camera pose, if there is one.
        features: The shot's features. A live source has none, and follows only the camera.
        first_pose: The first valid pose of a live source.
    """

    time: Time
    shot: Shot
    pose: Pose | None
    features: FeatureTracks | None
    first_pose: Pose | None = None

    def get_pose(self, frame: int) -> Pose | None:
        """Returns the valid camera pose that is nearest in time to `frame` of this shot."""
        if self.features is None:
            return self.first_pose
        index = self._find_nearest_pose_index(frame)
        return None if index is None else self.features.poses[index]

    def _find_nearest_pose_index(self, frame: int) -> int | None:
        """Returns the index in the shot of the frame with a valid pose that is nearest."""
        poses, index = self.features.poses if self.features else (), frame - self.shot.start
        indices = (i for step in range(len(poses)) for i in (index + step, index - step))
        return next((i for i in indices if 0 <= i < len(poses) and _is_valid(poses[i])), None)

    def seek_frame(self, frame: int) -> Track:
        """Returns the track of another frame of the same shot."""
        if frame == self.time.index or self.features is None:
            return self
        return replace(self, time=replace(self.time, index=frame), pose=self.get_pose(frame))

    def contains_frame(self, frame: int) -> bool:
        """Whether `frame` belongs to the current shot. Raises if it is past the clip's end."""
        if (length := self.time.timeline.length) is not None and frame >= length:
            raise InputError(
                f"Cannot track from frame {frame}: expected a frame from 0 to {length - 1}."
            )
        return self.shot.frames is None or frame in self.shot.frames

    def find_first_view(self, ray: np.ndarray) -> int | None:
        """Returns the first frame of the shot that shows the world direction `ray`."""
        index = _find_first_view(self.features, tuple(ray)) if self.features else None
        return None if index is None else self.shot.start + index

    def _should_track_features(self, frame: int, points: np.ndarray, size: Size) -> bool:
        """Whether the camera's rotation fails to explain the motion at `points` of `frame`."""
        if self.features is None:
            return False
        polygon = _create_polygon(points, size, self.features.size)
        return _has_parallax(self.features, frame - self.shot.start, polygon)

    def get_motion(
        self, frame: int, points: np.ndarray, size: Size, follow: Follow = "auto"
    ) -> Motion | None:
        """Returns the motion of a region from `frame` to the current frame, or None if it is lost.

        Args:
            frame: The reference frame, which must be in the current shot.
            points: One point, or the vertices of a region, in pixels on the reference frame.
            size: The width and height of the frames that `points` and the result refer to.
            follow: "auto" follows the camera if that explains the region's motion. Otherwise it is
                "point" (translation, roll and scale) for one point, and "plane" for a region.
        """
        features = self.features
        if follow == "auto" and self._should_track_features(frame, points, size):
            follow = "point" if len(points) == 1 else "plane"
        if follow in ("auto", "camera"):
            return self._get_camera_motion(frame, points, size)
        if features is None:
            raise InputError(
                f"'follow' is '{follow}', which requires a file. For a live source, use 'camera'."
            )
        reference, index = frame - self.shot.start, self.time.index - self.shot.start
        polygon = _create_polygon(points, size, features.size)
        path = _get_path(features, reference, polygon)
        index = min(index, len(path.homographies) - 1)
        homographies = (
            path.homographies
            if follow == "plane"
            else _get_similarities(features, reference, polygon)
        )
        if np.isnan(homographies[index]).any():
            return None
        if not path.is_measured[index]:
            self._flag_frame("too little texture to track")
        to_tracked = _create_scaling(size, features.size)
        homography = np.linalg.inv(to_tracked) @ homographies[index] @ to_tracked
        pose = self.get_pose(frame) or _FIXED_POSE
        return Motion(size, pose, pose, homography)

    def _get_camera_motion(self, frame: int, points: np.ndarray, size: Size) -> Motion | None:
        if self.pose is None:
            return Motion(size)
        reference_pose = self.get_pose(frame)
        if reference_pose and self.pose.confidence:
            return Motion(size, reference_pose, self.pose)
        if reference_pose and (index := self._find_nearest_pose_index(self.time.index)) is not None:
            # While the pose is lost, the features continue from the nearest frame that has one.
            posed_frame = self.shot.start + index
            motion = Motion(size, reference_pose, self.get_pose(posed_frame) or reference_pose)
            if not np.isfinite(moved := motion.map_points(points)).all():
                return None
            follow: Follow = "point" if len(points) == 1 else "plane"
            remainder = self.get_motion(posed_frame, moved, size, follow)
            return remainder and replace(motion, homography=remainder.homography)
        self._flag_frame("the camera pose is lost")
        return None

    def _flag_frame(self, cause: str) -> None:
        if not self.shot.is_dark(self.time.index):
            flag_frame(
                self.time.index, f"A pinned layer or shape cannot follow the scene: {cause}."
            )


@node(output="track", keywords=("point tracker", "planar tracker", "match move"))
class SelectTrack:
    """Selects the features of the current frame's shot, for `pin`, `insert` and `roto`.

    Args:
        image: The frame, which is used only to define the timeline.
        features: From `track_features`. It is computed once per shot, and not for a live source.
        pose: The frame's camera pose. A live source needs it.
        shot: The frame's shot. Without it, the clip is one shot.
    """

    def __init__(self) -> None:
        self._first_pose: Pose | None = None

    def __call__(
        self,
        image: Image,
        features: LazyRange[FeatureTracks],
        pose: Pose | None,
        shot: Shot | None,
        time: Time,
    ) -> Track:
        shot = shot or Shot()
        if time.can_look_ahead:
            return Track(time, shot, pose, features(shot.frames))
        if pose is None:
            raise InputError("Tracking a live source requires the input 'pose'. Connect it.")
        if self._first_pose is None and pose.confidence:
            self._first_pose = pose
        return Track(time, shot, pose, None, self._first_pose)


def _is_valid(pose: Pose | None) -> bool:
    return bool(pose and pose.confidence)


def _create_scaling(source: Size, target: Size) -> np.ndarray:
    """Returns the homography between the pixel coordinates of two sizes of an image."""
    x, y = np.divide(target, source)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _create_polygon(points: np.ndarray, size: Size, tracked_size: Size) -> _Polygon:
    """Returns the convex region to track for `points`, in the tracked image's pixels."""
    points = transform_points(_create_scaling(size, tracked_size), points)
    if len(points) == 1:
        points = points + (2 * UNIT_SQUARE - 1) * _POINT_RADIUS * min(tracked_size)
    hull = cv2.convexHull(points.astype(np.float32)).reshape(-1, 2)
    return tuple((float(x), float(y)) for x, y in hull)


@lru_cache(_PATH_CACHE_SIZE)
def _find_first_view(features: FeatureTracks, ray: tuple[float, ...]) -> int | None:
    for index, pose in enumerate(features.poses):
        if pose and pose.confidence:
            point = pose.pixels(np.array([ray]), features.size)
            if ((point >= 0) & (point < features.size)).all():
                return index
    return None


@lru_cache(_PATH_CACHE_SIZE)
def _get_path(features: FeatureTracks, reference: int, polygon: _Polygon) -> PlanarPath:
    return fit_planar_path(features, min(reference, len(features.poses) - 1), np.array(polygon))


@lru_cache(_PATH_CACHE_SIZE)
def _has_parallax(features: FeatureTracks, reference: int, polygon: _Polygon) -> bool:
    """Whether `polygon` has parallax. Tested per shot, as switching models makes a layer jump."""
    if not _is_valid(features.poses[min(reference, len(features.poses) - 1)]):
        return True
    path = _get_path(features, reference, polygon)
    centres = transform_points(path.homographies, np.mean(polygon, 0, keepdims=True))[:, 0]
    is_visible = ((centres >= 0) & (centres < features.size)).all(1)
    counts = features.parallax_counts
    is_travelling = counts > _MAX_SCENE_PARALLAX * np.diff(features.offsets)
    is_misfit = (is_travelling | (path.parallax > _MAX_PARALLAX)) & (counts >= _MIN_PARALLAX_COUNT)
    return bool(is_misfit[is_visible].sum() > _MAX_PARALLAX_FRAME_FRACTION * is_visible.sum())


@lru_cache(_PATH_CACHE_SIZE)
def _get_similarities(features: FeatureTracks, reference: int, polygon: _Polygon) -> np.ndarray:
    """Returns the translation, roll and scale at the polygon's centre, as 3 x 3 matrices.

    A floor is foreshortened vertically, and a side wall horizontally. Roll and scale are those of
    the axis that changes least over the shot, which is the one that is parallel to the image.
    """
    centre, homographies = np.mean(polygon, 0), _get_path(features, reference, polygon).homographies
    moved = transform_points(homographies, centre + np.eye(3, 2, -1)) @ [1, 1j]
    axes = (moved[:, 1:] - moved[:, :1]) / [1, 1j]
    factors = axes[:, np.nansum(abs(np.log(axes)), 0).argmin()]
    shifts = moved[:, 0] - factors * complex(*centre)
    result = np.tile(np.eye(3), (len(moved), 1, 1))
    result[:, 0] = np.column_stack([factors.real, -factors.imag, shifts.real])
    result[:, 1] = np.column_stack([factors.imag, factors.real, shifts.imag])
    return result
