"""Optical flow of the background, interpolated across the regions that the foreground occludes."""

import cv2
import numpy as np

from nodeflow import Matte
from nodeflow_nodes.imaging.inpaint import inpaint_image
from nodeflow_nodes.imaging.morphology import dilate_mask
from nodeflow_nodes.imaging.resize import get_size, resample_image

_MIN_FLOW_SIDE = 48  # The minimum image side for the pyramid of DIS optical flow, in pixels.
# Refinement iterations per pyramid level. One is sufficient, because the flow is smoothed later.
_REFINEMENT_ITERATION_COUNT = 1
_PATCH_RADIUS = 5  # Within this many pixels of an occluder, the flow follows the occluder.
_CELL_SIDE = 4  # Pixels per cell of the grid on which the flow is fitted and interpolated.
_MIN_CELL_COUNT = 16  # Fewer visible cells do not constrain an affine motion.
_FIT_SCALES = 4.0, 1.5, 0.5  # Pixels. The residual at which a cell has half weight, by iteration.
_MAX_FIT_CELL_COUNT = 1000  # A subsample of this size is enough for six parameters.
_MAX_RESIDUAL_RATIO = 6  # A residual above this multiple of the median belongs to a moving object.
_MIN_OUTLIER_RESIDUAL = 1.0  # Pixels. A smaller residual is never an outlier.


def estimate_background_flow(source: Matte, target: Matte, occluded_mask: Matte) -> np.ndarray:
    """Returns the displacement (height x width x 2, pixels) from grey `source` to grey `target`.

    Inside `occluded_mask`, it is a robust affine fit plus the interpolated residual around it.
    """
    size = get_size(source)
    flow_size = max(size[0], _MIN_FLOW_SIDE), max(size[1], _MIN_FLOW_SIDE)
    grid_size = flow_size[0] // _CELL_SIDE, flow_size[1] // _CELL_SIDE
    is_visible = resample_image(dilate_mask(occluded_mask, _PATCH_RADIUS), grid_size) == 0
    if is_visible.sum() < _MIN_CELL_COUNT:
        return np.zeros((*source.shape, 2), np.float32)
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    solver.setFinestScale(1)
    solver.setVariationalRefinementIterations(_REFINEMENT_ITERATION_COUNT)
    pair = (np.ascontiguousarray(resample_image(grey, flow_size)) for grey in (source, target))
    flow = resample_image(solver.calc(next(pair), next(pair), np.zeros(0)), grid_size)
    affine_flow = _fit_affine_flow(flow, is_visible)
    residual = flow - affine_flow
    length = np.hypot(residual[..., 0], residual[..., 1])
    max_length = max(_MAX_RESIDUAL_RATIO * np.median(length[is_visible]), _MIN_OUTLIER_RESIDUAL)
    residual = cv2.blur(inpaint_image(residual, is_visible & (length <= max_length)), (3, 3))
    scale = np.divide(size, flow_size, dtype=np.float32)
    return resample_image((affine_flow + residual) * scale, size)


def warp_image_by_flow(
    image: np.ndarray, flow: np.ndarray, outside_value: int | None = None
) -> np.ndarray:
    """Samples `image` along `flow`. The border is `outside_value` if set, or else replicated."""
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    border = cv2.BORDER_REPLICATE if outside_value is None else cv2.BORDER_CONSTANT
    return cv2.remap(image, flow, None, flags, None, border, outside_value or 0)


def compose_flows(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the composition of two flow fields: `first`, followed by `second`."""
    return np.asarray(first + warp_image_by_flow(second, first))


def _fit_affine_flow(flow: np.ndarray, is_visible: np.ndarray) -> np.ndarray:
    """Fits an affine motion to the visible cells, by iteratively reweighted least squares."""
    rows, columns = np.indices(is_visible.shape, np.float32)
    basis = np.dstack([columns, rows, np.ones_like(rows)])
    step = 1 + is_visible.sum() // _MAX_FIT_CELL_COUNT
    design_matrix, targets = basis[is_visible][::step], flow[is_visible][::step]
    prediction = np.median(targets, axis=0)
    for scale in _FIT_SCALES:
        squared_errors = ((targets - prediction) ** 2).sum(1, keepdims=True)
        sqrt_weights = (1 + squared_errors / scale**2) ** -0.5
        coefficients = np.linalg.lstsq(design_matrix * sqrt_weights, targets * sqrt_weights)[0]
        prediction = design_matrix @ coefficients
    return np.asarray(basis @ coefficients, np.float32)
