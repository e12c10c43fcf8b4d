"""The smoothness term, which is low along the edges that the frame has and the plate does not."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Energy, Field, Image, Matte, Range, kernel, node
from nodeflow_nodes.imaging.morphology import dilate_mask, erode_mask, make_trimap
from nodeflow_nodes.matte.data_term.types import BackgroundLikelihood

_UNKNOWN = Energy.FREE
# The solver labels the pixels whose log odds are in this range, and their neighbours.
_UNKNOWN_LOG_ODDS = -1.0, 2.5
_CONTRAST_SCALE = 28  # Noise variances: the squared contrast that halves the variable cost.
_MIN_RELATIVE_COST = 0.25  # The cost of a cut along the strongest edge, per unit of `smoothness`.


@node(keywords=("pairwise", "contrast-sensitive potts", "mrf", "trimap"))
def edge_energy(
    data_term: Field,
    likelihood: BackgroundLikelihood,
    *,
    smoothness: Annotated[float, Range(0, 50)] = 4,
) -> Energy:
    """Adds the smoothness term to a data term, and fixes the labels of high-confidence pixels.

    This is equations 9 to 11 in colour: `E_s = lambda (1/4 + s / (s + min(|dI|^2, |dI - dB|^2)))`,
    where dI and dB are the colour differences between two neighbouring pixels in the frame and in
    the plate, and s is proportional to the noise variance.

    Args:
        data_term: The log odds of foreground against background.
        likelihood: The frame, its plate and its noise variance, from `compare_to_plate`.
        smoothness: The paper's lambda: the cost per pixel of boundary length, in log odds.
    """
    possible, certain = (
        cv2.inRange(data_term, np.array(threshold), np.array(np.inf))
        for threshold in _UNKNOWN_LOG_ODDS
    )
    trimap = make_trimap(erode_mask(certain, 1), dilate_mask(possible, 2))
    pairwise_x, pairwise_y = _compute_pairwise_weights(
        likelihood.image,
        likelihood.plate.image,
        trimap,
        np.flatnonzero(trimap == _UNKNOWN),
        float(smoothness),
        _CONTRAST_SCALE * likelihood.noise_variance,
    )
    return Energy(data_term, pairwise_x, pairwise_y, trimap)


@kernel
def _compute_pairwise_weights(
    image: Image,
    plate: Image,
    trimap: Matte,
    unknown_indices: np.ndarray,
    smoothness: float,
    scale: float,
) -> np.ndarray:
    """Returns the horizontal and vertical edge weights: float32, 2 x height x width.

    Only the edges that touch an unknown pixel are computed. All other weights are 0.
    """
    height, width = trimap.shape
    weights = np.zeros((2, height, width), np.float32)
    for index in unknown_indices:
        y, x = divmod(index, width)
        for v, u in (y, x + 1), (y + 1, x), (y, x - 1), (y - 1, x):
            is_computed = v + u < y + x and trimap[v, u] == _UNKNOWN
            if 0 <= v < height and 0 <= u < width and not is_computed:
                contrast = residual_contrast = 0.0
                for c in range(3):
                    frame_gradient = float(image[v, u, c]) - float(image[y, x, c])
                    plate_gradient = float(plate[v, u, c]) - float(plate[y, x, c])
                    contrast += frame_gradient**2
                    residual_contrast += (frame_gradient - plate_gradient) ** 2
                similarity = scale / (scale + min(contrast, residual_contrast))
                weight = smoothness * (_MIN_RELATIVE_COST + similarity)
                weights[abs(v - y), min(v, y), min(u, x)] = weight
    return weights
