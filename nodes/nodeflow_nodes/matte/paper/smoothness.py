"""Equations 10 and 11: the smoothness term, which is low along the foreground's edges."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Energy, Field, Image, Matte, Range, node

_EPSILON = 1e-6


@node(keywords=("pairwise", "contrast-sensitive potts", "mrf"))
def attenuated_energy(
    data_term: Field,
    image: Image,
    gradient: Field,
    trimap: Matte,
    *,
    smoothness: Annotated[float, Range(0, 20)] = 0.5,
    k: Annotated[float, Range(0, 100)] = 5,
) -> Energy:
    """Adds the paper's contrast-attenuated smoothness term to a data term.

    Equation 10: two neighbours with different labels cost `lambda exp(-beta d_ij)`, with
    `beta = 1 / (2 mean |I_i - I_j|^2)`. Equation 11:
    `d_ij = |I_i - I_j|^2 / (1 + K^2 / max(g_i^2, g_j^2))`.

    Args:
        data_term: The cost of the background label minus the cost of the foreground label.
        image: The frame, at the same size.
        gradient: The attenuated gradient g, at the same size.
        trimap: 128 at the pixels to solve, and the fixed label elsewhere.
        smoothness: The paper's lambda: the weight of the smoothness term.
        k: The paper's K: the attenuated gradient below which an edge is treated as background.
    """
    colours, squared_gradient = image[..., :3].astype(np.float32), gradient * gradient
    differences = [colours - _get_neighbour_values(colours, axis) for axis in (1, 0)]
    contrast_x, contrast_y = (
        cv2.transform(difference * difference, np.ones((1, 3))) for difference in differences
    )
    beta = 1 / (float(contrast_x.mean() + contrast_y.mean()) + _EPSILON)

    def compute_weights(contrast: Field, axis: int) -> Field:
        strength = np.maximum(squared_gradient, _get_neighbour_values(squared_gradient, axis))
        distance = contrast * strength / (strength + k * k + _EPSILON)
        return np.asarray(smoothness * cv2.exp(-beta * distance))

    return Energy(data_term, compute_weights(contrast_x, 1), compute_weights(contrast_y, 0), trimap)


def _get_neighbour_values(values: np.ndarray, axis: int) -> np.ndarray:
    """Returns the value below (axis 0) or right of (axis 1) every pixel, replicating the border."""
    shifted = values[:, 1:] if axis else values[1:]
    return cv2.copyMakeBorder(shifted, 0, 1 - axis, 0, axis, cv2.BORDER_REPLICATE)
