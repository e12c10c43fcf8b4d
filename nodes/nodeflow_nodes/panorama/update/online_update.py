"""Online extension of a panorama with the frames of a live source."""

import contextvars
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Annotated, NamedTuple

import cv2
import numpy as np

from nodeflow import Clip, Grid, Image, Landmarks, Matte, Panorama, Plate, Pose, Range, Time, node
from nodeflow_nodes.camera.background_warp import compute_vignetting, warp_background
from nodeflow_nodes.camera.features import detect_features
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.imaging.gain import estimate_gain
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.panorama.compositing.blending import blend_mosaic
from nodeflow_nodes.panorama.compositing.exposure import Exposure
from nodeflow_nodes.panorama.foreground.colour_model import (
    compute_colour_histogram,
    quantize_colours,
)
from nodeflow_nodes.panorama.foreground.rejection import KeyframeWeights, detect_changes
from nodeflow_nodes.panorama.registration.bundle_adjustment import Cameras
from nodeflow_nodes.panorama.update.merge import extend_panorama
from nodeflow_nodes.panorama.update.occluder_tracking import OccluderTracker
from nodeflow_nodes.people.model import PersonModel

_WORKING_PIXELS = 200 * 150  # The area to which sampled frames are downscaled.
_COLOUR_TOLERANCE = 20  # The RGB distance within which two colours are consistent.
_MIN_PERSON_PROBABILITY = 80  # The probability threshold for a person's pixel, out of 255.
_DILATION_KERNEL = np.ones((11, 11), np.uint8)  # The safety margin around possible foreground.
# Fraction of a frame. A larger region of foreground colours is foreground even if it is static.
_MIN_STATIONARY_AREA_FRACTION = 0.08
# Fraction of a frame. A smaller area of new background is not merged.
_MIN_NEW_AREA_FRACTION = 0.003

# Fraction of a frame. A smaller foreground does not update the histogram.
_MIN_TRAINING_AREA_FRACTION = 0.01
_HISTOGRAM_UPDATE_RATE = 0.1  # Weight of a new observation in the histogram's moving average.
# The minimum ratio of foreground to background likelihood for a foreground colour.
_MIN_LIKELIHOOD_RATIO = 3
_MEDIAN_FILTER_SIZE = 5  # Pixels. Removes isolated pixels of the foreground's colours.

_GRID_STEP = 4  # Pixels between the samples of the remap table between two observations.
_OUT_OF_VIEW_COORDINATE = -1e4  # Replaces NaN in the remap table.
_BORDER_TOLERANCE = 0.1  # Pixels by which a point that is in view can be outside the frame.


class _Observation(NamedTuple):
    """A downscaled frame and its pose."""

    image: Image
    pose: Pose


@node(output="panorama", keywords=("online mosaic", "background update", "incremental"))
class GrowLive(AbstractContextManager["GrowLive"]):
    """Extends the panorama with new background from a live source. For a file, it has no effect.

    An unobserved or occluded region is added when it is equal in two sampled frames and is not
    near pixels that move, differ from the known background, or have foreground colours. The update
    runs on a worker thread, and every frame receives the latest snapshot.

    A region stays marked as occluded only while the foreground is in it. A vacated region is
    marked as unobserved until it is added, so that the matte does not include its background.

    Args:
        image: The frame.
        pose: The camera pose of the frame.
        panorama: The initial background panorama.
        model: The network from `load_person_model`. It excludes people who do not move.
        seconds: The interval between sampled frames, in seconds.
    """

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1)
        self._updater: PanoramaUpdater | None = None
        self._pending_update: Future[None] | None = None
        self._next_update_seconds = 0.0

    def __call__(
        self,
        image: Image,
        pose: Pose,
        panorama: Panorama,
        time: Time,
        model: PersonModel | None = None,
        *,
        seconds: Annotated[float, Range(0, 10)] = 0.4,
    ) -> Panorama:
        if time.can_look_ahead:
            return panorama
        self._updater = self._updater or PanoramaUpdater(panorama)
        if self._pending_update and self._pending_update.done():
            self._pending_update.result()  # Propagates an exception from the worker thread.
            self._pending_update = None
        is_due = pose.confidence == 1 and time.seconds >= self._next_update_seconds
        if is_due and not self._pending_update:
            self._next_update_seconds = float(time.seconds) + seconds
            self._pending_update = self._executor.submit(
                contextvars.copy_context().run, self._updater.add_frame, image, pose, model
            )
        return self._updater.get_snapshot(image, pose)

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown()


class PanoramaUpdater:
    """The state of the online update. An update replaces `panorama` and never mutates it."""

    def __init__(self, panorama: Panorama) -> None:
        # Keyed by the occluder's offset.
        self._snapshots: dict[int | None, Panorama] = {0: panorama}
        self._occluder_tracker = OccluderTracker(panorama)
        self._previous_observation: _Observation | None = None
        self._foreground_histogram: np.ndarray | None = None

    @property
    def panorama(self) -> Panorama:
        """The panorama as extended so far, with the occluder at its initial position."""
        return self._snapshots[0]

    def get_snapshot(self, image: Image, pose: Pose) -> Panorama:
        """Returns the panorama for a frame. It can be called concurrently with `add_frame`."""
        snapshots, offset = self._snapshots, self._occluder_tracker.find_offset(image, pose)
        if offset not in snapshots:
            snapshots[offset] = self._occluder_tracker.mark_vacated_pixels(snapshots[0], offset)
        return snapshots[offset]

    def add_frame(self, image: Image, pose: Pose, model: PersonModel | None = None) -> None:
        """Merges the new background that is consistent between `image` and the previous frame."""
        current = _Observation(downscale(image, pixels=_WORKING_PIXELS), pose)
        previous, self._previous_observation = self._previous_observation, current
        plate = warp_background(current.image, self.panorama, pose)
        is_observed = plate.known == Plate.SEEN
        changed = detect_changes(current.image, plate.image, _COLOUR_TOLERANCE) * is_observed
        is_background = is_observed & (changed == 0)
        is_occluder = (plate.known == Plate.COVERED) & (previous is None)
        bins = quantize_colours(current.image)
        self._update_foreground_histogram(bins, is_occluder | (changed > 0))
        self._occluder_tracker.update_template(image, pose)
        if previous is None or is_observed.all():
            return
        warped_previous, in_view = _warp_observation(previous, current)
        motion = detect_changes(current.image, warped_previous, _COLOUR_TOLERANCE) * in_view
        if model:
            motion |= cv2.inRange(model.segment_image(current.image), _MIN_PERSON_PROBABILITY, 255)
        colour_mask = self._detect_foreground_colours(bins, is_background)
        is_new = ~_compute_exclusion_mask(changed | motion, colour_mask) & in_view & ~is_observed
        if is_new.mean() > _MIN_NEW_AREA_FRACTION:
            # The known background is included because the merge measures the gain in the overlap.
            addition = self._build_frame_panorama(image, pose, is_new | is_background)
            self._snapshots = {0: extend_panorama(self.panorama, addition)}

    def _update_foreground_histogram(self, bins: np.ndarray, is_foreground: np.ndarray) -> None:
        if is_foreground.mean() > _MIN_TRAINING_AREA_FRACTION:
            histogram = compute_colour_histogram([bins[is_foreground]])
            if self._foreground_histogram is not None:
                rate = _HISTOGRAM_UPDATE_RATE
                histogram = (1 - rate) * self._foreground_histogram + rate * histogram
            self._foreground_histogram = histogram

    def _detect_foreground_colours(self, bins: np.ndarray, is_background: np.ndarray) -> Matte:
        """Returns a mask of the pixels whose colour bin is much likelier in the foreground."""
        if self._foreground_histogram is None:
            return np.zeros(bins.shape, np.uint8)
        ratios = self._foreground_histogram / compute_colour_histogram([bins[is_background]])
        mask = (ratios[bins] > _MIN_LIKELIHOOD_RATIO) * np.uint8(255)
        return np.asarray(cv2.medianBlur(mask, _MEDIAN_FILTER_SIZE))

    def _build_frame_panorama(self, image: Image, pose: Pose, is_usable: np.ndarray) -> Panorama:
        """Builds a panorama of one frame, in which only the `is_usable` pixels are observed."""
        mask = is_usable * np.uint8(255)
        vignetting = compute_vignetting(self.panorama.vignetting, get_size(mask))
        weights = KeyframeWeights({0: mask}, {0: ~mask}, {0: vignetting})
        features = detect_features(image)
        rays = pose.rays(features.pixels, features.size).astype(np.float32)
        landmarks, exposure = Landmarks(rays, features.descriptors), Exposure({0: np.ones(3)})
        mosaic = blend_mosaic(Clip.of([image]), Cameras({0: pose}), exposure, weights, landmarks)
        return replace(mosaic, known=mosaic.known * (mosaic.known == Plate.SEEN))


def _compute_exclusion_mask(motion_mask: Matte, colour_mask: Matte) -> np.ndarray:
    """Returns the dilated components of both masks that contain motion or are large, as bool."""
    dilated = cv2.dilate(motion_mask | colour_mask, _DILATION_KERNEL)
    label_count, components = cv2.connectedComponents(dilated)
    labels = np.asarray(components, int)
    is_foreground = np.bincount(labels.ravel()) > _MIN_STATIONARY_AREA_FRACTION * labels.size
    is_foreground |= np.bincount(labels[motion_mask > 0], minlength=label_count) > 0
    return np.asarray(is_foreground[labels] & (labels > 0))


def _warp_observation(source: _Observation, target: _Observation) -> tuple[Image, np.ndarray]:
    """Returns `source` in the view and exposure of `target`, and a boolean mask of the overlap."""
    size, source_size = get_size(target.image), get_size(source.image)
    rays = target.pose.rays(Grid.pixels(size, _GRID_STEP), size)
    points = np.nan_to_num(source.pose.pixels(rays, source_size), nan=_OUT_OF_VIEW_COORDINATE)
    grid = Grid(points.astype(np.float32), _GRID_STEP, size)
    half_size = np.array(source_size) / 2
    in_view = (np.abs(grid.dense() + 0.5 - half_size) < half_size + _BORDER_TOLERANCE).all(2)
    image = grid.sample(source.image)
    gain = estimate_gain(target.image, image, in_view * np.uint8(Plate.SEEN))
    return cv2.transform(image, np.diag(gain)), in_view
