"""Camouflage: the clean plate, refracted through the foreground (Dong et al., figure 9)."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Grid, Image, Matte, Plate, Point, Range, Time, node
from nodeflow_nodes.effects.clean_plate import MatchedCleanPlate
from nodeflow_nodes.image.composite import mix_images
from nodeflow_nodes.image.geometry import Fraction
from nodeflow_nodes.imaging.channels import convert_to_greyscale, convert_to_rgb, copy_alpha
from nodeflow_nodes.imaging.morphology import find_bounding_box
from nodeflow_nodes.imaging.resize import fit_image, get_size, upsample_grid

_GRID_ROWS = 200  # The approximate frame height at which the displacement is computed.
_MARGIN_DIVISOR = 12  # The ratio of the frame height to the padding of the matte's bounding box.
# The sigma, in frame heights, of the blur that converts the matte to a rounded height map.
_SILHOUETTE_SIGMA = 0.014
_DETAIL_SIGMA = 0.006  # The blur sigma, in frame heights, of the luma that adds surface detail.
_GLINT_GAIN = 220  # Intensity levels per unit of shading, for `glint` = 1.
_COVERAGE_GAIN = 4  # Saturates the blurred matte, so that edge pixels are fully replaced.


@node(keywords=("invisibility", "refraction", "displacement", "transparent", "ghost"))
def cloak(
    image: Image,
    matte: Matte,
    plate: Plate,
    time: Time,
    motion_blur: Point | None = None,
    *,
    visibility: Fraction = 0.1,
    refraction: Annotated[float, Range(0, 0.2)] = 0.05,
    waves: Annotated[float, Range(0, 0.05)] = 0.006,
    glint: Fraction = 0.4,
) -> Image:
    """Camouflages the foreground by rendering it as rippling glass.

    Inside the matte, the result is `visibility image(p) + (1 - visibility) plate(p + d(p))`. The
    displacement d is the gradient of the foreground's smoothed silhouette plus waves that move
    upwards. If `refraction`, `waves` and `glint` are 0, the foreground is only semi-transparent.

    Args:
        image: The frame.
        matte: The foreground matte.
        plate: The clean plate, ideally at the frame's size.
        motion_blur: The frame's motion blur, which is applied to the plate.
        visibility: The opacity of the foreground, from 0 to 1.
        refraction: The displacement at the foreground's edge, as a fraction of the frame height.
        waves: The amplitude of the waves, as a fraction of the frame height.
        glint: The strength of the highlights on the foreground's edges, from 0 to 1.
    """
    height = len(image)
    matte = fit_image(matte, get_size(image), "stretch")
    result = image.copy()
    if not (box := find_bounding_box(matte, height // _MARGIN_DIVISOR)):
        return result
    crop, step = convert_to_rgb(image[box]), max(1, round(height / _GRID_ROWS))
    crop_size, grid_rows = get_size(crop), height / step
    pixels = Grid.pixels(crop_size, step).astype(np.float32)
    alpha = _sample_channel_on_grid(matte[box], pixels, step) / np.float32(255)
    luma = _sample_channel_on_grid(convert_to_greyscale(crop), pixels, step)
    silhouette_gradient = _compute_gradient(alpha, _SILHOUETTE_SIGMA * grid_rows)
    detail_gradient = _compute_gradient(alpha * luma / 255, _DETAIL_SIGMA * grid_rows)
    gradient = silhouette_gradient + 0.5 * detail_gradient
    top_left = np.array([box[1].start, box[0].start], np.float32)
    ripple = _compute_ripple((pixels + top_left) / height, float(time.seconds))
    source_points = pixels + height * (refraction * gradient + waves * ripple) * alpha[..., None]

    clean_plate = MatchedCleanPlate(image, matte, plate, motion_blur)
    relit_proxy = clean_plate.relight_proxy(clean_plate.foreground_mask)
    glass = Grid(source_points, step, crop_size).sample(clean_plate.render_region(box, relit_proxy))
    highlights = upsample_grid(_compute_highlights(gradient, alpha, glint), step, crop_size)
    glass = cv2.addWeighted(glass, 1 - visibility, crop, visibility, 0)
    glass = cv2.addWeighted(glass, 1, convert_to_rgb(highlights), 1, -128)
    # Edge pixels contain some foreground colour, so they must be replaced completely.
    coverage = cv2.convertScaleAbs(cv2.blur(matte[box], (step * 2 + 1,) * 2), alpha=_COVERAGE_GAIN)
    result[box] = copy_alpha(mix_images(crop, glass, coverage), image[box])
    return result


def _sample_channel_on_grid(channel: Matte, pixels: np.ndarray, step: int) -> np.ndarray:
    """Box-filters `channel` by the grid's `step` and samples it at the coordinates `pixels`."""
    filtered = cv2.blur(channel, (step, step))
    return cv2.remap(filtered, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _compute_gradient(height_map: np.ndarray, sigma: float) -> np.ndarray:
    """Returns the smoothed gradient (h x w x 2), scaled so that a unit step has magnitude 1."""
    sigma = max(sigma, 0.5)
    smoothed = cv2.GaussianBlur(height_map, (0, 0), sigma)
    scale = sigma * np.sqrt(2 * np.pi) / 8
    return cv2.merge([cv2.Sobel(smoothed, -1, 1 - axis, axis, scale=scale) for axis in (0, 1)])


def _compute_highlights(gradient: np.ndarray, alpha: np.ndarray, glint: float) -> Matte:
    """Returns uint8 shading, offset by 128, for a light at the top left plus an edge light."""
    dx, dy = cv2.split(gradient)
    shading = (0.6 * dx + 0.8 * dy + 0.4 * cv2.magnitude(dx, dy)) * alpha
    return np.asarray(np.clip(128 + _GLINT_GAIN * glint * shading, 0, 255), np.uint8)


def _compute_ripple(positions: np.ndarray, seconds: float) -> np.ndarray:
    """Returns the wave displacement, from -1 to 1, at `positions` (h x w x 2, frame heights)."""
    x, y = cv2.split(positions)
    # All angular frequencies are integers, so the phase can wrap to preserve float32 precision.
    phase = seconds % (2 * np.pi)
    dx = np.sin(70 * y + 6 * phase + 1.5 * np.sin(31 * x + phase))
    return cv2.merge([dx, 0.6 * np.sin(53 * x + 40 * y + 4 * phase)])
