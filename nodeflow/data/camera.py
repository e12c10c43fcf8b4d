"""The pose of a rotating camera, and the background plate for that pose.

The x axis points right, y down and z forward. Image coordinates are relative to the frame's centre
and in units of its diagonal, so a pose is independent of the resolution.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nodeflow.data.image import Image, Matte

_MIN_DEPTH = 1e-6  # A direction with a smaller z is not in front of the camera.
_MIN_RADIAL_TERM = -4 / 27  # If `k |p|^2` is smaller, `s + k |p|^2 s^3 = 1` has no positive root.
_NEWTON_ITERATION_COUNT = 5


@dataclass(frozen=True, eq=False)
class Pose:
    """The orientation and the intrinsic parameters of a camera.

    Attributes:
        rotation: The 3 x 3 rotation matrix from camera coordinates to panorama coordinates.
        focal: The focal length, in frame diagonals.
        distortion: The radial coefficient k in `p (1 + k |p|^2)`, which undistorts a point p on the
            plane z = 1.
        confidence: From 0, for an estimate while tracking is lost, to 1.
        motion: The rotation since the previous frame, as a rotation vector in camera coordinates,
            in radians.
    """

    rotation: np.ndarray
    focal: float
    distortion: float = 0.0
    confidence: float = 1.0
    motion: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def shift(self, size: tuple[int, int]) -> np.ndarray:
        """Returns the pixel motion (x, y) that `motion` causes at the centre of a frame."""
        scale = self.focal * math.hypot(*size)
        return np.array([-self.motion[1] * scale, self.motion[0] * scale])

    def rays(self, pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Unprojects pixels (... x 2) in a frame of (width, height) to unit rays (... x 3)."""
        plane = (pixels - (np.array(size) - 1) / 2) / (self.focal * np.hypot(*size))
        plane *= 1 + self.distortion * (plane**2).sum(-1, keepdims=True)
        rays = np.concatenate([plane, np.ones_like(plane[..., :1])], -1) @ self.rotation.T
        return np.asarray(rays / np.linalg.norm(rays, axis=-1, keepdims=True))

    def pixels(self, rays: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Projects rays to pixels: the inverse of `rays`. It is NaN outside the valid range."""
        camera_rays = rays @ self.rotation
        depth = np.where(camera_rays[..., 2:] > _MIN_DEPTH, camera_rays[..., 2:], np.nan)
        undistorted = camera_rays[..., :2] / depth
        radial_term = self.distortion * (undistorted**2).sum(-1, keepdims=True)
        radial_term[radial_term < _MIN_RADIAL_TERM] = np.nan
        radial_scale = self.invert_distortion(radial_term) if self.distortion else 1
        scale = self.focal * np.hypot(*size)
        return np.asarray(undistorted * radial_scale * scale + (np.array(size) - 1) / 2)

    @staticmethod
    def invert_distortion(radial_term: Any) -> Any:
        """Returns the factor s that distorts an undistorted point q, given `distortion |q|^2`.

        It solves `s + radial_term s^3 = 1` by Newton's method, for an array or a number. `kernel`
        can compile it.
        """
        s = 1.0 + 0.0 * radial_term
        for _ in range(_NEWTON_ITERATION_COUNT):
            s = s - (s + radial_term * s**3 - 1) / (1 + 3 * radial_term * s**2)
        return s


@dataclass(frozen=True, eq=False)
class Plate:
    """A clean plate: the background as it would appear in one frame.

    Attributes:
        image: The background, RGB.
        known: The visibility per pixel. `SEEN` (observed) marks the real background. Elsewhere
            `image` is an estimate: `COVERED` (occluded) if the foreground always hid the pixel, and
            `UNSEEN` (unobserved) if it was never in the camera's field of view.
    """

    UNSEEN, COVERED, SEEN = 0, 128, 255

    image: Image
    known: Matte
