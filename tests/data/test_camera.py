"""Tests the projections of `Pose` and `Panorama`."""

import math

import numpy as np
import pytest

from nodeflow import Panorama, Pose
from support.synthetic_camera import make_pose


def test_pose_unprojects_centre_to_optical_axis_and_corner_by_focal_length():
    pose = make_pose(90, focal=0.5)
    centre, corner = pose.rays(np.array([[19.5, 14.5], [-0.5, -0.5]]), (40, 30))
    assert centre == pytest.approx([1, 0, 0])
    assert centre @ corner == pytest.approx(math.cos(math.pi / 4))


@pytest.mark.parametrize("distortion", [0, 0.2, -0.1])
def test_pose_projection_inverts_unprojection(distortion):
    pose = make_pose(40, -10, 5, distortion=distortion)
    pixels = np.random.default_rng(0).random((50, 2)) * (640, 480)
    rays = pose.rays(pixels, (640, 480))
    assert pose.pixels(rays, (640, 480)) == pytest.approx(pixels, abs=1e-6)
    assert np.isnan(pose.pixels(-rays, (640, 480))).all()


def test_pose_shift_is_negative_for_pan_to_right():
    pose = Pose(np.eye(3), 0.5, motion=np.array([0, 0.1, 0]))
    assert pose.shift((400, 300)) == pytest.approx([-25, 0])


def test_panorama_view_wraps_across_360_degree_seam():
    image = np.zeros((100, 360, 3), np.uint8)
    image[:, :30], image[:, -30:] = 200, 100
    scale = 360 / math.tau
    panorama = Panorama(image, image[..., 0], scale, (-math.pi, -50 / scale), make_pose(0))
    view = panorama.view(make_pose(180, focal=1.5), (40, 30))
    assert panorama.wraps
    assert (view[:, :18] == 100).all()
    assert (view[:, 22:] == 200).all()
    points = np.array([[10.0, 20], [300, 70]])
    assert panorama.points(panorama.rays(points)) == pytest.approx(points, abs=1e-3)


def test_panorama_trace_equals_projection_of_unprojected_pixels():
    blank, pose = np.zeros((200, 400), np.uint8), make_pose(20, -8, 4, distortion=0.1)
    panorama = Panorama(blank, blank, 150, (-1.1, -0.6), pose)
    xs, ys = np.array([0.0, 100, 319]), np.array([5.0, 200])
    expected = panorama.points(pose.rays(np.dstack(np.meshgrid(xs, ys)), (320, 240)))
    assert panorama.trace(pose, (320, 240), xs, ys) == pytest.approx(expected, abs=1e-3)
