from dataclasses import replace

import cv2
import numpy as np
import pytest

from nodeflow_nodes.effects import blur_scene
from nodeflow_nodes.image import blur
from nodeflow_nodes.imaging.equirectangular import convert_equirect_to_panorama
from support.synthetic_scene import (
    EMPTY_MATTE,
    HEIGHT,
    PANORAMA,
    SIZE,
    add_foreground,
    compute_error,
    make_disc_matte,
    make_pose,
    make_solid_image,
    make_texture,
)

GREY_PANORAMA = convert_equirect_to_panorama(np.full((256, 512, 3), 120, np.uint8))


@pytest.mark.parametrize("shape", ["gaussian", "lens"])
def test_blurred_panorama_matches_blurred_clean_plate(shape):
    pose = make_pose(175, 4)  # The view crosses the panorama's seam.
    clean_plate = PANORAMA.view(pose, SIZE)
    result = blur_scene(
        add_foreground(clean_plate, make_disc_matte()),
        make_disc_matte(),
        pose,
        PANORAMA,
        shape=shape,
    )
    assert compute_error(result, blur(clean_plate, radius=0.03, shape=shape))[8:-8, 8:-8].mean() < 3


@pytest.mark.parametrize("pose", [make_pose(), make_pose(confidence=0), None])
def test_foreground_causes_no_halo(pose):
    result = blur_scene(
        add_foreground(make_solid_image(120, 120, 120), make_disc_matte()),
        make_disc_matte(),
        pose,
        GREY_PANORAMA,
    )
    assert compute_error(result, 120).max() <= 2


def test_blur_scene_matches_frame_exposure():
    result = blur_scene(make_solid_image(60, 90, 150), EMPTY_MATTE, make_pose(), GREY_PANORAMA)
    assert compute_error(result, make_solid_image(60, 90, 150)).max() <= 1


@pytest.mark.parametrize(
    ("pose", "panorama"),
    [
        (make_pose(confidence=0), PANORAMA),
        (make_pose(), replace(PANORAMA, known=np.zeros_like(PANORAMA.known))),
    ],
    ids=["tracking_lost", "unobserved_panorama"],
)
def test_unobserved_region_is_unrecognizable_at_minimum_radius(pose, panorama):
    # The stripe width equals the stroke width of text that is a quarter of the frame height.
    stripes = make_solid_image(0, 0, 0)
    stripes[:, np.arange(SIZE[0]) // (HEIGHT // 20) % 2 == 0] = 255
    result = blur_scene(stripes, EMPTY_MATTE, pose, panorama, radius=0.005)
    assert np.ptp(result[:, 30:-30]) <= 6


def test_blur_scene_is_resolution_independent():
    large_frame = make_texture(1280, 720, sigma=12)
    small_frame = cv2.resize(large_frame, SIZE, interpolation=cv2.INTER_AREA)
    downscaled = cv2.resize(
        blur_scene(large_frame, EMPTY_MATTE), SIZE, interpolation=cv2.INTER_AREA
    )
    assert compute_error(downscaled, blur_scene(small_frame, EMPTY_MATTE)).mean() < 1.5
