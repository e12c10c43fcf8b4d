"""Updates the plate with newly visible background and with persistent changes."""

from collections import deque

import cv2
import numpy as np

from nodeflow import Image, Matte, Plate, Pose, Previous, node
from nodeflow_nodes.camera.background_warp import reproject_image
from nodeflow_nodes.imaging.gain import estimate_gain
from nodeflow_nodes.imaging.morphology import dilate_mask, erode_mask, select_range
from nodeflow_nodes.imaging.resize import get_size, resample_image
from nodeflow_nodes.matte.cues.types import BackgroundChanges, ForegroundPrior
from nodeflow_nodes.matte.data_term.types import BackgroundLikelihood

_MASK_MARGIN = 3  # Pixels around the foreground that are not updated, because of hair and blur.
_MAX_PERSON_PROBABILITY = 50  # A pixel with a higher probability (0 to 255) is not updated.
_REFRESH_RATE = 0.15  # The weight of the newest frame in a pixel that is already in the layer.
_LIGHTING_GRID = 20, 15  # The (width, height) at which lighting changes are detected.
_MAX_LIGHTING_CHANGE = 10  # The maximum lighting change in any channel, in intensity levels.
# The length of the lighting history, in frames. It exceeds the feedback lag, so no frame from
# before a lighting change is used.
_LIGHTING_FRAME_COUNT = 4
_MAX_CAMERA_SPEED = 1.0  # Pixels per frame. A faster pan would add motion blur to the plate.


@node(output="plate", preroll=16, keywords=("background model", "adaptive", "clean plate"))
class UpdatePlate:
    """Adds background that is missing from the panorama, or has changed since it was captured.

    A pixel is updated once it is stationary and outside the foreground. While the panorama matches
    the whole frame, the plate is passed through unchanged.

    Args:
        image: The frame.
        plate: The frame's background, rendered from the panorama.
        pose: The camera pose of the current frame.
        previous_pose: The camera pose of an earlier frame.
        mask: The foreground mask of an earlier frame.
        likelihood: The background likelihood of an earlier frame.
        prior: The cues of an earlier frame.
    """

    def __init__(self) -> None:
        self._layer: Plate | None = None  # `UNSEEN` where the panorama's plate is still valid.
        self._pose: Pose | None = None
        self._lighting: deque[Image] = deque(maxlen=_LIGHTING_FRAME_COUNT)

    def __call__(
        self,
        image: Image,
        plate: Plate,
        pose: Pose,
        previous_pose: Previous[Pose],
        mask: Previous[Matte],
        likelihood: Previous[BackgroundLikelihood],
        prior: Previous[ForegroundPrior],
    ) -> Plate:
        is_tracked = pose.confidence > 0 and previous_pose and previous_pose.confidence > 0
        is_same_size = mask is not None and mask.shape == plate.known.shape
        if not (is_tracked and is_same_size and prior and prior.changes):
            self._layer = None
        elif previous_pose and likelihood and mask is not None:
            speed = np.hypot(*previous_pose.shift(get_size(mask)))
            if speed < _MAX_CAMERA_SPEED:
                self._update_layer(previous_pose, mask, likelihood, prior, prior.changes)
        if self._layer is None or self._pose is None:
            self._lighting.clear()
            return plate

        # Occluded pixels of the layer cannot be relit, so a lighting change invalidates them.
        self._lighting.append(resample_image(plate.image, _LIGHTING_GRID))
        change = cv2.absdiff(self._lighting[0], self._lighting[-1])
        is_valid = resample_image(
            erode_mask(select_range(change, 0, _MAX_LIGHTING_CHANGE), 1), get_size(image)
        )
        self._layer = Plate(self._layer.image, self._layer.known & select_range(is_valid, 255))
        layer = _reproject_plate(self._layer, self._pose, pose)
        colours = cv2.copyTo(layer.image, layer.known, plate.image.copy())
        return Plate(colours, layer.known | plate.known)

    def _update_layer(
        self,
        pose: Pose,
        mask: Matte,
        likelihood: BackgroundLikelihood,
        prior: ForegroundPrior,
        changes: BackgroundChanges,
    ) -> None:
        size = get_size(mask)
        absorbed = changes.rejected & changes.is_still
        unknown = ~select_range(likelihood.plate.known, Plate.SEEN)
        # Without the person network, an unknown pixel outside the mask may still be foreground.
        can_fill_unknown = prior.people is not None and cv2.hasNonZero(unknown)
        if self._layer is None or self._pose is None:
            if not (can_fill_unknown or cv2.hasNonZero(erode_mask(absorbed, 1))):
                return
            self._layer, self._pose = Plate(likelihood.image, np.zeros_like(mask)), pose
        layer = _reproject_plate(self._layer, self._pose, pose)

        eligible = select_range(resample_image(changes.is_still, size), 255)
        eligible &= ~dilate_mask(mask, _MASK_MARGIN)
        if prior.people is not None:
            eligible &= ~dilate_mask(select_range(prior.people, _MAX_PERSON_PROBABILITY), 1)
        is_new = select_range(resample_image(dilate_mask(absorbed, 1), size), 128)
        is_new = eligible & (is_new | unknown if can_fill_unknown else is_new)

        colours = layer.image.copy()
        if cv2.hasNonZero(layer.known & eligible):
            gain = estimate_gain(likelihood.image, colours, layer.known & eligible)
            colours = cv2.transform(colours, np.diag(gain))
        refreshed = cv2.addWeighted(likelihood.image, _REFRESH_RATE, colours, 1 - _REFRESH_RATE, 0)
        cv2.copyTo(refreshed, eligible, colours)
        cv2.copyTo(likelihood.image, is_new, colours)

        self._layer, self._pose = Plate(colours, layer.known | is_new), pose


def _reproject_plate(plate: Plate, source: Pose, target: Pose) -> Plate:
    known = reproject_image(plate.known, source, target, nearest=True)
    return Plate(reproject_image(plate.image, source, target), known)
