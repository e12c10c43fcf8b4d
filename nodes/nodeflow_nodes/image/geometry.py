"""Geometric operations: resize, crop, affine transform and concatenation."""

from typing import Annotated, Literal

import cv2
import numpy as np

from nodeflow import Image, InputError, Matte, Picture, Point, Range, node
from nodeflow_nodes.imaging.channels import (
    convert_to_rgb,
    convert_to_rgba,
    filter_premultiplied_image,
    has_alpha,
    match_dtype,
)
from nodeflow_nodes.imaging.resize import Fit, downscale_image_by_factor, fit_image, get_size

MAX_SIDE_LENGTH = 16384  # The maximum width or height of an image, in pixels.
type SideLength = Annotated[int, Range(1, MAX_SIDE_LENGTH)]
type Fraction = Annotated[float, Range(0, 1)]
_FRAME_CENTRE = Point(0.5, 0.5)


@node(
    output="picture", keywords=("scale", "reformat", "resample", "letterbox"), precise=("picture",)
)
def resize(
    picture: Picture,
    *,
    width: SideLength | None = None,
    height: SideLength | None = None,
    scale: Annotated[float, Range(0.01, 8)] = 1,
    fit: Fit = "cover",
) -> Picture:
    """Resizes an image or a matte, with anti-aliasing.

    Args:
        picture: The image or matte to resize.
        width: The output width, in pixels. By default, derived from `height` and the aspect ratio.
        height: The output height, in pixels. By default, derived from `width` and the aspect ratio.
        scale: A factor applied to both the width and the height.
        fit: How to handle a change of aspect ratio: `cover` crops, `contain` letterboxes and
            `stretch` distorts.
    """
    source_width, source_height = get_size(picture)
    target_width = width or (height * source_width / source_height if height else source_width)
    target_height = height or target_width * source_height / source_width
    size = max(1, round(target_width * scale)), max(1, round(target_height * scale))
    if max(size) > MAX_SIDE_LENGTH:
        raise InputError(
            f"The output size {size[0]}x{size[1]} exceeds the limit of {MAX_SIDE_LENGTH} pixels "
            "per side. Reduce 'width', 'height' or 'scale'."
        )
    return fit_image(picture, size, fit)  # type: ignore[return-value]


@node(output="picture", keywords=("region of interest", "roi"), precise=("picture",))
def crop(
    picture: Picture,
    *,
    left: Fraction = 0,
    top: Fraction = 0,
    right: Fraction = 0,
    bottom: Fraction = 0,
) -> Picture:
    """Crops the edges of an image or a matte.

    Args:
        picture: The image or matte to crop.
        left: The fraction of the width to remove from the left edge.
        top: The fraction of the height to remove from the top edge.
        right: The fraction of the width to remove from the right edge.
        bottom: The fraction of the height to remove from the bottom edge.
    """
    source_width, source_height = get_size(picture)
    # The size is rounded independently of the offset, so it is constant while keyframes move the
    # crop window.
    width = round(source_width * (1 - left - right))
    height = round(source_height * (1 - top - bottom))
    if width < 1 or height < 1:
        raise InputError(
            f"The crop is empty: 'left' + 'right' ({left + right:g}) and 'top' + 'bottom' "
            f"({top + bottom:g}) must both be less than 1 and leave at least one pixel."
        )
    x = min(round(source_width * left), source_width - width)
    y = min(round(source_height * top), source_height - height)
    return np.ascontiguousarray(picture[y : y + height, x : x + width])  # type: ignore[return-value]


@node(
    output="picture",
    keywords=("affine", "move", "flip", "mirror", "position"),
    precise=("picture",),
)
def transform(
    picture: Picture,
    canvas: Image | None = None,
    *,
    position: Point = _FRAME_CENTRE,
    scale: Annotated[float, Range(0.01, 20)] = 1,
    angle: Annotated[float, Range(-3600, 3600)] = 0,
    mirror: bool = False,
) -> Picture:
    """Translates, scales and rotates an image or a matte.

    An image is output as RGBA, and is transparent outside its transformed bounds.

    Args:
        picture: The image or matte to transform.
        canvas: An image that sets the output size, such as the video under a logo. By default, the
            output has the size of the input.
        position: The position of the input's centre, as fractions of the output width and height.
        scale: The scale factor. At 1, the input fits exactly inside the output frame.
        angle: The clockwise rotation, in degrees.
        mirror: Flip the input horizontally before transforming it.
    """
    output_size = get_size(picture if canvas is None else canvas)
    source_size = np.array(get_size(picture))
    scaled_size = source_size * (output_size / source_size).min() * scale
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    rotation = np.array([[cos, -sin], [sin, cos]])

    def warp_image(source: np.ndarray) -> np.ndarray:
        source = downscale_image_by_factor(source, source_size[0] / scaled_size[0])
        downscaled_size = np.array(get_size(source))
        linear = rotation * scaled_size / downscaled_size * (-1 if mirror else 1, 1)
        translation = np.multiply(position, output_size) - 0.5 - linear @ (downscaled_size - 1) / 2
        return cv2.warpAffine(source, np.column_stack([linear, translation]), output_size)

    return filter_premultiplied_image(
        picture if picture.ndim == 2 else convert_to_rgba(picture), warp_image
    )  # type: ignore[return-value]


@node(keywords=("hstack", "vstack", "split screen", "compare"), precise=("first", "second"))
def side_by_side(
    first: Image | Matte, second: Image | Matte, *, direction: Literal["across", "down"] = "across"
) -> Image:
    """Concatenates two images or mattes, for example to compare an input with its result.

    Args:
        first: The left or top image.
        second: The right or bottom image. It is scaled to the height or width of `first`.
        direction: `across` concatenates horizontally, and `down` vertically.
    """
    first, second = match_dtype(first, second), match_dtype(second, first)
    is_horizontal = direction == "across"
    width, height = get_size(first)
    second = resize(second, height=height) if is_horizontal else resize(second, width=width)
    convert_channels = convert_to_rgba if has_alpha(first) or has_alpha(second) else convert_to_rgb
    return np.concatenate(
        [convert_channels(first), convert_channels(second)], axis=int(is_horizontal)
    )
