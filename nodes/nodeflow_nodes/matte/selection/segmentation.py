"""Segments one object in one frame, from a prompt or from a data term."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from nodeflow import Energy, Field, Image, Matte, Prompt
from nodeflow_nodes.imaging.histogram import (
    compute_bins,
    compute_histogram,
    estimate_density,
)
from nodeflow_nodes.imaging.morphology import (
    Box,
    dilate_mask,
    find_bounding_box,
    measure_coverage,
    select_components,
    select_range,
)
from nodeflow_nodes.imaging.resize import get_size, resample_image
from nodeflow_nodes.matte.graph_cut import graph_cut
from nodeflow_nodes.matte.selection.distance import (
    convert_to_mask,
    measure_distance,
    measure_geodesic_distance,
    measure_signed_distance,
)

# Lengths are in pixels of the downscaled frame.
_SMOOTHNESS = 4.0  # Log odds per pixel of boundary in a flat region.
_MIN_RELATIVE_COST = 0.15  # The cost of a cut along the strongest edge, per unit of smoothness.
# The limit of the colour log odds, because the histograms are estimated from only a few frames.
_MAX_COLOUR_LOG_ODDS = 4.0
_NOVEL_DENSITY = 1 / 256**3  # A colour in neither histogram is uniform over the RGB cube.
_FIXED_LOG_ODDS = 7.0  # A pixel whose log odds exceed this magnitude has a fixed label.
_SURROUND_RADIUS = 20  # Background colours are sampled within this distance of the object.

_PROMPT_ITERATION_COUNT = 4  # Alternations of colour models and graph cuts, as in GrabCut.
# A mask whose bounding box is below this fraction of the box's area is only part of the object.
_MIN_BOX_FILL = 0.25
# The prior log odds at the edge of a box, and at its centre, where the object is more likely.
_BOX_LOG_ODDS = -2.0, 2.0
# Pixels in a box whose prior log odds exceed this value are the initial foreground samples.
_MIN_INITIAL_LOG_ODDS = -1.0
_BOX_AUTOMATIC_LOG_ODDS = 3.0  # The weight of an automatic mask that fills the box.
# A component with less than this fraction of its area inside a box contains several objects.
_MAX_SHARED_PRECISION = 0.85
# The depth at which a box's foreground core begins, as a fraction of the edge-to-centre distance.
_BOX_CORE_DEPTH = 0.7
_POINT_SEED_RADIUS = 3  # The radius of the disc around a point that is fixed as foreground.
# The maximum distance of an object's pixels from its point, as a fraction of the frame's height.
_POINT_RANGE = 0.4
# The prior log odds at a point. They fall to 0 halfway to another point on the same component.
_SPLIT_LOG_ODDS = 6.0
_REFINEMENT_RADIUS = 1.5  # The maximum boundary error of a coarse mask, in pixels of that mask.


@dataclass(frozen=True, eq=False)
class TrackingFrame:
    """A downscaled frame, and the mask that the automatic cues computed for it."""

    image: Image
    automatic: Matte

    @cached_property
    def bins(self) -> np.ndarray:
        return compute_bins(self.image)

    def count_colours(self, mask: Matte) -> np.ndarray:
        """Returns the colour histogram of the pixels in `mask`."""
        return compute_histogram(self.image[mask > 0])

    def count_surrounding_colours(self, mask: Matte) -> np.ndarray:
        """Returns the colour histogram of the pixels around `mask`."""
        return self.count_colours(dilate_mask(mask, _SURROUND_RADIUS) & ~dilate_mask(mask, 1))

    def compare_colours(self, foreground: np.ndarray, background: np.ndarray) -> Field:
        """Returns each pixel's log-likelihood ratio under two colour histograms."""
        ratios = estimate_density(foreground, _NOVEL_DENSITY) / estimate_density(
            background, _NOVEL_DENSITY
        )
        log_ratios = np.log(ratios).clip(-_MAX_COLOUR_LOG_ODDS, _MAX_COLOUR_LOG_ODDS)
        return np.asarray(log_ratios.take(self.bins), np.float32)

    def compute_graph_cut(self, log_odds: Field, region: Box) -> Matte:
        """Returns the contrast-sensitive graph cut of `log_odds`, which is 0 outside `region`."""
        image, data_term = self.image[region].astype(np.float32), log_odds[region]
        contrasts = [
            cv2.transform(np.diff(image, axis=axis, append=last) ** 2, np.ones((1, 3)))
            for axis, last in ((1, image[:, -1:]), (0, image[-1:]))
        ]
        scale = np.mean(contrasts) + np.float32(1)
        right, down = (
            _SMOOTHNESS * (_MIN_RELATIVE_COST + scale / (scale + 2 * contrast))
            for contrast in contrasts
        )
        trimap = np.full(data_term.shape, Energy.FREE, np.uint8)
        trimap[data_term > _FIXED_LOG_ODDS], trimap[data_term < -_FIXED_LOG_ODDS] = 255, 0
        mask = np.zeros_like(self.automatic)
        mask[region] = graph_cut(Energy(data_term.astype(np.float32), right, down, trimap))
        return mask


def draw_prompt(prompt: Prompt, shape: tuple[int, ...]) -> Matte:
    """Returns a mask of the prompt's box, or of a small disc around its point."""
    mask, size = np.zeros(shape[:2], np.uint8), np.array(shape[1::-1])
    first = np.minimum(np.round(prompt.top_left * size), size - 1).astype(int)
    last = np.maximum(np.round(prompt.bottom_right * size) - 1, first).astype(int)
    if prompt.is_point:
        return cv2.circle(mask, first.tolist(), _POINT_SEED_RADIUS, (255,), cv2.FILLED)
    return cv2.rectangle(mask, first.tolist(), last.tolist(), (255,), cv2.FILLED)


def segment_box(frame: TrackingFrame, box: Matte) -> Matte:
    """Returns the object that fills the rectangular mask `box`."""
    inside = frame.automatic & box
    component = select_components(frame.automatic, box)
    precision = measure_coverage(box, component)
    depth = measure_distance(~np.pad(box, 1))[1:-1, 1:-1]
    core = inside & convert_to_mask(depth > _BOX_CORE_DEPTH * depth.max())
    is_spanning = _measure_box_fill(inside, box) * precision > _MIN_BOX_FILL
    if is_spanning and precision < _MAX_SHARED_PRECISION and cv2.hasNonZero(core):
        return np.asarray(box & _separate_object(frame, component, core, component & ~box))
    # An automatic mask that spans the box also shows which of its pixels are background.
    if is_spanning:
        prior = np.where(inside, precision**2, -1) * _BOX_AUTOMATIC_LOG_ODDS
        initial = inside
    else:
        prior = np.interp(depth, (0, depth.max()), _BOX_LOG_ODDS)
        prior += (inside > 0) * precision**2 * _BOX_AUTOMATIC_LOG_ODDS
        initial = box & convert_to_mask(prior > _MIN_INITIAL_LOG_ODDS)
    prior[box == 0] = -np.inf
    mask = _alternate_cuts(frame, initial, prior)
    return mask if _measure_box_fill(mask, box) > _MIN_BOX_FILL else initial


def segment_point(frame: TrackingFrame, seed: Matte) -> Matte:
    """Returns the region around `seed` whose colours differ from those farther away."""
    radius = _POINT_RANGE * len(seed)
    distance = measure_distance(seed) / radius
    prior = np.where(distance < 1, 1 - 3 * distance, -np.inf)
    prior[seed > 0] = np.inf
    return select_components(_alternate_cuts(frame, dilate_mask(seed, 2), prior), seed)


def _alternate_cuts(frame: TrackingFrame, mask: Matte, prior: Field) -> Matte:
    """Refines `mask` by alternating colour model estimation and graph cuts."""
    allowed = convert_to_mask(prior > -np.inf)
    region = find_bounding_box(allowed, 1)
    surround = dilate_mask(allowed, _SURROUND_RADIUS)
    for _ in range(_PROMPT_ITERATION_COUNT):
        if not (region and cv2.hasNonZero(mask)):
            break
        histograms = frame.count_colours(mask), frame.count_colours(surround & ~mask)
        mask = frame.compute_graph_cut(prior + frame.compare_colours(*histograms), region)
    return mask


def _measure_box_fill(mask: Matte, box: Matte) -> float:
    """Returns the area of the bounding box of `mask`, relative to the area of `box`."""
    width, height = cv2.boundingRect(mask)[2:]
    return width * height / cv2.countNonZero(box)


def split_mask(frame: TrackingFrame, mask: Matte, seeds: list[Matte]) -> list[Matte]:
    """Divides each component of `mask` among the `seeds` on it, along the frame's edges."""
    parts = []
    for seed in seeds:
        component = select_components(mask, seed)
        rivals = [other for other in seeds if other is not seed and (other & component).any()]
        if rivals:
            component = _separate_object(frame, component, seed, np.bitwise_or.reduce(rivals))
        parts.append(component)
    return parts


def refine_mask(frame: TrackingFrame, coarse_mask: Matte) -> Matte:
    """Resizes `coarse_mask` to the frame, and moves its boundary to the nearest edge."""
    mask = select_range(resample_image(coarse_mask, get_size(frame.image)), 128)
    radius = _REFINEMENT_RADIUS * max(1, len(mask) / len(coarse_mask))
    if not (region := find_bounding_box(mask, round(radius) + 1)):
        return mask
    histograms = frame.count_colours(mask), frame.count_surrounding_colours(mask)
    prior = _FIXED_LOG_ODDS / radius * measure_signed_distance(mask)
    return frame.compute_graph_cut(prior + frame.compare_colours(*histograms), region)


def _separate_object(frame: TrackingFrame, mask: Matte, seed: Matte, rival: Matte) -> Matte:
    """Returns the part of `mask` that is closer to `seed` than to `rival`, in colour and space."""
    distance, rival_distance = (
        measure_geodesic_distance(frame.image, mask, source) for source in (seed, rival & ~seed)
    )
    prior = _SPLIT_LOG_ODDS * (rival_distance - distance) / (rival_distance + distance)
    part, region = mask & convert_to_mask(prior > 0), find_bounding_box(mask, 1) or np.s_[:, :]
    histograms = frame.count_colours(part), frame.count_colours(mask & ~part)
    log_odds = np.where(mask, prior + frame.compare_colours(*histograms), 0)
    return select_components(mask & (frame.compute_graph_cut(log_odds, region) | seed), seed)
