"""Horizontal tracking of the foreground that occluded the background while it was estimated."""

from dataclasses import replace

import numpy as np

from nodeflow import Image, Panorama, Plate, Pose
from nodeflow_nodes.imaging.resize import get_size

_MAX_SAMPLE_COUNT = 200  # Pixels of the occluded region that form the colour template.
_STEPS_PER_WIDTH = 20  # The number of offset steps per width of the occluder.
_MAX_OFFSET = 12  # The maximum offset in either direction, in steps.
_OFFSETS = np.array(sorted(range(-_MAX_OFFSET, _MAX_OFFSET + 1), key=abs))
_COLOUR_TOLERANCE = 40  # The RGB distance within which a sample matches the template.
# Fraction of the samples that still match while a person talks and gestures.
_MIN_MATCH_FRACTION = 0.35
# The smallest offset whose match fraction is within this tolerance of the highest is selected.
_TIE_TOLERANCE = 0.03
_TEMPLATE_UPDATE_RATE = 0.2  # Weight of a new observation in the template's moving average.


class OccluderTracker:
    """Tracks the object in a panorama's occluded region by colour template matching."""

    def __init__(self, panorama: Panorama) -> None:
        points = np.argwhere(panorama.known == Plate.COVERED)[:, ::-1]
        self._panorama = panorama
        self._step_pixels = np.ptp(points[:, 0]) / _STEPS_PER_WIDTH if len(points) else 0
        samples = points[:: len(points) // _MAX_SAMPLE_COUNT + 1]
        self._rays = panorama.rays(samples + np.outer(_OFFSETS, (self._step_pixels, 0))[:, None])
        self._template: np.ndarray | None = None

    def find_offset(self, image: Image, pose: Pose) -> int | None:
        """Returns the occluder's horizontal offset in steps, or None if absent. Thread-safe."""
        if self._template is None or not self._step_pixels:
            return 0
        fractions = self._match_template(_sample_colours(image, pose, self._rays)).mean(1)
        if fractions.max() < _MIN_MATCH_FRACTION:
            return None
        return int(_OFFSETS[np.argmax(fractions > fractions.max() - _TIE_TOLERANCE)])

    def update_template(self, image: Image, pose: Pose) -> None:
        """Initializes the template, or adapts it to slow changes such as of illumination."""
        if self._template is None:
            self._template = _sample_colours(image, pose, self._rays[0])
        elif (offset := self.find_offset(image, pose)) is not None:
            colours = _sample_colours(image, pose, self._rays[offset == _OFFSETS][0])
            is_match = self._match_template(colours)[:, None]
            updated = (1 - _TEMPLATE_UPDATE_RATE) * self._template + _TEMPLATE_UPDATE_RATE * colours
            self._template = np.where(is_match, updated, self._template)

    def mark_vacated_pixels(self, panorama: Panorama, offset: int | None) -> Panorama:
        """Returns `panorama` with the pixels that the occluder has vacated marked as unobserved.

        `offset` is the result of `find_offset`. With None, all occluded pixels are vacated.
        """
        if offset == 0:
            return panorama
        points = np.argwhere(panorama.known == Plate.COVERED)
        if offset is not None:
            # The offset is reduced by one step, because a head and a body do not move rigidly.
            shift = (offset - np.sign(offset)) * self._step_pixels
            source_rays = panorama.rays(points[:, ::-1] - (shift, 0))
            x, y = self._panorama.points(source_rays).round().astype(int).T
            initial = self._panorama.known
            points = points[initial[y, x.clip(0, initial.shape[1] - 1)] != Plate.COVERED]
        visibility = panorama.known.copy()
        visibility[*points.T] = Plate.UNSEEN
        return replace(panorama, known=visibility)

    def _match_template(self, colours: np.ndarray) -> np.ndarray:
        """Returns which of `colours` (..., samples, 3) are within the template's tolerance."""
        return np.asarray(((colours - self._template) ** 2).sum(-1) < _COLOUR_TOLERANCE**2)


def _sample_colours(image: Image, pose: Pose, rays: np.ndarray) -> np.ndarray:
    """Returns the float RGB of `image` at `rays` (..., 3), or NaN where a ray is out of view."""
    pixels = pose.pixels(rays, get_size(image))
    in_view = ((pixels >= 0) & (pixels < get_size(image))).all(-1)
    x, y = pixels[in_view].astype(int).T
    colours = np.full(rays.shape, np.nan)
    colours[in_view] = image[y, x, :3]
    return colours
