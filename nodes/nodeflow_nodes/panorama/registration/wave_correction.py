"""Wave correction: estimation of the vertical axis, to straighten the panorama's horizon."""

import math
from dataclasses import replace

import numpy as np

from nodeflow import node
from nodeflow_nodes.camera.projection import convert_rotvec_to_matrix, normalize_vectors
from nodeflow_nodes.panorama.registration.bundle_adjustment import Cameras

# Weight of the cameras' y axes, relative to their x axes. It matters only if the pan is short.
_Y_AXIS_PRIOR_WEIGHT = 0.002


@node(keywords=("wave correction", "straighten", "up vector"))
def level_horizon(cameras: Cameras) -> Cameras:
    """Rotates all cameras so that the horizon is horizontal and z points at the panorama's centre.

    Cameras are rarely rolled, so the vertical is the direction d that minimizes `sum (x_i . d)^2`
    over their x axes. If the pan is too short to determine d, their y axes are used.

    Args:
        cameras: The keyframes' poses, in any coordinate system.
    """
    rotations = np.array([pose.rotation for pose in cameras.poses.values()])
    x_axes, y_axes, z_axes = rotations.transpose(2, 0, 1)
    down = np.linalg.eigh(x_axes.T @ x_axes - _Y_AXIS_PRIOR_WEIGHT * y_axes.T @ y_axes)[1][:, 0]
    down *= math.copysign(1, y_axes.sum(0) @ down)
    forward = normalize_vectors(np.cross(x_axes[np.argmin(np.abs(x_axes @ down))], down))
    correction = np.array([np.cross(down, forward), down, forward])
    # The centre is opposite the middle of the largest gap between the cameras' headings.
    x, _, z = correction @ z_axes.T
    headings = np.sort(np.arctan2(x, z))
    gaps = np.diff(headings, append=headings[0] + math.tau)
    centre_heading = headings[gaps.argmax()] + gaps.max() / 2 + math.pi
    correction = convert_rotvec_to_matrix(np.array([0, -centre_heading, 0])) @ correction
    poses = {
        index: replace(pose, rotation=correction @ pose.rotation)
        for index, pose in cameras.poses.items()
    }
    return replace(cameras, poses=poses)
