"""Tracks one object from frame to frame."""

import math
from functools import partial

import cv2
import numpy as np

from nodeflow import Field, Matte
from nodeflow_nodes.imaging.morphology import (
    dilate_mask,
    erode_mask,
    find_bounding_box,
    label_components,
    measure_coverage,
    select_components,
    select_range,
)
from nodeflow_nodes.matte.look_ahead.flow import warp_image
from nodeflow_nodes.matte.selection.distance import (
    convert_to_mask,
    measure_distance,
    measure_signed_distance,
)
from nodeflow_nodes.matte.selection.segmentation import TrackingFrame

# Lengths are in pixels of the downscaled frame.
# The search margin around the predicted mask, because optical flow misses fast-moving limbs.
_SEARCH_RADIUS = 30
# A detached component of the automatic mask within this distance may belong to the object.
_ATTACHMENT_RADIUS = 12
_MIN_AREA = 12  # Pixels. An object whose mask has a smaller area is not visible.
# Beyond this distance from the object, the automatic mask is attributed to other objects.
_DISTRACTOR_GAP = 2

_POSITION_SLOPE = 0.5  # Log odds per pixel of distance from the predicted boundary.
# The limits of the position log odds, so that other cues can correct optical flow errors.
_INSIDE_LOG_ODDS, _OUTSIDE_LOG_ODDS = 2.0, -2.5
# The weight of the colour log odds. It is below 1 because neighbouring pixels are correlated.
_COLOUR_WEIGHT = 0.9
# The log odds of automatic foreground that is nearer to a distractor than to the object.
_DISTRACTOR_LOG_ODDS = -1.0
_OCCUPIED_LOG_ODDS = -4.0  # The log odds added where another tracked object is predicted.

# The fixed weight of the prompt's colours in the colour model, which limits drift.
_INITIAL_COLOUR_WEIGHT = 0.5
_COLOUR_RATE, _BACKGROUND_RATE = 0.1, 0.3  # The weights of the newest frame in the histograms.
_ERROR_SMOOTHING_RATE = 0.2  # The weight of the newest frame in the automatic mask's error rates.
_MIN_ERROR_RATE = 0.02  # Added to the error rates, to keep the likelihood ratios finite.
_OUTLIER_RADIUS = 10  # The outlier rate is measured within this distance of the object.
# Scale factors of the hit and miss log odds, since the error rates include prediction errors.
_HIT_SCALE, _MISS_SCALE = 1.25, 1.5

# A part of the object may appear beyond an occluder, at the larger of these distances: in pixels,
# and relative to the square root of the object's area.
_OCCLUDER_WIDTH, _RELATIVE_OCCLUDER_WIDTH = 40, 0.75
# The dilation of the distractor masks per frame, which allows for optical flow errors.
_DISTRACTOR_GROWTH = 3
# A detached part may lower the object's colour similarity to its prompt by at most this value.
_SIMILARITY_TOLERANCE = 0.01
# A region is rejected, regardless of colour, if other objects cover this fraction of it.
_MAX_DISTRACTOR_FRACTION = 0.5
_CHANCE_IOU = 0.5  # The IoU of an arbitrary mask with the segmentation by its own colour model.
_COLOUR_BLUR_SIZE = 5, 5  # Colour evidence is averaged over this window for the confidence.

# The colour histogram similarity above which a region is re-identified after an occlusion.
_MIN_SIMILARITY = 0.6
# A mask whose colour similarity to the prompt is below this value has drifted off the object.
_MAX_LOST_SIMILARITY = 0.35
# A mask is kept regardless of colour if the automatic mask covers more than this fraction of it.
_MIN_AUTOMATIC_SUPPORT = 0.5
# The number of regions, largest first, that are compared with a lost object.
_MAX_CANDIDATE_COUNT = 8


class Track:
    """The mask and the appearance of one object.

    The data term of a frame adds three cues: the previous mask warped by optical flow, colour
    histograms, and the automatic mask. The last is weighted by its measured error rates around
    this object, so it determines the boundary where it is accurate, and has no effect where it
    misses the object or includes its surroundings.

    Attributes:
        mask: The object's mask. It is empty while the object is not visible.
        confidence: From 0 to 1: how well the mask agrees with the colours or the automatic mask.
    """

    def __init__(self, frame: TrackingFrame, mask: Matte) -> None:
        self._initial_colours = self._colours = frame.count_colours(mask)
        self._background_colours = frame.count_surrounding_colours(mask)
        self._error_rates = _measure_error_rates(frame.automatic, mask)
        self._has_exited = False
        # Other foreground within the object's bounding box may still belong to the object.
        rest = frame.automatic & ~dilate_mask(mask, _DISTRACTOR_GAP)
        outside = rest.copy()
        outside[find_bounding_box(mask, _DISTRACTOR_GAP)] = 0
        self._distractors = select_components(rest, outside)
        # Distractors that were observed disconnected from the object, so they are not part of it.
        self._other_objects = self._distractors & ~select_components(frame.automatic, mask)
        self._accept_mask(frame, mask, self._compare_colours(frame))

    def reset_position(self, frame: TrackingFrame) -> None:
        """Discards the positions of this object and of its distractors, as needed after a cut."""
        self.mask = self._distractors = self._other_objects = np.zeros_like(frame.automatic)
        self._has_exited = False

    def predict_position(self, flow: np.ndarray) -> None:
        """Warps `mask` along `flow`, which points from the new frame to the previous one."""
        masks = self.mask, self._distractors, self._other_objects
        self.mask, self._distractors, self._other_objects = (
            select_range(warp_image(mask, flow), 128) for mask in masks
        )

    def update_mask(self, frame: TrackingFrame, occupied: Matte) -> None:
        """Segments the object around its predicted position. `occupied` marks the other tracks."""
        self._distractors = self._distractors & frame.automatic
        colour_log_odds = self._compare_colours(frame)
        mask = self._segment_frame(frame, colour_log_odds, occupied)
        is_supported = measure_coverage(frame.automatic, mask) > _MIN_AUTOMATIC_SUPPORT
        if not is_supported and self.measure_similarity(frame, mask) < _MAX_LOST_SIMILARITY:
            mask = np.zeros_like(mask)  # The mask drifted to an occluder or to the background.
        mask = self._add_reappearing_parts(frame, mask, occupied)
        if cv2.countNonZero(mask) < _MIN_AREA:
            # An object is absent if it left the frame and no remaining foreground resembles it.
            similarity = self.measure_similarity(frame, frame.automatic & ~occupied)
            is_absent = self._has_exited and similarity < _MIN_SIMILARITY
            self.mask, self.confidence = np.zeros_like(mask), float(is_absent)
            return
        self._accept_mask(frame, mask, colour_log_odds)
        self._colours = self._colours + _COLOUR_RATE * (frame.count_colours(mask) - self._colours)
        self._update_distractors(frame)
        surrounding = frame.count_surrounding_colours(mask)
        self._background_colours += _BACKGROUND_RATE * (surrounding - self._background_colours)

    def measure_similarity(self, frame: TrackingFrame, mask: Matte) -> float:
        """Returns the Bhattacharyya coefficient between the colours of `mask` and of the prompt."""
        colours = _normalize_counts(frame.count_colours(mask))
        return float(np.sqrt(colours * _normalize_counts(self._initial_colours)).sum())

    def _segment_frame(
        self, frame: TrackingFrame, colour_log_odds: Field, occupied: Matte
    ) -> Matte:
        predicted = self.mask
        if not (region := find_bounding_box(predicted, _SEARCH_RADIUS)):
            return predicted
        rates = _measure_error_rates(frame.automatic, predicted)
        self._error_rates += _ERROR_SMOOTHING_RATE * (rates - self._error_rates)
        miss, outlier = np.maximum(rates, self._error_rates) + _MIN_ERROR_RATE
        hit_log_odds = _HIT_SCALE * math.log(max(1 - miss, outlier) / outlier)
        miss_log_odds = _MISS_SCALE * math.log(miss / max(1 - outlier, miss))

        distance = measure_signed_distance(predicted)
        is_distractor = measure_distance(self._distractors) < -distance
        log_odds = (_POSITION_SLOPE * distance).clip(_OUTSIDE_LOG_ODDS, _INSIDE_LOG_ODDS)
        log_odds += _COLOUR_WEIGHT * colour_log_odds
        log_odds += np.where(
            frame.automatic,
            np.where(is_distractor, _DISTRACTOR_LOG_ODDS, hit_log_odds),
            miss_log_odds,
        )
        log_odds[occupied > 0] += _OCCUPIED_LOG_ODDS
        attached = dilate_mask(predicted, _ATTACHMENT_RADIUS) & frame.automatic
        return select_components(frame.compute_graph_cut(log_odds, region), predicted | attached)

    def _add_reappearing_parts(self, frame: TrackingFrame, mask: Matte, occupied: Matte) -> Matte:
        """Adds the components of the automatic mask that make `mask` resemble the prompt.

        Optical flow cannot predict what comes out from behind an occluder. If the object is not
        visible at all, the most similar component anywhere in the frame is the object.
        """
        is_lost = cv2.countNonZero(mask) < _MIN_AREA
        available = frame.automatic & ~occupied
        if not is_lost:
            available = select_components(available, _compute_search_region(mask))
        labels = label_components(available)
        new_areas = np.bincount(labels[available > mask], minlength=1)
        candidates = [
            convert_to_mask(labels == label)
            for label in np.argsort(-new_areas, kind="stable")[:_MAX_CANDIDATE_COUNT]
            if new_areas[label] >= _MIN_AREA
        ]
        candidates = [
            candidate
            for candidate in candidates
            if measure_coverage(self._other_objects, candidate & ~mask) < _MAX_DISTRACTOR_FRACTION
        ]
        if is_lost:
            best = max(candidates, key=partial(self.measure_similarity, frame), default=mask)
            return best if self.measure_similarity(frame, best) > _MIN_SIMILARITY else mask
        for candidate in candidates:
            is_detached = not cv2.hasNonZero(candidate & mask)
            gain = self.measure_similarity(frame, mask | candidate)
            if gain - self.measure_similarity(frame, mask) > -_SIMILARITY_TOLERANCE * is_detached:
                mask = mask | candidate
        return mask

    def _update_distractors(self, frame: TrackingFrame) -> None:
        """Updates the distractors: other foreground that is distant or overlaps a distractor."""
        rest = frame.automatic & ~dilate_mask(self.mask, _DISTRACTOR_GAP)
        nearby = select_components(rest, _compute_search_region(self.mask))
        self._distractors, self._other_objects = (
            rest & (~nearby | dilate_mask(previous, _DISTRACTOR_GROWTH))
            for previous in (self._distractors, self._other_objects)
        )

    def _accept_mask(self, frame: TrackingFrame, mask: Matte, colour_log_odds: Field) -> None:
        self.mask = mask
        self._has_exited = cv2.countNonZero(mask) > cv2.countNonZero(mask[1:-1, 1:-1])
        nearby = dilate_mask(mask, _OUTLIER_RADIUS)
        cues = frame.automatic, convert_to_mask(cv2.blur(colour_log_odds, _COLOUR_BLUR_SIZE) > 0)
        automatic_iou, colour_iou = (
            measure_coverage(cue & mask, cue & nearby | mask) for cue in cues
        )
        # The colour models are estimated from the masks, so discount their chance overlap.
        self.confidence = max(automatic_iou, (colour_iou - _CHANCE_IOU) / (1 - _CHANCE_IOU))

    def _compare_colours(self, frame: TrackingFrame) -> Field:
        initial, recent = map(_normalize_counts, (self._initial_colours, self._colours))
        mixture = recent + _INITIAL_COLOUR_WEIGHT * (initial - recent)
        return frame.compare_colours(mixture * self._colours.sum(), self._background_colours)


def _normalize_counts(counts: np.ndarray) -> np.ndarray:
    return np.asarray(counts / max(counts.sum(), 1e-6))


def _measure_error_rates(automatic: Matte, mask: Matte) -> np.ndarray:
    """Returns the miss rate of `automatic` within `mask`, and its outlier rate around it."""
    surround = dilate_mask(mask, _OUTLIER_RADIUS) & ~dilate_mask(mask, _DISTRACTOR_GAP)
    miss_rate = measure_coverage(~automatic, erode_mask(mask, 1))
    return np.array([miss_rate, measure_coverage(automatic, surround)])


def _compute_search_region(mask: Matte) -> Matte:
    """Returns the region in which a part of the object may reappear beyond an occluder."""
    radius = _RELATIVE_OCCLUDER_WIDTH * cv2.countNonZero(mask) ** 0.5
    return dilate_mask(mask, max(_OCCLUDER_WIDTH, round(radius)))
