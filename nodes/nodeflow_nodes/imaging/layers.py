"""Operations on premultiplied RGBA layers."""

import cv2
import numpy as np

from nodeflow import Colour, Image, Matte
from nodeflow_nodes.imaging.channels import convert_to_rgb, has_alpha, premultiply_alpha
from nodeflow_nodes.imaging.morphology import Box


def tint_matte(matte: Matte, colour: Colour) -> Image:
    """Returns a layer of one colour whose alpha is `matte`."""
    return cv2.merge([cv2.convertScaleAbs(matte, alpha=value / 255) for value in (*colour, 255)])


def overlay_premultiplied_layer(background: Image, layer: Image) -> Image:
    """Returns `layer` over `background`, which is RGB or premultiplied RGBA of the same size."""
    transparency = cv2.bitwise_not(cv2.extractChannel(layer, 3))
    weights = cv2.merge([transparency] * background.shape[2])
    attenuated = cv2.multiply(background, weights, scale=1 / 255)
    return cv2.add(attenuated, layer if has_alpha(background) else convert_to_rgb(layer))


def composite_premultiplied_layer(image: Image, layer: Image, box: Box) -> None:
    """Composites `layer` over `image[box]`, in place. `image` is RGB or straight RGBA."""
    result = overlay_premultiplied_layer(premultiply_alpha(image[box]), layer)
    if has_alpha(image):
        result = np.where(layer[..., 3:], cv2.cvtColor(result, cv2.COLOR_mRGBA2RGBA), image[box])
    image[box] = result
