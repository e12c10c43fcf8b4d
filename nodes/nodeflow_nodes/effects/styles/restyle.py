"""Cartoon, pencil and paint stylization.

Each style is a smooth function of the frame, without hard thresholds or time-varying noise. A small
change in the input therefore causes a small change in the output, which prevents flicker.
"""

import math
from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

import cv2
import numpy as np

from nodeflow import Image, Matte, Pose, Range, node
from nodeflow_nodes.effects.styles.stroke_texture import render_stroke_texture
from nodeflow_nodes.effects.styles.tangent_field import TangentField
from nodeflow_nodes.image.colour import make_saturation_matrix, multiply_images
from nodeflow_nodes.image.composite import composite, mix_images
from nodeflow_nodes.imaging.channels import (
    convert_to_greyscale,
    convert_to_rgb,
    convert_to_rgba,
    copy_alpha,
)
from nodeflow_nodes.imaging.resize import Size, downscale_image_by_factor, get_size, resample_image

type Style = Literal["cartoon", "pencil", "paint"]

# The working resolution is fixed, so that the stroke size is relative to the frame size.
_WORKING_PIXEL_COUNT = 854 * 480
_INTENSITIES = np.arange(256.0)  # The domain of a lookup table.

# Lengths, in pixels at the working resolution.
_LINE_TANGENT_RADIUS, _PAINT_TANGENT_RADIUS = 3, 5  # The tangent field's smoothing radii.
_CARTOON_LINE_SIGMA, _PENCIL_LINE_SIGMA = 1.1, 0.75  # The sigmas of the DoG's narrower Gaussian.
_LINE_STEP, _BACKGROUND_LINE_STEP = 1.3, 3.2  # Step lengths for smoothing along the tangent field.
_MATTE_EDGE_WINDOW = (7, 7)  # The band around the matte's edge in which lines are amplified.

# The weight of the unfiltered foreground, which keeps faces recognizable.
_CARTOON_DETAIL, _PAINT_DETAIL = 0.3, 0.7
_SHORT_STROKE_WEIGHT = 0.8  # The blend weight of short versus long strokes in the foreground.
_LUMA_BAND_WIDTH = 255 / 6  # Intensity levels per band of the cartoon's quantization.
_DOG_SIGMA_RATIO = 1.8
_DOG_GAIN = 5
_VARIANCE_REGULARIZATION = 60  # Squared intensity levels. Bounds Kuwahara weights in flat regions.

# An affine colour transform that maps black to graphite and white to off-white paper.
_PAPER_TRANSFORM = np.array([[0.9, 0, 0, 22], [0, 0.88, 0, 23], [0, 0, 0.82, 27]])
_EMBOSS_KERNEL = np.array([[0, -0.17, 0], [-0.12, 0.2, 0.12], [0, 0.17, 0]], np.float32)


class _StyleInputs(NamedTuple):
    """The frame and its matte at the working resolution, its pose, and the output size."""

    image: Image
    matte: Matte
    pose: Pose | None
    output_size: Size


@node(keywords=("stylize", "toon", "sketch", "oil paint", "kuwahara", "non-photorealistic"))
def restyle(
    image: Image,
    matte: Matte | None = None,
    pose: Pose | None = None,
    *,
    style: Style = "cartoon",
    region: Literal["subject", "background", "both"] = "both",
    stroke: Annotated[float, Range(0.5, 4)] = 1,
) -> Image:
    """Renders a frame as a cartoon, a pencil drawing or a painting, without flicker.

    Args:
        image: The frame.
        matte: The foreground matte. The foreground has stronger contours and more detail. Without
            a matte, the whole frame is stylized.
        pose: The frame's camera pose, which keeps pencil and brush strokes fixed in the scene.
        style: Flat colours with ink lines, graphite on paper, or oil paint.
        region: The region to stylize. `subject` is the foreground.
        stroke: A scale factor for the stroke size.
    """
    size = get_size(image)
    scale = math.sqrt(_WORKING_PIXEL_COUNT / math.prod(size)) / stroke
    width, height = (4 * max(1, round(side * scale / 4)) for side in size)
    working_image = convert_to_rgb(resample_image(image, (width, height)))
    working_matte = resample_image(
        np.zeros((1, 1), np.uint8) if matte is None else matte, (width, height)
    )
    result = _RENDERERS[style](_StyleInputs(working_image, working_matte, pose, size))
    if matte is not None and region == "subject":
        result = composite(result, matte, convert_to_rgb(image))
    elif matte is not None and region != "both":
        result = composite(convert_to_rgb(image), matte, result)
    return copy_alpha(result, image)


def _render_cartoon(inputs: _StyleInputs) -> Image:
    """Applies soft luma quantization and ink lines, after Winnemoeller et al. (2006)."""
    tangents = TangentField(inputs.image, _LINE_TANGENT_RADIUS)
    dog = _compute_dog(inputs.image, _CARTOON_LINE_SIGMA)
    channels = _stack_channels(_simplify_colours(inputs, _CARTOON_DETAIL), dog)
    channels = tangents.smooth_image(channels, _LINE_STEP)
    colours = cv2.transform(convert_to_rgb(channels), make_saturation_matrix(1.35) * 1.07)
    half_band = _LUMA_BAND_WIDTH / 2
    t = (_INTENSITIES % _LUMA_BAND_WIDTH - half_band) / half_band
    offset_curve = 128 + 0.9 * half_band * (np.tanh(3 * t) / np.tanh(3) - t)
    luma_offset = _apply_curve(convert_to_greyscale(colours), offset_curve)
    colours = cv2.addWeighted(colours, 1, convert_to_rgb(luma_offset), 1, -128)
    lines = _compute_line_strength(cv2.extractChannel(channels, 3), inputs.matte, tangents)
    ink_curve = 255 - 225 * _create_smoothstep_curve(10, 42)
    ink = _apply_curve(resample_image(lines, inputs.output_size), ink_curve)
    return multiply_images(resample_image(colours, inputs.output_size), convert_to_rgb(ink))


def _render_pencil(inputs: _StyleInputs) -> Image:
    """Draws lines along the contours, and hatching whose strength increases with darkness."""
    tangents = TangentField(inputs.image, _LINE_TANGENT_RADIUS)
    dog = tangents.smooth_image(_compute_dog(inputs.image, _PENCIL_LINE_SIGMA), _LINE_STEP)
    lines = _compute_line_strength(dog, inputs.matte, tangents)
    luma = cv2.blur(convert_to_greyscale(inputs.image), (3, 3))
    darkness = _apply_curve(luma, 175 * _create_smoothstep_curve(215, -30))
    # Scale the background's hatching by 2/3, to emphasize the foreground.
    darkness = cv2.multiply(darkness, inputs.matte // 3 + 170, scale=1 / 255)
    texture = render_stroke_texture("hatching", get_size(darkness), inputs.pose)
    hatching = cv2.multiply(darkness, texture, scale=1 / 128)
    contours = _apply_curve(lines, 255 - 215 * _create_smoothstep_curve(-4, 44))
    drawing = convert_to_rgb(multiply_images(contours, cv2.bitwise_not(hatching)))
    return resample_image(cv2.transform(drawing, _PAPER_TRANSFORM), inputs.output_size)


def _render_paint(inputs: _StyleInputs) -> Image:
    """Smooths simplified colours along the contours, and adds an embossed bristle texture."""
    tangents = TangentField(inputs.image, _PAINT_TANGENT_RADIUS)
    bristles = render_stroke_texture("bristles", get_size(inputs.image), inputs.pose)
    channels = _stack_channels(_simplify_colours(inputs, _PAINT_DETAIL), bristles)
    short_strokes = tangents.smooth_image(channels, 1, 2)
    long_strokes = tangents.smooth_image(short_strokes, 4)
    short_weight = cv2.convertScaleAbs(inputs.matte, alpha=_SHORT_STROKE_WEIGHT)
    strokes = mix_images(long_strokes, short_strokes, short_weight)
    sharpened = cv2.addWeighted(
        convert_to_rgb(strokes), 2, cv2.blur(convert_to_rgb(strokes), (5, 5)), -1, 0
    )
    bias = 128 * (1 - float(_EMBOSS_KERNEL.sum()))
    relief = cv2.filter2D(cv2.extractChannel(strokes, 3), -1, _EMBOSS_KERNEL, delta=bias)
    colours = cv2.addWeighted(sharpened, 1, convert_to_rgb(relief), 1, -128)
    saturated = cv2.transform(colours, make_saturation_matrix(1.3) * 1.03)
    return resample_image(saturated, inputs.output_size)


_RENDERERS: dict[Style, Callable[[_StyleInputs], Image]] = {
    "cartoon": _render_cartoon,
    "pencil": _render_pencil,
    "paint": _render_paint,
}


def _simplify_colours(inputs: _StyleInputs, detail_weight: float) -> Image:
    """Returns uniform colour regions, mixed with the unfiltered foreground by `detail_weight`."""
    filtered = _apply_kuwahara_filter(downscale_image_by_factor(inputs.image, 2), 2)
    weight = cv2.convertScaleAbs(inputs.matte, alpha=detail_weight)
    return mix_images(resample_image(filtered, get_size(inputs.image)), inputs.image, weight)


def _compute_dog(image: Image, sigma: float) -> Matte:
    """Returns the luma's difference of Gaussians (DoG) as uint8. Dark lines are above 128."""
    lightness = cv2.LUT(
        convert_to_greyscale(image), (16 * np.sqrt(_INTENSITIES + 8)).astype(np.float32)
    )
    centre = cv2.GaussianBlur(lightness, (0, 0), sigma)
    surround = cv2.GaussianBlur(lightness, (0, 0), _DOG_SIGMA_RATIO * sigma)
    return cv2.addWeighted(surround, _DOG_GAIN, centre, -_DOG_GAIN, 128, dtype=cv2.CV_8U)


def _compute_line_strength(dog: Matte, matte: Matte, tangents: TangentField) -> Matte:
    """Returns the positive DoG response. Extra smoothing suppresses short background lines."""
    response = mix_images(tangents.smooth_image(dog, _BACKGROUND_LINE_STEP), dog, matte)
    # The matte's edge only amplifies existing lines, so an error in the matte cannot add a line.
    gain_curve = 64 + 110 * np.sin(np.pi * _INTENSITIES / 255)
    edge_gain = _apply_curve(cv2.blur(matte, _MATTE_EDGE_WINDOW), gain_curve)
    positive_response = _apply_curve(response, np.maximum(_INTENSITIES - 128, 0))
    return cv2.multiply(positive_response, edge_gain, scale=1 / 64)


def _stack_channels(rgb: Image, fourth_channel: Matte) -> np.ndarray:
    """Returns a four-channel image, which is resampled as fast as a single channel."""
    return cv2.insertChannel(fourth_channel, convert_to_rgba(rgb), 3)


def _apply_kuwahara_filter(image: Image, radius: int) -> Image:
    """Applies a soft Kuwahara filter: neighbouring means, weighted by inverse squared variance."""
    window, box_kernel = (radius + 1 | 1,) * 2, np.ones(2 * radius + 1)
    colours = image.astype(np.float32)
    mean = cv2.blur(colours, window)
    variance = cv2.transform(cv2.sqrBoxFilter(colours, -1, window) - mean * mean, np.ones((1, 3)))
    weight = 1 / np.square(variance + _VARIANCE_REGULARIZATION)
    weighted_sum = cv2.sepFilter2D(mean * cv2.merge([weight] * 3), -1, box_kernel, box_kernel)
    weight_sum = cv2.sepFilter2D(weight, -1, box_kernel, box_kernel)
    return cv2.divide(weighted_sum, cv2.merge([weight_sum] * 3), dtype=cv2.CV_8U)


def _create_smoothstep_curve(start: float, end: float) -> np.ndarray:
    """Returns a 256-entry smoothstep curve that is 0 at intensity `start` and 1 at `end`."""
    t = np.clip((_INTENSITIES - start) / (end - start), 0, 1)
    return t * t * (3 - 2 * t)


def _apply_curve(channel: Matte, curve: np.ndarray) -> Matte:
    return cv2.LUT(channel, curve.round().astype(np.uint8))
