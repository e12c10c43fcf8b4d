import cv2
import numpy as np

from nodeflow import Point
from nodeflow_nodes.effects import remove_subject
from support.synthetic_scene import (
    EMPTY_MATTE,
    SIZE,
    add_foreground,
    compute_error,
    make_disc_matte,
    make_plate,
    make_texture,
)

SCENE = make_texture(*SIZE)
MATTE, PLATE = make_disc_matte(), make_plate(SCENE)


def test_removal_covers_foreground_slightly_outside_matte():
    result = remove_subject(add_foreground(SCENE, make_disc_matte(radius=33)), MATTE, PLATE)
    assert compute_error(result, SCENE).max() <= 2


def test_removal_matches_frame_gain_and_preserves_other_pixels():
    background = cv2.transform(SCENE, np.diag([1.08, 1.04, 1]))
    result = remove_subject(add_foreground(background, MATTE), MATTE, PLATE)
    assert compute_error(result, background).max() <= 3
    assert np.array_equal(result[:, :90], background[:, :90])


def test_removal_includes_connected_shadow_only():
    connected_shadow, separate_shadow = make_disc_matte(205, 100, 25), make_disc_matte(40, 40, 20)
    frame = add_foreground(
        np.where((connected_shadow | separate_shadow)[..., None], SCENE // 3 * 2, SCENE), MATTE
    )
    result = remove_subject(frame, MATTE, PLATE)
    assert compute_error(result, SCENE)[connected_shadow > 0].max() <= 3
    assert np.array_equal(result[separate_shadow > 0], frame[separate_shadow > 0])
    result_with_shadows = remove_subject(frame, MATTE, PLATE, shadows=False)
    assert np.array_equal(result_with_shadows[100, 220], frame[100, 220])


def test_removal_with_empty_matte_preserves_frame():
    assert np.array_equal(remove_subject(SCENE, EMPTY_MATTE, make_plate(SCENE // 2)), SCENE)


def test_removal_includes_connected_region_outside_matte():
    protrusion = cv2.line(EMPTY_MATTE.copy(), (160, 90), (280, 130), 255, 3)
    result = remove_subject(add_foreground(SCENE, MATTE | protrusion, (255, 255, 0)), MATTE, PLATE)
    assert compute_error(result, SCENE).max() <= 3


def test_removal_matches_illumination_gradient():
    background = (SCENE * np.linspace(0.9, 1.2, 320)[:, None]).clip(0, 255).round().astype(np.uint8)
    frame, matte = add_foreground(background, make_disc_matte(220)), make_disc_matte(220)
    assert compute_error(remove_subject(frame, matte, PLATE), background)[matte > 0].mean() < 2


def test_removal_applies_frame_motion_blur():
    blurred_background = cv2.blur(SCENE, (9, 1))
    result = remove_subject(
        add_foreground(blurred_background, MATTE), MATTE, PLATE, Point(9 / 320, 0)
    )
    assert compute_error(result, blurred_background).max() <= 3


def test_removal_with_misaligned_plate_preserves_adjacent_pixels():
    background = make_texture(*SIZE, sigma=2)
    plate = make_plate(np.vstack([background[:90], np.roll(background[90:], 40, axis=1)]))
    result = remove_subject(add_foreground(background, MATTE), MATTE, plate)
    is_distant = make_disc_matte(radius=60) == 0
    assert np.array_equal(result[is_distant], background[is_distant])


def test_shadow_removal_is_limited_to_search_radius():
    shadow = cv2.line(EMPTY_MATTE.copy(), (160, 100), (300, 100), 255, 15)
    frame = add_foreground(np.where(shadow[..., None], SCENE // 2, SCENE), MATTE)
    assert compute_error(remove_subject(frame, MATTE, PLATE), SCENE)[100].max() <= 3
    result = remove_subject(frame, MATTE, PLATE, reach=0.2)
    assert np.array_equal(result[:, 240:], frame[:, 240:])


def test_removal_matches_frame_grain():
    noise = np.random.default_rng(0).normal(0, 4, (*MATTE.shape, 1))
    frame = add_foreground((SCENE + noise).round().clip(0, 255).astype(np.uint8), MATTE)
    grain = (remove_subject(frame, MATTE, PLATE) - SCENE.astype(float))[MATTE > 0]
    assert 3.4 < grain.std() < 4.6
    assert (grain[:, 0] - grain[:, 2]).std() < 1
