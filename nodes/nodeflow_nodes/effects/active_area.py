"""Rendering of a background inside a shot's letterbox or pillarbox bars."""

import math
from dataclasses import replace

import cv2
import numpy as np

from nodeflow import Image, Pose
from nodeflow_nodes.imaging.resize import Size, get_size, resample_image
from nodeflow_nodes.shots.types import Shot


class ActiveArea:
    """The frame region inside the letterbox bars of `shot`, or the whole frame without a shot.

    Attributes:
        size: Its width and height, in pixels.
    """

    def __init__(self, image: Image, shot: Shot | None) -> None:
        self._layout, self._frame_size = (shot or Shot()).layout, get_size(image)
        (width, height), (x, y) = self._frame_size, self._layout.margins
        self.size: Size = width - 2 * x, height - 2 * y

    def crop_image(self, image: np.ndarray) -> np.ndarray:
        """Returns the active area of an image or a matte, which is first scaled to the frame."""
        if self.size == self._frame_size:
            return image
        return self._layout.crop_image(resample_image(image, self._frame_size))

    def convert_pose(self, pose: Pose) -> Pose:
        """Returns the frame's `pose` with its focal length in diagonals of the active area."""
        scale = math.hypot(*self._frame_size) / math.hypot(*self.size)
        return replace(pose, focal=pose.focal * scale)

    def add_bars(self, image: Image) -> Image:
        """Pads an image of the active area with black, to the frame's size."""
        x, y = self._layout.margins
        return cv2.copyMakeBorder(image, y, y, x, x, cv2.BORDER_CONSTANT) if x or y else image
