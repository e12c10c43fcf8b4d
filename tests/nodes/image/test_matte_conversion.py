"""Tests of the conversions between images and mattes, of levels and of despill."""

import numpy as np
import pytest

from nodeflow import InputError
from nodeflow_nodes.image import adjust_levels, despill, extract_channel, insert_channel

IMAGE = np.array([[[200, 100, 50], [40, 200, 80]]], np.uint8)
MATTE = np.array([[0, 255]], np.uint8)


@pytest.mark.parametrize("channel", ["red", "green", "blue", "alpha"])
def test_inserted_channel_is_extracted_again(channel):
    image = insert_channel(MATTE, IMAGE, channel=channel)
    assert np.array_equal(extract_channel(image, channel=channel), MATTE)


def test_luma_has_bt709_weights():
    assert extract_channel(IMAGE).tolist() == [[118, 157]]
    assert np.array_equal(extract_channel(insert_channel(MATTE)), MATTE)


def test_levels_stretch_range_or_apply_threshold():
    matte = np.array([[0, 51, 102, 204, 255]], np.uint8)
    assert adjust_levels(matte, black=0.2, white=0.8).tolist() == [[0, 0, 85, 255, 255]]
    assert adjust_levels(matte, black=0.5, white=0.5).tolist() == [[0, 0, 0, 255, 255]]
    with pytest.raises(InputError, match="'black' must be at most 'white'"):
        adjust_levels(matte, black=0.6, white=0.5)


def test_despill_limits_screen_channel_within_matte():
    assert despill(IMAGE).tolist() == [[[200, 100, 50], [40, 80, 80]]]
    assert np.array_equal(despill(IMAGE, ~MATTE), IMAGE)
