"""A synthetic video call with ground truth masks: a head and shoulders that move sideways."""

from functools import cache

import cv2
import numpy as np

SHAPE = 240, 320


@cache
def draw_background(seed=0):
    """Returns an image of low-saturation tiles, with enough corners for camera tracking."""
    tiles = np.random.default_rng(seed).integers(110, 220, (12, 16, 3), np.uint8)
    background = cv2.resize(tiles, SHAPE[::-1], interpolation=cv2.INTER_NEAREST)
    return cv2.GaussianBlur(background, (0, 0), 0.8)


def draw_person(background, centre_x):
    """Returns the frame and its mask."""
    x = round(centre_x)
    layer = np.zeros((*SHAPE, 3), np.uint8)
    cv2.ellipse(layer, (x, 250), (78, 95), 0, 0, 360, (30, 45, 90), -1)
    cv2.rectangle(layer, (x - 14, 120), (x + 14, 165), (190, 135, 105), -1)
    cv2.ellipse(layer, (x, 82), (38, 44), 0, 0, 360, (50, 32, 22), -1)
    cv2.ellipse(layer, (x, 100), (32, 42), 0, 0, 360, (215, 160, 130), -1)
    for side in -1, 1:
        cv2.ellipse(layer, (x + 13 * side, 92), (6, 3), 0, 0, 360, (40, 30, 30), -1)
    cv2.ellipse(layer, (x, 122), (11, 3), 0, 0, 360, (160, 80, 80), -1)
    mask = layer.any(2)
    return np.where(mask[..., None], layer, background), mask


def render_call(frame_count, draw_change=None, get_offset=None):
    """Returns the frames and their masks.

    `draw_change(background, index)` modifies a copy of the background in place, and
    `get_offset(index)` returns the person's horizontal offset in pixels.
    """
    rng = np.random.default_rng(1)
    frames, masks = [], []
    for index in range(frame_count):
        background = draw_background().copy()
        if draw_change:
            draw_change(background, index)
        offset = 5 * np.sin(index / 4) + (get_offset(index) if get_offset else 0)
        frame, mask = draw_person(background, 200 + offset)
        frames.append((frame + rng.normal(0, 1.5, frame.shape)).clip(0, 255).astype(np.uint8))
        masks.append(mask)
    return frames, np.array(masks)


def measure_iou(mattes, masks):
    """Returns the intersection over union, per frame."""
    actual, expected = np.array(list(mattes)) > 127, np.array(list(masks)) > 0
    return (actual & expected).sum((1, 2)) / np.maximum((actual | expected).sum((1, 2)), 1)


def measure_leak(mattes, masks):
    """Returns the maximum per-frame false positive fraction beyond 6 pixels from the mask."""
    margin = np.ones((13, 13), np.uint8)
    return max(
        ((matte > 127) & (cv2.dilate(mask.astype(np.uint8), margin) == 0)).mean()
        for matte, mask in zip(mattes, masks, strict=True)
    )
