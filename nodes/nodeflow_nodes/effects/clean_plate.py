"""Matching of a clean plate to a frame's illumination and motion blur."""

import cv2

from nodeflow import Image, Matte, Plate, Point
from nodeflow_nodes.image.blur import apply_motion_blur
from nodeflow_nodes.image.matte_operations import dilate_disc
from nodeflow_nodes.imaging.channels import convert_to_rgb
from nodeflow_nodes.imaging.morphology import Box, select_range
from nodeflow_nodes.imaging.resize import (
    downscale_image_by_factor,
    fit_image,
    get_size,
    resample_image,
)
from nodeflow_nodes.matte.plate.illumination import relight_plate

PROXY_HEIGHT = 135  # Rows of the downscaled images on which the illumination is estimated.
_UNIT_GAIN = 128  # A gain of 1 in 8-bit fixed point.
_MIN_FOREGROUND_ALPHA = 9  # A proxy pixel with a lower alpha (0 to 255) counts as background.
_EXCLUSION_RADIUS = 4  # The dilation radius of `excluded_mask`, in proxy pixels.
_GAIN_WINDOW = (9, 9)  # Proxy pixels over which the gain is averaged, so that it has no texture.


class MatchedCleanPlate:
    """A clean plate with the illumination and the motion blur of a frame.

    Attributes:
        frame_proxy: The frame as RGB, downscaled to at most `PROXY_HEIGHT` rows.
        foreground_mask: The binarized matte, at the size of `frame_proxy`.
        observed_mask: The plate's observed pixels, at the size of `frame_proxy`.
    """

    def __init__(self, image: Image, matte: Matte, plate: Plate, motion_blur: Point | None) -> None:
        self._plate = fit_image(plate.image, get_size(image), "stretch")
        self._motion_blur = motion_blur
        self.frame_proxy = convert_to_rgb(
            downscale_image_by_factor(image, len(image) / PROXY_HEIGHT)
        )
        size = get_size(self.frame_proxy)
        self._plate_proxy = apply_motion_blur(resample_image(self._plate, size), motion_blur, size)
        self.foreground_mask = select_range(resample_image(matte, size), _MIN_FOREGROUND_ALPHA)
        visibility = cv2.resize(plate.known, size, interpolation=cv2.INTER_NEAREST_EXACT)
        self.observed_mask = select_range(visibility, Plate.SEEN)

    def relight_proxy(self, excluded_mask: Matte) -> Image:
        """Returns the downscaled plate, matched to `frame_proxy` outside `excluded_mask`."""
        valid_mask = self.observed_mask & ~dilate_disc(excluded_mask, _EXCLUSION_RADIUS)
        return relight_plate(self.frame_proxy, Plate(self._plate_proxy, valid_mask)).image

    def render_region(self, box: Box, relit_proxy: Image) -> Image:
        """Returns `box` of the full-resolution plate, with the illumination of `relit_proxy`."""
        target_mean, source_mean = (
            cv2.boxFilter(proxy, cv2.CV_32F, _GAIN_WINDOW) + 1
            for proxy in (relit_proxy, self._plate_proxy)
        )
        gain = cv2.divide(target_mean, source_mean, scale=_UNIT_GAIN, dtype=cv2.CV_8U)
        size = get_size(self._plate)
        region_gain = resample_image(gain, size)[box]
        relit_region = cv2.multiply(self._plate[box], region_gain, scale=1 / _UNIT_GAIN)
        return apply_motion_blur(relit_region, self._motion_blur, size)
