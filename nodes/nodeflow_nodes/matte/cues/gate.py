"""Classifies the differences from the plate as foreground or as background changes."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from nodeflow import Matte, Pose
from nodeflow_nodes.camera.background_warp import reproject_image
from nodeflow_nodes.imaging.morphology import (
    dilate_mask,
    erode_mask,
    measure_coverage,
    select_components,
    select_range,
)
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.matte.cues.instances import Instance, find_instances, link_instances
from nodeflow_nodes.matte.cues.types import BackgroundChanges

# Lengths are in pixels of the half-size masks, which are about 160 x 120.
_MOTION_RADIUS = 7  # The maximum limb motion between a mask and the frame that it is fed back to.
_BOUNDARY_RADIUS = 2  # The error of the network's mask boundary.
_EVENT_RADIUS = 14  # The distance that a background change may extend behind the foreground.
# A rejected region that exceeds this fraction of the frame invalidates the plate.
_MIN_EVENT_AREA = 0.003
_STILL_TOLERANCE = 7  # A change below this many intensity levels does not count as motion.
_STILL_FRAME_COUNT = 2  # A pixel is static after this many frames without a change.
_REST_FRAME_COUNT = 10  # A held object moves within this many frames, and furniture does not.
# The minimum fraction of a held object's area that must change. It is low because an untextured
# object changes only along its edges.
_MIN_MOVED_FRACTION = 0.08


class ChangeGate:
    """Accepts a difference as foreground if it is adjacent to the foreground, or if it moves.

    Attributes:
        size: The (width, height) of its frames and masks.
        unchanged_counts: The number of frames since the last change, per pixel.
    """

    def __init__(self, grey: np.ndarray, pose: Pose) -> None:
        self.size = get_size(grey)
        self.unchanged_counts = np.zeros_like(grey)
        self._previous_grey = self._grey = self._reference = grey
        self._pose = pose
        self._instances: list[Instance] = []
        self._outdated = np.zeros_like(grey)

    def advance_frame(self, grey: np.ndarray, pose: Pose) -> None:
        """Reprojects the state to a new half-size frame, and updates `unchanged_counts`."""

        def warp_to_frame(image: np.ndarray) -> np.ndarray:
            return reproject_image(image, self._pose, pose)

        self._previous_grey, self._grey = warp_to_frame(self._grey), grey
        # The reference holds a pixel's value at its last change, so that slow motion accumulates.
        reference = warp_to_frame(self._reference)
        changed = select_range(cv2.absdiff(grey, reference), _STILL_TOLERANCE)
        self._reference = cv2.copyTo(grey, changed, reference.copy())
        incremented = cv2.convertScaleAbs(warp_to_frame(self.unchanged_counts), beta=1)
        self.unchanged_counts = incremented & ~changed
        self._outdated = select_range(warp_to_frame(self._outdated), 128)
        for index, instance in enumerate(self._instances):
            mask = select_range(warp_to_frame(instance.mask), 128)
            moments = cv2.moments(mask, binaryImage=True)
            centroid = np.array([moments["m10"], moments["m01"]]) / max(moments["m00"], 1)
            self._instances[index] = replace(instance, mask=mask, centroid=centroid)
        self._pose = pose

    def classify_differences(
        self,
        difference: Matte,
        foreground: Matte,
        people: Matte | None,
        find_people: Callable[[], Matte | None],
        *,
        accepts_detached: bool,
        rejects_resting: bool,
    ) -> tuple[Matte, BackgroundChanges]:
        """Returns the mask in which foreground is allowed, and the background changes.

        Args:
            difference: The pixels at which the frame does not match the plate.
            foreground: The foreground mask of a recent frame.
            people: The network's person mask for this frame, if the foreground is a person.
            find_people: Computes `people` on demand, for a sudden change next to the foreground.
            accepts_detached: Whether a moving object is foreground even if it is disconnected.
            rejects_resting: Whether a stationary region that is not a person becomes background.
        """
        allowed = dilate_mask(foreground if people is None else foreground | people, _MOTION_RADIUS)
        if people is not None and not accepts_detached:
            allowed &= ~difference | select_components(dilate_mask(difference | people, 2), people)

        instances = find_instances(difference & ~allowed)
        link_instances(instances, self._instances, self._grey, self._previous_grey)
        self._instances = instances
        candidates, accepted, events = np.zeros((3, *difference.shape), np.uint8)
        attached = dilate_mask(allowed, 1)
        is_still = select_range(self.unchanged_counts, _STILL_FRAME_COUNT)
        for instance in instances:
            candidates |= instance.mask
            # The interior pixels of an untextured object do not change while it moves.
            if measure_coverage(~is_still, instance.mask) > _MIN_MOVED_FRACTION:
                is_still &= ~instance.mask
            if instance.is_moving and (
                accepts_detached or cv2.hasNonZero(instance.mask & attached)
            ):
                accepted |= instance.mask
            elif instance.area > _MIN_EVENT_AREA * difference.size:
                events |= instance.mask

        # A change that touches the foreground merges with its component, so keep only the core.
        changed = select_components(difference, events) & dilate_mask(events, _EVENT_RADIUS)
        if people is None and cv2.hasNonZero(changed & foreground):
            people = find_people()
        core = dilate_mask(foreground if people is None else people, _BOUNDARY_RADIUS)
        # Once a change is stationary, assume that it extends behind the foreground.
        stable_change = erode_mask((events | (self._outdated & difference & ~core)) & is_still, 1)
        self._outdated = (self._outdated | dilate_mask(stable_change, _EVENT_RADIUS)) & (
            difference | core
        )
        allowed = (
            (allowed & ~(changed | self._outdated)) | core | dilate_mask(accepted, _BOUNDARY_RADIUS)
        )
        if rejects_resting:
            allowed &= ~self._find_stationary_objects(difference, core) | core
        rejected = difference & ~allowed
        return allowed, BackgroundChanges(rejected, candidates, self._outdated.copy(), is_still)

    def _find_stationary_objects(self, difference: Matte, core: Matte) -> Matte:
        """Returns a dilated mask of the differences next to a person that are not held objects.

        A held object moves intermittently, and always moves when the adjacent person does.
        """
        resting = np.zeros_like(difference)
        is_moving = select_range(self.unchanged_counts, 0, _STILL_FRAME_COUNT - 1)
        has_moved = select_range(self.unchanged_counts, 0, _REST_FRAME_COUNT)
        for instance in find_instances(difference & ~dilate_mask(core, _BOUNDARY_RADIUS)):
            contact = dilate_mask(instance.mask, 3 * _BOUNDARY_RADIUS) & core
            is_person_moving = measure_coverage(is_moving, contact) > 2 * _MIN_MOVED_FRACTION
            motion = is_moving if is_person_moving else has_moved
            if measure_coverage(motion, instance.mask) < _MIN_MOVED_FRACTION:
                resting |= instance.mask
        return dilate_mask(resting, _BOUNDARY_RADIUS)
