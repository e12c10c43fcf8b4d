"""A small synthetic video whose frame index can be recovered from its pixels."""

import numpy as np

from nodeflow import Clip
from nodeflow_nodes import media


def write_test_video(path, background_intensity=0):
    """Writes 12 lossless frames of a red block that moves 8 pixels per frame over stripes."""
    frames = np.full((12, 72, 128, 3), background_intensity, np.uint8)
    frames[:, :, ::8] = 40, 200, 90
    for index, frame in enumerate(frames):
        frame[20:50, 8 * index : 8 * index + 24] = 230, 60, 30
    media.save(path, Clip.of(list(frames)))
    return path


def detect_frame_index(image):
    """Returns the index of a test video frame, computed from the position of the red block."""
    return int(np.flatnonzero(image[30, :, 0] > 200)[0]) // 8
