"""Supplying one part preserves the other parts, or warns about how they change."""

import cv2
import numpy as np

from nodeflow import Clip, Part, Parts
from nodeflow_nodes import synopsis
from support.articulated_body import BACKGROUND, HEIGHT, WIDTH


def draw_arm(side, index):
    """The left arm reaches for the tap, and later the right arm swings."""
    phase = np.sin(np.pi * np.clip((index - {"left": 2, "right": 32}[side]) / 26, 0, 1))
    base, tip = (20, HEIGHT), (round(20 + 50 * phase), 50)
    if side == "right":
        base, tip = (172, HEIGHT), (round(172 - 50 * phase), 50)
    return cv2.line(np.zeros((HEIGHT, WIDTH), np.uint8), base, tip, 255, 14)


def draw_box(left, top, right, bottom):
    return cv2.rectangle(np.zeros((HEIGHT, WIDTH), np.uint8), (left, top), (right, bottom), 255, -1)


def find_zones(**draw_mattes):
    frames = []
    for index in range(60):
        image = BACKGROUND.copy()
        image[(draw_arm("left", index) | draw_arm("right", index)) > 0] = 30
        frames.append(Parts(image, tuple(Part(n, draw(index)) for n, draw in draw_mattes.items())))
    return synopsis.find_zones(Clip.of(frames))


def draw_left_arm(index):
    return draw_arm("left", index)


def test_stationary_part_overlapped_by_arm_preserves_other_zones(caplog):
    before = find_zones(arm=draw_left_arm).mattes[0]
    zones = find_zones(arm=draw_left_arm, tap=lambda _: draw_box(66, 42, 76, 56))
    assert not zones.cut_outs
    assert set(zones.mattes[0]) == {*before, "tap"}
    is_distant = draw_box(50, 26, 92, 72) == 0
    for name, matte in before.items():
        assert np.array_equal(zones.mattes[0][name][is_distant] > 127, matte[is_distant] > 127)
    assert not caplog.text


def test_conversion_to_cut_outs_is_logged(caplog):
    zones = find_zones(arm=draw_left_arm, other=lambda index: draw_left_arm((index + 30) % 60))
    assert zones.cut_outs == ("arm", "other")
    assert "cut-outs instead of zones" in caplog.text
    assert "arm and other" in caplog.text


def test_change_of_automatic_zone_is_logged(caplog):
    find_zones(hand=lambda index: draw_arm("right", index) & draw_box(0, 0, WIDTH, 52))
    assert "change the automatic zone 'right': its motion now belongs to 'hand'" in caplog.text
