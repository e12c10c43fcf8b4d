import numpy as np
import pytest

from nodeflow import Part, Parts, Time
from nodeflow_nodes import synopsis
from nodeflow_nodes.synopsis.background_estimation import estimate_background
from nodeflow_nodes.synopsis.masks import close_mask
from nodeflow_nodes.synopsis.partition.stabilization import Shake
from support.articulated_body import BACKGROUND, HEIGHT, WIDTH, make_texture


def draw_blocks(**boxes):
    """Draws textured blocks, each specified by its left, top, width and height."""
    image, parts = BACKGROUND.copy(), []
    for name, (left, top, width, height) in boxes.items():
        box, matte = (
            np.s_[top : top + height, left : left + width],
            np.zeros_like(BACKGROUND[..., 0]),
        )
        image[box], matte[box] = make_texture(2, 0, 120)[:height, :width], 255
        parts.append(Part(name, matte))
    return Parts(image, tuple(parts))


def test_frame_and_mattes_are_downscaled_to_one_size():
    frame = Parts(np.zeros((400, 1600, 4), np.uint8), (Part("a", np.full((9, 9), 7, np.uint8)),))
    downscaled = synopsis.shrink_parts(frame, side=100)
    assert downscaled.image.shape == (50, 200, 3)
    assert np.array_equal(downscaled.parts[0].matte, np.full((50, 200), 7))


def test_speed_is_relative_to_frame_and_to_other_parts():
    before = draw_blocks(a=(20, 40, 50, 60), b=(110, 40, 50, 60))
    after = draw_blocks(a=(23, 40, 50, 60), b=(111, 40, 50, 60))
    speeds = synopsis.part_speeds(after, before).relative * HEIGHT
    assert speeds == pytest.approx(np.array([[3, 2], [2, 1]]), abs=0.4)


def test_boundary_is_between_adjacent_parts():
    frame = draw_blocks(a=(20, 40, 50, 60), b=(70, 50, 40, 30), apart=(150, 10, 20, 20))
    ((pair, curve),) = synopsis.partition_boundaries(frame).curves.items()
    assert pair == (0, 1)
    assert curve.real * HEIGHT == pytest.approx(70, abs=0.5)
    assert sorted(curve.imag * HEIGHT) == pytest.approx([51.4, 58.2, 65, 71.8, 78.6], abs=0.5)


def test_morphological_closing_fills_occlusion_and_preserves_concavity():
    body, head, arm = draw_blocks(
        body=(40, 60, 80, 70), head=(70, 20, 20, 40), arm=(40, 80, 30, 12)
    ).parts
    silhouette = (body.matte | head.matte) > 0
    assert np.array_equal(close_mask(silhouette & (arm.matte == 0)), silhouette)


def test_plate_excludes_transient_object():
    frames = [draw_blocks(a=(20 * n, 40, 30, 30)).image for n in range(8)]
    plate, is_observed = estimate_background(
        (frame, np.ones((HEIGHT, WIDTH), bool)) for frame in frames
    )
    assert is_observed.all()
    assert np.array_equal(plate, BACKGROUND)


def test_mattes_are_stabilized_with_their_frame():
    shaken, shake = (
        draw_blocks(a=(24, 37, 50, 60)),
        Shake(np.array([[[1, 0, 4], [0, 1, -3]]]) / [1, 1, HEIGHT]),
    )
    image = synopsis.steady_frame(shaken.image, Time(), shake)
    stabilized, expected = (
        synopsis.steady_parts(shaken, Time(), image, shake),
        draw_blocks(a=(20, 40, 50, 60)),
    )
    assert np.array_equal(stabilized.parts[0].matte, expected.parts[0].matte)
    assert np.array_equal(stabilized.image[40:100, 20:70], expected.image[40:100, 20:70])
