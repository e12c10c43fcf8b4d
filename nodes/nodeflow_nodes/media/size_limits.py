"""Limits on image dimensions."""

from nodeflow import InputError

MAX_SIDE_LENGTH = 32766  # Pixels: the maximum that OpenCV can warp.
MAX_IMAGE_PIXELS = 2**28
MAX_FRAME_PIXELS = 8192 * 8192


def check_size(name: str, width: int, height: int, max_pixels: int) -> None:
    """Raises `InputError` if the dimensions exceed `max_pixels` or `MAX_SIDE_LENGTH`."""
    if max(width, height) > MAX_SIDE_LENGTH or width * height > max_pixels:
        raise InputError(
            f"{name} is {width}x{height}, which exceeds the limit of {max_pixels // 10**6} "
            f"megapixels or {MAX_SIDE_LENGTH} pixels per side. Downscale it first."
        )
