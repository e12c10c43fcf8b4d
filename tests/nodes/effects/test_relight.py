import cv2
import numpy as np
import pytest

from nodeflow_nodes.effects import light_wrap, match_colours
from support.synthetic_scene import (
    EMPTY_MATTE,
    add_foreground,
    make_disc_matte,
    make_solid_image,
)


def test_match_colours_applies_ratio_of_background_means():
    frame = add_foreground(make_solid_image(128, 128, 128), make_disc_matte(), (100, 100, 100))
    assert np.array_equal(
        match_colours(frame, make_disc_matte(), make_solid_image(128, 128, 128), amount=1), frame
    )
    darker = match_colours(frame, make_disc_matte(), make_solid_image(20, 20, 20), amount=1)[
        90, 160
    ]
    assert darker.tolist() == pytest.approx([100 * (36 / 144) ** 0.25] * 3, abs=1)
    red, green, blue = match_colours(frame, make_disc_matte(), make_solid_image(60, 128, 220))[
        90, 160
    ]
    assert red < green < blue


def test_light_wrap_affects_only_foreground_edge():
    result = light_wrap(
        make_solid_image(0, 0, 0),
        make_disc_matte(),
        make_solid_image(0, 200, 0),
        amount=0.5,
        width=0.03,
    )
    assert result[90, 190].tolist() == pytest.approx([0, 100, 0], abs=25)
    assert not result[cv2.erode(make_disc_matte(), np.ones((19, 19))) > 0].any()


@pytest.mark.parametrize("effect", [light_wrap, match_colours])
def test_empty_matte_or_zero_amount_returns_input_frame(effect):
    frame = make_solid_image(5, 6, 7)
    assert effect(frame, EMPTY_MATTE, make_solid_image(200, 0, 0)) is frame
    assert effect(frame, make_disc_matte(), make_solid_image(200, 0, 0), amount=0) is frame
