"""Fills a region of a frame from other images of the same background."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from nodeflow import Image, Matte
from nodeflow_nodes.effects.alignment import (
    compose_flows,
    estimate_background_flow,
    warp_image_by_flow,
)
from nodeflow_nodes.imaging.channels import convert_to_greyscale
from nodeflow_nodes.imaging.inpaint import inpaint_image, smooth_and_inpaint_image
from nodeflow_nodes.imaging.morphology import (
    Box,
    dilate_mask,
    erode_mask,
    find_bounding_box,
    select_range,
)
from nodeflow_nodes.imaging.resize import Size, get_size, resample_image

_FLOW_PIXEL_COUNT = 426 * 240  # The size at which flow, masks and colour offsets are computed.
# The following lengths are in pixels at the flow resolution, `_FLOW_PIXEL_COUNT`.
_CONTEXT_MARGIN = 32  # The width of the band around a hole on which a reference is aligned.
_GRAIN_MARGIN = 4  # The width of the band around a hole that is also filled, to compare grain.
_SEAM_RADIUS = 2  # Half the width of the cross-fade between two references.
_OFFSET_RADIUS = 12  # The radius over which a colour offset is smoothed.

_MAX_OFFSET = 24  # Intensity levels. Larger differences are outliers and are not interpolated.
# The minimum fraction of the unfilled area that a reference must fill, because it adds a seam.
MIN_CONTRIBUTION = 0.1
# References that fill more than this fraction of the unfilled area are used first, to reduce seams.
_PREFERRED_CONTRIBUTION = 0.5
# A reference is misaligned if its inliers are less than this fraction of the shared background.
_MIN_INLIER_FRACTION = 0.5
_MIN_UNFILLED_WEIGHT = 0.01  # A pixel with less remaining weight counts as filled.
_MAX_GRAIN_SIGMA = 12  # Intensity levels. A larger difference in detail is texture, not grain.
_MIN_GRAIN_SIGMA = 0.5  # Intensity levels. Weaker grain is lost in rounding.
# A sample of this many pixels estimates the grain's sigma to within a few percent.
_MAX_GRAIN_SAMPLE_COUNT = 4000
_GRAIN_QUANTILE = 0.25  # This quantile of the absolute high-pass response selects flat regions.
_GRAIN_QUANTILE_PER_SIGMA = 0.319  # The `_GRAIN_QUANTILE` of |x| for a standard normal x.
_HIGH_PASS = np.outer([1, -2, 1], [1, -2, 1]) / 6  # This kernel has unit gain for white noise.
# An orthonormal basis of RGB: luma, red minus blue, and green minus magenta.
_OPPONENT_AXES = np.array([[1, 1, 1], [1, 0, -1], [-1, 2, -1]]) / np.sqrt([[3], [2], [6]])


@dataclass(frozen=True, eq=False)
class Reference:
    """Another image of the current frame's background.

    Attributes:
        image: RGB, at the frame's size.
        occluded_mask: The pixels of `image` that are not background, at the flow size.
        flow: The approximate displacement from the current frame to `image`, at the flow size.
    """

    image: Image
    occluded_mask: Matte
    flow: np.ndarray


def compute_flow_size(image: Image) -> Size:
    """Returns the size of the masks and flow fields for a frame."""
    width, height = get_size(image)
    scale = min(1, (_FLOW_PIXEL_COUNT / (width * height)) ** 0.5)
    return max(1, round(width * scale)), max(1, round(height * scale))


class Patch:
    """The background of a hole, accumulated from references in order of preference.

    Each pixel is resampled once from a full-resolution reference, so it stays sharp.

    Args:
        image: The RGB frame.
        hole: The region to fill, at the flow size.
        box: The bounding box of `hole`, at the frame's size.
    """

    def __init__(self, image: Image, hole: Matte, box: Box) -> None:
        self._image, self._flow_size = image, get_size(hole)
        self._scale = np.divide(get_size(image), self._flow_size, dtype=np.float32)
        corners = np.array([[box[1].start, box[0].start], [box[1].stop, box[0].stop]]) / self._scale
        margins = np.array([[-_CONTEXT_MARGIN], [_CONTEXT_MARGIN]])
        corners = (corners + margins).round().clip(0, self._flow_size)
        self._proxy_box, self._box = (
            _convert_to_box(corners),
            _convert_to_box(corners * self._scale),
        )
        self._origin = corners[0].astype(np.float32)
        self._proxy = resample_image(image, self._flow_size)[self._proxy_box]
        self._hole = hole[self._proxy_box]
        self._remaining_weight = dilate_mask(self._hole, _GRAIN_MARGIN) / np.float32(255)
        self._colour_sum = np.zeros(image[self._box].shape, np.float32)
        self._weight_sum = np.zeros(self._colour_sum.shape[:2], np.float32)

    @property
    def is_complete(self) -> bool:
        return not self._find_unfilled_pixels().any()

    def fill_holes_from_best_references(self, references: Sequence[Reference]) -> None:
        """Fills from `references` in order, starting with those above `_PREFERRED_CONTRIBUTION`."""
        remaining = list(references)
        for min_contribution in _PREFERRED_CONTRIBUTION, MIN_CONTRIBUTION:
            for reference in remaining.copy():
                if self.measure_contribution(reference) > min_contribution:
                    self.fill_holes_from_reference(reference)
                    remaining.remove(reference)

    def measure_contribution(self, reference: Reference) -> float:
        """Returns the fraction of the unfilled pixels that are visible in `reference`."""
        if self.is_complete:
            return 0
        occluded_mask = _warp_occlusions(reference, reference.flow[self._proxy_box] + self._origin)
        is_visible = dilate_mask(occluded_mask, _SEAM_RADIUS) == 0
        return float(is_visible[self._find_unfilled_pixels()].mean())

    def fill_holes_from_reference(self, reference: Reference, *, is_required: bool = False) -> None:
        """Fills the unfilled pixels that are visible in `reference`.

        A reference that does not match the hole's surroundings is skipped, unless it `is_required`.
        """
        flow = reference.flow[self._proxy_box] + self._origin
        proxy = resample_image(reference.image, self._flow_size)
        flow = self._refine_flow(proxy, flow, _warp_occlusions(reference, flow))
        occluded_mask = _warp_occlusions(reference, flow)
        offset = cv2.addWeighted(self._proxy, 1, warp_image_by_flow(proxy, flow), -1, 128)
        shared_mask = ~(self._hole | occluded_mask)
        inlier_mask = shared_mask & select_range(offset, 128 - _MAX_OFFSET, 128 + _MAX_OFFSET)
        min_inlier_count = _MIN_INLIER_FRACTION * cv2.countNonZero(shared_mask)
        if not is_required and cv2.countNonZero(inlier_mask) <= min_inlier_count:
            return
        window = (2 * _SEAM_RADIUS + 1,) * 2
        coverage = cv2.blur(erode_mask(~occluded_mask, _SEAM_RADIUS), window) / np.float32(255)
        weight = self._remaining_weight * coverage
        self._remaining_weight -= weight
        offset = smooth_and_inpaint_image(offset, inlier_mask, _OFFSET_RADIUS)
        self._accumulate_colours(reference.image, flow - self._origin, offset, weight)

    def get_unfilled_mask(self) -> Matte:
        """Returns the part of the hole that no reference has filled, at the flow resolution."""
        mask = np.zeros(self._flow_size[::-1], np.uint8)
        mask[self._proxy_box][self._find_unfilled_pixels()] = 255
        return mask

    def render_frame(self) -> Image:
        """Returns the frame with the hole replaced. Unfilled pixels are interpolated."""
        crop = self._image[self._box]
        is_filled = self._weight_sum > _MIN_UNFILLED_WEIGHT
        colours = self._colour_sum / np.maximum(self._weight_sum, _MIN_UNFILLED_WEIGHT)[..., None]
        is_hole = resample_image(self._hole, get_size(crop)) > 0
        colours += _synthesize_grain(crop, colours, is_filled & ~is_hole)
        patch = cv2.convertScaleAbs(colours.clip(0))
        patch = cv2.copyTo(patch, is_hole.view(np.uint8), crop.copy())
        result = self._image.copy()
        is_known = is_filled | ~is_hole
        result[self._box] = patch if is_known.all() else inpaint_image(patch, is_known)
        return result

    def _find_unfilled_pixels(self) -> np.ndarray:
        return np.asarray((self._remaining_weight > _MIN_UNFILLED_WEIGHT) & (self._hole > 0))

    def _refine_flow(self, proxy: Image, flow: np.ndarray, occluded_mask: Matte) -> np.ndarray:
        """Removes the drift of `flow`, if that lowers the error on the shared background."""
        excluded_mask = self._hole | occluded_mask
        grey, reference_grey = convert_to_greyscale(self._proxy), convert_to_greyscale(proxy)
        warped = warp_image_by_flow(reference_grey, flow)
        # Copying the occluded pixels keeps the foreground's motion out of the coarse flow levels.
        source = cv2.copyTo(warped, excluded_mask, grey.copy())
        refined = compose_flows(estimate_background_flow(source, warped, excluded_mask), flow)
        initial_error, refined_error = (
            cv2.norm(grey, candidate, cv2.NORM_L1, ~excluded_mask)
            for candidate in (warped, warp_image_by_flow(reference_grey, refined))
        )
        return refined if refined_error < initial_error else flow

    def _accumulate_colours(
        self, image: Image, flow: np.ndarray, offset: Image, weight: np.ndarray
    ) -> None:
        """Adds `image` at full resolution. The other arguments cover the box at the flow size."""
        size = get_size(self._weight_sum)
        weight = resample_image(weight, size)
        if not (box := find_bounding_box((weight > 0).view(np.uint8))):
            return
        origin = [self._box[axis].start + box[axis].start for axis in (1, 0)]
        flow = resample_image(flow * self._scale + np.array(origin, np.float32), size)[box]
        flags = cv2.INTER_CUBIC | cv2.WARP_RELATIVE_MAP
        colours = cv2.remap(image, flow, None, flags, borderMode=cv2.BORDER_REPLICATE)
        colours = cv2.addWeighted(colours, 1, resample_image(offset, size)[box], 1, -128)
        self._colour_sum[box] += colours * cv2.merge([weight[box]] * 3)
        self._weight_sum[box] += weight[box]


def _warp_occlusions(reference: Reference, flow: np.ndarray) -> Matte:
    """Returns a mask of the pixels that `flow` maps outside `reference` or to an occlusion."""
    return select_range(warp_image_by_flow(reference.occluded_mask, flow, 255), 1)


def _convert_to_box(corners: np.ndarray) -> Box:
    (left, top), (right, bottom) = corners.round().astype(int).tolist()
    return np.s_[top:bottom, left:right]


def _synthesize_grain(frame: Image, patch: np.ndarray, is_shared: np.ndarray) -> np.ndarray:
    """Returns the noise of `frame` that is missing from `patch`, measured on shared background.

    Luma and chroma are measured separately, because codecs remove most of the chroma noise.
    """
    grain = np.zeros_like(patch)
    indices = np.flatnonzero(is_shared)
    if not len(indices := indices[:: 1 + len(indices) // _MAX_GRAIN_SAMPLE_COUNT]):
        return grain
    frame_variance, patch_variance = (
        _measure_noise_variances(np.asarray(image, np.float32), indices) for image in (frame, patch)
    )
    sigmas = np.sqrt((frame_variance - patch_variance).clip(0, _MAX_GRAIN_SIGMA**2))
    # The seed depends on the frame, so the grain changes over time but is the same in every run.
    generator = np.random.default_rng(zlib.crc32(frame[::8, ::8].tobytes()))
    for sigma, axis in zip(sigmas, _OPPONENT_AXES, strict=True):
        if sigma > _MIN_GRAIN_SIGMA:
            grain += generator.standard_normal((*is_shared.shape, 1), np.float32) * np.float32(
                sigma * axis
            )
    return grain


def _measure_noise_variances(image: np.ndarray, indices: np.ndarray) -> np.ndarray:
    response = cv2.filter2D(image, -1, _HIGH_PASS).reshape(-1, 3)[indices]
    quantiles = np.quantile(np.abs(response @ _OPPONENT_AXES.T), _GRAIN_QUANTILE, axis=0)
    return np.asarray((quantiles / _GRAIN_QUANTILE_PER_SIGMA) ** 2)
