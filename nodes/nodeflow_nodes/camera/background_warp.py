"""Rendering of one frame's background plate from the panorama."""

import math
from functools import lru_cache

import cv2
import numpy as np

from nodeflow import Grid, Image, Matte, Panorama, Plate, Pose, node
from nodeflow_nodes.imaging.channels import is_monochrome
from nodeflow_nodes.imaging.gain import estimate_gain
from nodeflow_nodes.imaging.resize import get_size

_SAMPLE_ROW_COUNT = 24  # Rows of the pixel grid on which the monochrome conversion is fitted.
# Scales of the robust weight in successive iterations of the monochrome fit, in intensity levels.
_MONOCHROME_ROBUST_SCALES = 30, 10, 5
_FIXED_POINT_ONE = 128  # A factor of 1 in 8-bit fixed point.
_MIN_VIGNETTING = 0.01  # Vignetting is skipped if neither coefficient exceeds this threshold.
# The minimum shift to reproject, in pixels. A smaller shift is tracker jitter, and resampling
# would only blur the image.
_MIN_REPROJECTION_SHIFT = 0.15
_IDENTITY = np.eye(3)


@node(keywords=("clean plate", "reproject", "render view"))
def warp_background(image: Image, panorama: Panorama, pose: Pose) -> Plate:
    """Renders the background for a frame's pose, with the frame's vignetting and exposure.

    `B(p) = g V(p) M(R K^-1 p)`, where M is the mosaic and V the vignetting. The per-channel gain g
    is the mode of the ratio of frame to background, so a large foreground does not bias it. While
    tracking is lost, all pixels are marked as unobserved.

    Args:
        image: The frame, which determines the plate's size and exposure.
        panorama: The background panorama.
        pose: The camera pose of the frame.
    """
    size = get_size(image)
    grid = panorama.grid(pose, size)
    plate = panorama.sample(panorama.level(pose.focal * np.hypot(*size)), grid)
    if max(map(abs, panorama.vignetting)) > _MIN_VIGNETTING:
        vignetting = _get_fixed_point_vignetting(panorama.vignetting, size)
        cv2.multiply(plate, vignetting, plate, 1 / _FIXED_POINT_ONE)
    if pose.confidence == 0:
        return Plate(plate, np.full(plate.shape[:2], Plate.UNSEEN, np.uint8))
    visibility = _sample_visibility(panorama, grid)
    if is_monochrome(image) and not is_monochrome(plate):
        plate = _convert_to_monochrome(plate, image)
    gain = estimate_gain(image, plate, visibility)
    return Plate(cv2.transform(plate, np.diag(gain)), visibility)


def reproject_image(
    image: np.ndarray, source: Pose, target: Pose, *, nearest: bool = False
) -> np.ndarray:
    """Warps `image` from the `source` camera to the `target` camera by `K_t R_t^T R_s K_s^-1`.

    Pixels outside the image replicate its border. With `nearest`, which is for labels, they are 0.
    """
    rows, columns = image.shape[:2]
    x, y, diagonal = (columns - 1) / 2, (rows - 1) / 2, math.hypot(rows, columns)
    target_focal, source_focal = target.focal * diagonal, source.focal * diagonal
    rotation = target.rotation.T @ source.rotation
    rotation_shift = target_focal * np.abs(rotation - _IDENTITY).max()
    if max(rotation_shift, abs(target_focal - source_focal)) < _MIN_REPROJECTION_SHIFT:
        return image
    pixel_to_ray = [[1, 0, -x], [0, 1, -y], [0, 0, source_focal]]
    ray_to_pixel = [[target_focal, 0, x], [0, target_focal, y], [0, 0, 1]]
    flags = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
    border = cv2.BORDER_CONSTANT if nearest else cv2.BORDER_REPLICATE
    homography = ray_to_pixel @ rotation @ pixel_to_ray
    return cv2.warpPerspective(image, homography, (columns, rows), flags=flags, borderMode=border)


def _convert_to_monochrome(plate: Image, image: Image) -> Image:
    """Mixes the channels of `plate` to match `image`, a frame from a camera in night mode.

    The fit is iteratively reweighted, so foreground pixels are rejected as outliers.
    """
    step = max(1, len(plate) // _SAMPLE_ROW_COUNT)
    colours = plate[::step, ::step].reshape(-1, 3).astype(float)
    intensities = image[::step, ::step, 1].ravel()
    coefficients = np.full(3, 1 / 3)
    for robust_scale in _MONOCHROME_ROBUST_SCALES:
        weights = 1 / (1 + ((colours @ coefficients - intensities) / robust_scale) ** 2)
        coefficients = np.linalg.lstsq(colours * weights[:, None], intensities * weights)[0]
    return cv2.transform(plate, np.tile(coefficients, (3, 1)))


def _sample_visibility(panorama: Panorama, grid: Grid) -> Matte:
    """Samples `panorama.known` on `grid`, with a fast path for a fully observed bounding box."""
    x, y, width, height = cv2.boundingRect(grid.points.reshape(-1, 2))
    region = panorama.known[max(y, 0) : y + height + 1, max(x, 0) : x + width + 1]
    if region.shape == (height + 1, width + 1) and cv2.minMaxLoc(region)[0] == Plate.SEEN:
        return np.full(grid.size[::-1], Plate.SEEN, np.uint8)
    return panorama.sample(panorama.known, grid, nearest=True)


def compute_vignetting(coefficients: tuple[float, float], size: tuple[int, int]) -> np.ndarray:
    """Returns the lens gain `exp(a r^2 + b r^4)` per pixel, as float32 of shape (height, width).

    `coefficients` is (a, b). The radius r is 0 at the centre and 1 in the corners.
    """
    a, b = coefficients
    x, y = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in size)
    radius_squared = (x**2 + y[:, None] ** 2) * (4 / (size[0] ** 2 + size[1] ** 2))
    return np.asarray(np.exp(radius_squared * (a + b * radius_squared)), np.float32)


@lru_cache(maxsize=4)
def _get_fixed_point_vignetting(
    coefficients: tuple[float, float], size: tuple[int, int]
) -> np.ndarray:
    gains = cv2.convertScaleAbs(compute_vignetting(coefficients, size), alpha=_FIXED_POINT_ONE)
    return cv2.cvtColor(gains, cv2.COLOR_GRAY2RGB)
