import numpy as np
import pytest

from nodeflow import Clip, Landmarks, Plate
from nodeflow_nodes.camera.background_warp import compute_vignetting
from nodeflow_nodes.panorama import blend_mosaic, compensate_exposure, reject_movers
from nodeflow_nodes.panorama.compositing.canvas import (
    MAX_CANVAS_PIXELS,
    MAX_CANVAS_SIDE,
    create_canvas_for_views,
)
from nodeflow_nodes.panorama.compositing.exposure import Exposure
from nodeflow_nodes.panorama.registration.bundle_adjustment import Cameras
from support.synthetic_camera import (
    FRAME_SIZE,
    UNORDERED_ANGLES,
    get_town_panorama,
    make_pose,
    measure_image_error,
    render_frame,
)


def test_compensate_exposure_recovers_gains_and_vignetting():
    gains, vignetting = (
        np.array([0.6, 0.9, 0.7, 0.8, 0.5]),
        compute_vignetting((-0.3, 0), FRAME_SIZE),
    )
    frames = [
        (render_frame(*angles) * vignetting[..., None] * gain).astype("u1")
        for angles, gain in zip(UNORDERED_ANGLES, gains, strict=True)
    ]
    cameras = Cameras({i: make_pose(*angles) for i, angles in enumerate(UNORDERED_ANGLES)})
    exposure = compensate_exposure(Clip.of(frames), cameras)
    actual_gains = np.array([gain.mean() for gain in exposure.gains.values()])
    assert actual_gains / actual_gains[0] == pytest.approx(gains / gains[0], rel=0.02)
    actual_vignetting = compute_vignetting(exposure.vignetting, FRAME_SIZE)
    assert actual_vignetting == pytest.approx(vignetting, abs=0.05)


def test_mosaic_reproduces_view_between_keyframes():
    panorama = get_town_panorama()
    view = panorama.view(make_pose(5), FRAME_SIZE)
    assert measure_image_error(view, render_frame(5), np.s_[10:-10]) < 3.5
    assert np.degrees(panorama.size[0] / panorama.scale) == pytest.approx(127, abs=2)


def test_360_degree_mosaic_wraps_around():
    yaws = range(0, 360, 40)
    keyframes = Clip.of([render_frame(yaw) for yaw in yaws])
    cameras = Cameras(dict(enumerate(map(make_pose, yaws))))
    exposure = Exposure(dict.fromkeys(range(9), np.ones(3)))
    weights = reject_movers(keyframes, cameras, exposure)
    panorama = blend_mosaic(keyframes, cameras, exposure, weights, Landmarks())
    assert panorama.wraps
    assert (panorama.known[panorama.size[1] // 2] == Plate.SEEN).all()
    view = panorama.view(make_pose(180), FRAME_SIZE)
    assert measure_image_error(view, render_frame(180), np.s_[20:-20]) < 4


def test_canvas_size_is_limited_for_degenerate_camera():
    views = [(make_pose(0, focal=0.25), FRAME_SIZE)]
    width, height = create_canvas_for_views(views, 1e7, make_pose(0)).size
    assert width * height <= MAX_CANVAS_PIXELS
    assert max(width, height) <= MAX_CANVAS_SIDE
