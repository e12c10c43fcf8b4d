"""Background subtraction in colour, with measured noise and a shadow model."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Image, Plate, Range, kernel, node
from nodeflow_nodes.imaging.channels import is_monochrome
from nodeflow_nodes.imaging.histogram import (
    GREY_CROSS_SECTION,
    compute_bins,
    convert_to_opponent_colour,
    estimate_novel_density,
    flatten_rgb,
)
from nodeflow_nodes.matte.data_term.noise import measure_noise
from nodeflow_nodes.matte.data_term.types import (
    ZERO_DRIFT,
    BackgroundDrift,
    BackgroundLikelihood,
    ColourModel,
)

f32 = np.float32

_DRIFT_OFFSET, _VARIANCE_SCALE = f32(BackgroundDrift.OFFSET), f32(BackgroundDrift.VARIANCE_SCALE)
_FLAT_CONTRAST = 4  # Intensity levels: the local contrast of a region with no texture.
_SHADING_SCALE = f32(250)  # The uint8 value of a shading factor of 1.
_SHADING_MEDIAN_SIZE = 5  # Pixels: the side of the window in which shading is assumed constant.
# Intensity levels added to both terms of the luminance ratio, which is unstable near black.
_LUMINANCE_OFFSET = f32(4)

# The normalization factor and the squared-distance divisor of the two mixture components, which
# are Student's t densities.
_LIT_NORMALIZATION, _LIT_DIVISOR = f32(0.047), f32(3)
_SHADOW_NORMALIZATION, _SHADOW_DIVISOR = f32(0.114), f32(5.6)
# The increase in the chroma standard deviation per intensity level that a shadow removes.
_SHADOW_CHROMA_SIGMA = f32(0.03)
_SHADOW_RELATIVE_VARIANCE = f32(1e-4)  # A shadow's luminance has a relative error of 1%.
# The slopes of the ramps that soften the uniform prior on shading, at `darkest` and at 1.
_DARK_RAMP_SLOPE, _LIT_RAMP_SLOPE = f32(5), f32(20)
# Intensity levels added to the plate's luminance, to bound the shadow density on a black plate.
_MIN_SHADOW_RANGE = f32(20)


@node(output="likelihood", keywords=("background subtraction", "difference key", "shadow"))
def compare_to_plate(
    image: Image,
    plate: Plate,
    subject: ColourModel | None = None,
    scene: BackgroundDrift | None = None,
    *,
    shadows: Annotated[float, Range(0, 1)] = 0.1,
    darkest: Annotated[float, Range(0.1, 0.9)] = 0.5,
) -> BackgroundLikelihood:
    """Computes the likelihood that a pixel shows the plate, either lit or in shadow.

    This replaces equations 2 and 3 with `p(I) = t(I - B) + shadows u(k) t(I - k B)`, where t is a
    Student's t density with the noise measured in this frame, and u is uniform from `darkest` to 1.
    The shading factor k is the local median of I / B, so a shadow must preserve the plate's hue
    and texture.

    Args:
        image: The frame.
        plate: The frame's background, with the same size and illumination.
        subject: The colour model. Its previous mask is excluded from the noise estimate.
        scene: The background's drift from the plate, and its excess variance.
        shadows: The prior probability that a pixel is in a shadow.
        darkest: The minimum fraction of the illumination that remains in a shadow.
    """
    shape = plate.known.shape
    gradient = cv2.morphologyEx(plate.image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    contrast = cv2.cvtColor(gradient, cv2.COLOR_RGB2GRAY)
    valid = cv2.subtract(plate.known, subject.dilated_mask) if subject else plate.known.copy()
    luminance_variances, chroma_variances = measure_noise(image, plate.image, contrast, valid)
    frame_rgb, plate_rgb = flatten_rgb(image), flatten_rgb(plate.image)
    shading = _compute_shading(frame_rgb, plate_rgb).reshape(shape)
    density, squared_distance = _evaluate_background_model(
        frame_rgb,
        plate_rgb,
        cv2.resize((scene or ZERO_DRIFT).cells, shape[::-1]).ravel(),
        cv2.medianBlur(shading, _SHADING_MEDIAN_SIZE).ravel(),
        cv2.LUT(contrast, luminance_variances).ravel(),
        cv2.LUT(contrast, chroma_variances).ravel(),
        f32(shadows),
        f32(darkest),
    )
    flat_chroma_variance = chroma_variances[_FLAT_CONTRAST]
    if monochrome := is_monochrome(image):
        # Chroma always matches in a monochrome frame, so rescale the density to grey values.
        density *= f32(2 * np.pi * flat_chroma_variance / GREY_CROSS_SECTION)
    return BackgroundLikelihood(
        image,
        plate,
        density.reshape(shape),
        compute_bins(image),
        squared_distance.reshape(shape),
        noise_variance=float(luminance_variances[_FLAT_CONTRAST] + 2 * flat_chroma_variance),
        novel_density=estimate_novel_density(plate.image, monochrome=monochrome),
    )


@kernel
def _compute_shading(frame_rgb: np.ndarray, plate_rgb: np.ndarray) -> np.ndarray:
    """Returns the luminance ratio of frame to plate, clipped to 1 and times `_SHADING_SCALE`."""
    shading = np.empty(len(frame_rgb) // 3, np.uint8)
    for n in range(len(shading)):
        frame = convert_to_opponent_colour(
            frame_rgb[3 * n], frame_rgb[3 * n + 1], frame_rgb[3 * n + 2]
        )[0]
        plate = convert_to_opponent_colour(
            plate_rgb[3 * n], plate_rgb[3 * n + 1], plate_rgb[3 * n + 2]
        )[0]
        ratio = _SHADING_SCALE * (frame + _LUMINANCE_OFFSET) / (plate + _LUMINANCE_OFFSET)
        shading[n] = np.int32(min(ratio + f32(0.5), _SHADING_SCALE))
    return shading


@kernel
def _evaluate_background_model(
    frame_rgb: np.ndarray,
    plate_rgb: np.ndarray,
    drift: np.ndarray,
    shading: np.ndarray,
    luminance_variances: np.ndarray,
    chroma_variances: np.ndarray,
    shadow_probability: f32,
    min_shading: f32,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the density (float32) and the squared Mahalanobis distance (uint8) per pixel.

    All arrays are flattened, and the loop is branch-free float32, so that it can be vectorized.
    """
    density, squared_distances = np.empty(len(shading), f32), np.empty(len(shading), np.uint8)
    zero, one = f32(0), f32(1)
    for n in range(len(shading)):
        luminance, a, b = convert_to_opponent_colour(
            frame_rgb[3 * n], frame_rgb[3 * n + 1], frame_rgb[3 * n + 2]
        )
        plate_luminance, plate_a, plate_b = convert_to_opponent_colour(
            f32(plate_rgb[3 * n]) + f32(drift[4 * n]) - _DRIFT_OFFSET,
            f32(plate_rgb[3 * n + 1]) + f32(drift[4 * n + 1]) - _DRIFT_OFFSET,
            f32(plate_rgb[3 * n + 2]) + f32(drift[4 * n + 2]) - _DRIFT_OFFSET,
        )

        # Compute the density of the mixture's lit component.
        luminance_variance, chroma_variance = luminance_variances[n], chroma_variances[n]
        residual = luminance - plate_luminance
        distance = _compute_squared_distance(
            residual, a - plate_a, b - plate_b, luminance_variance, chroma_variance
        )
        squared_distances[n] = np.int32(min(distance, f32(255)))
        variance_factor = one + f32(drift[4 * n + 3]) / _VARIANCE_SCALE
        luminance_variance *= variance_factor
        chroma_variance *= variance_factor
        falloff = _evaluate_student_t(distance / (_LIT_DIVISOR * variance_factor))
        lit_density = _LIT_NORMALIZATION * falloff / (np.sqrt(luminance_variance) * chroma_variance)

        # Compute the density of the shadow component, with the shading factor k.
        k, plate_luminance = f32(shading[n]) / _SHADING_SCALE, max(plate_luminance, zero)
        chroma_sigma = _SHADOW_CHROMA_SIGMA * (one - k) * plate_luminance
        luminance_variance += _SHADOW_RELATIVE_VARIANCE * luminance * luminance
        chroma_variance += chroma_sigma * chroma_sigma
        residual = luminance + _LUMINANCE_OFFSET - k * (plate_luminance + _LUMINANCE_OFFSET)
        distance = _compute_squared_distance(
            residual, a - k * plate_a, b - k * plate_b, luminance_variance, chroma_variance
        )
        ramp = min((k - min_shading) * _DARK_RAMP_SLOPE + f32(0.5), (one - k) * _LIT_RAMP_SLOPE)
        luminance_range = (one - min_shading) * (plate_luminance + _MIN_SHADOW_RANGE)
        shadow_prior = shadow_probability * (max(min(ramp, one), zero) / luminance_range)
        falloff = _evaluate_student_t(distance / _SHADOW_DIVISOR)
        density[n] = lit_density + shadow_prior * _SHADOW_NORMALIZATION * falloff / chroma_variance
    return density, squared_distances


@kernel
def _compute_squared_distance(
    luminance: f32, a: f32, b: f32, luminance_variance: f32, chroma_variance: f32
) -> f32:
    """Returns the squared Mahalanobis length of a residual in opponent colour space."""
    return luminance * luminance / luminance_variance + (a * a + b * b) / chroma_variance


@kernel
def _evaluate_student_t(scaled_squared_distance: f32) -> f32:
    """Returns the unnormalized 3-D Student's t density with three degrees of freedom."""
    base = f32(1) + scaled_squared_distance
    return f32(1) / (base * base * base)
