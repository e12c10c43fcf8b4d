from fractions import Fraction

import numpy as np

from nodeflow import Time
from nodeflow_nodes.effects import cloak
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
NO_DISTORTION = {"refraction": 0, "waves": 0, "glint": 0}


def test_cloak_without_distortion_blends_foreground_and_plate():
    frame = add_foreground(SCENE, MATTE)
    result = cloak(frame, MATTE, PLATE, Time(), visibility=0.25, **NO_DISTORTION)
    assert compute_error(result, 0.25 * frame + 0.75 * SCENE).max() <= 1


def test_waves_displace_plate_by_amplitude_and_vary_with_time():
    ramp = np.broadcast_to(np.arange(320).clip(32, 287)[:, None] - 32, SCENE.shape).astype("u1")
    settings = NO_DISTORTION | {"visibility": 0, "waves": 0.05}
    first, second = (
        cloak(add_foreground(ramp, MATTE), MATTE, make_plate(ramp), Time(0, seconds), **settings)
        for seconds in (Fraction(0), Fraction(1, 4))
    )
    assert compute_error(first, ramp).max() == round(0.05 * 180)
    assert compute_error(first, second).max() > 4
    assert np.array_equal(
        first[make_disc_matte(radius=33) == 0], ramp[make_disc_matte(radius=33) == 0]
    )


def test_refraction_displaces_edge_but_not_centre():
    settings = NO_DISTORTION | {"visibility": 0, "refraction": 0.05}
    difference = compute_error(
        cloak(add_foreground(SCENE, MATTE), MATTE, PLATE, Time(), **settings), SCENE
    )
    assert difference[make_disc_matte(radius=15) > 0].max() <= 1
    assert difference[make_disc_matte(radius=26) < MATTE].mean() > 15


def test_cloak_with_empty_matte_preserves_frame():
    assert np.array_equal(cloak(SCENE, EMPTY_MATTE, make_plate(SCENE // 2), Time()), SCENE)


def test_cloak_matches_illumination_gradient():
    background = (SCENE * np.linspace(0.9, 1.2, 320)[:, None]).clip(0, 255).round().astype(np.uint8)
    frame, matte = add_foreground(background, make_disc_matte(220)), make_disc_matte(220)
    result = cloak(frame, matte, PLATE, Time(), visibility=0, **NO_DISTORTION)
    assert compute_error(result, background)[matte > 0].mean() < 3
