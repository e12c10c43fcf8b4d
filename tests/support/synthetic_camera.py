"""A synthetic camera in the demo's town square, with ground-truth poses."""

from functools import cache

import cv2
import numpy as np

from nodeflow import Clip, Pose
from nodeflow_nodes import camera, panorama
from nodeflow_nodes.camera.projection import fit_rotation
from nodeflow_nodes.camera.relocalization import estimate_feature_pose
from nodeflow_nodes.demo.town import render_town
from nodeflow_nodes.imaging.equirectangular import convert_euler_to_matrix, render_equirect_view
from nodeflow_nodes.panorama.registration.bundle_adjustment import Cameras

FRAME_SIZE, FRAME_DIAGONAL, FRAME_CENTRE = (320, 240), 400, (159.5, 119.5)  # Pixels.
FOCAL = 0.62  # The focal length, in frame diagonals.
UNORDERED_ANGLES = [(20, 3), (-40, 0), (0, -3), (40, 0), (-20, 4)]  # Yaw and pitch, in degrees.
_PAN_YAWS = range(-30, 31, 10)  # Degrees.
_FOREGROUND_COLOUR, _STRIPE_COLOUR = (200, 20, 120), (120, 10, 160)


def make_pose(yaw, pitch=0.0, roll=0.0, *, focal=FOCAL, distortion=0.0):
    """Returns the pose for Euler angles in degrees."""
    return Pose(convert_euler_to_matrix(yaw, pitch, roll), focal, distortion)


def render_frame(yaw, pitch=0.0, roll=0.0, **intrinsics):
    """Renders the town square. The arguments are those of `make_pose`."""
    pose = make_pose(yaw, pitch, roll, **intrinsics)
    return render_equirect_view(render_town(2048), pose, FRAME_SIZE)


def add_foreground(image, x, width=50):
    """Returns `image` with a striped ellipse on its bottom edge at column `x`, and its mask."""
    mask = np.zeros(image.shape[:2], np.uint8)
    cv2.ellipse(mask, (round(x), 190), (width // 2, 130), 0, 0, 360, 255, -1)
    image = image.copy()
    image[mask > 0] = _FOREGROUND_COLOUR
    image[::6][mask[::6] > 0] = _STRIPE_COLOUR
    return image, mask > 0


def match_frames(frames):
    """Returns the `Overlaps` of `frames`."""
    return panorama.match_keyframes(Clip.of([camera.detect_features(frame) for frame in frames]))


@cache
def get_unordered_overlaps():
    """Returns the `Overlaps` of the frames at `UNORDERED_ANGLES`."""
    return match_frames([render_frame(*angles) for angles in UNORDERED_ANGLES])


def build_panorama(poses, frames):
    """Builds a panorama from known `poses`, so that it has the ground truth's coordinate system."""
    keyframes, cameras = Clip.of(frames), Cameras(dict(enumerate(poses)))
    exposure = panorama.compensate_exposure(keyframes, cameras)
    weights = panorama.reject_movers(keyframes, cameras, exposure)
    landmarks = panorama.link_tracks(match_frames(frames), cameras, weights)
    return panorama.blend_mosaic(keyframes, cameras, exposure, weights, landmarks)


@cache
def get_town_panorama(distortion=0.0):
    """Returns a panorama that covers +/-62 degrees of yaw and +/-25 degrees of pitch."""
    poses = [make_pose(yaw, distortion=distortion) for yaw in _PAN_YAWS]
    return build_panorama(poses, [render_frame(yaw, distortion=distortion) for yaw in _PAN_YAWS])


def track_frames(frames, background, **inputs):
    """Returns the poses from `TrackCamera`, with `inputs` as its optional inputs."""
    tracker, tree = camera.TrackCamera(), camera.index_landmarks(background)

    def track_frame(frame):
        def get_feature_pose():
            return estimate_feature_pose(camera.detect_features(frame), tree, background)

        return tracker(camera.grey_pyramid(frame), background, get_feature_pose, **inputs).pose

    return [track_frame(frame) for frame in frames]


def measure_rotation_errors(actual_poses, expected_poses, *, align=False):
    """Returns the angles between the poses in degrees. `align` first removes a global rotation."""
    actual = np.array([pose.rotation for pose in actual_poses])
    expected = np.array([pose.rotation for pose in expected_poses])
    if align:
        actual = fit_rotation(np.hstack(list(actual)).T, np.hstack(list(expected)).T) @ actual
    rotation_vectors = [cv2.Rodrigues(a.T @ b)[0] for a, b in zip(actual, expected, strict=True)]
    return np.degrees(np.linalg.norm(rotation_vectors, axis=(1, 2)))


def measure_image_error(actual, expected, region=...):
    """Returns the mean absolute difference in `region`, in intensity levels."""
    return np.abs(actual.astype(int) - expected)[region].mean()
