"""The values that the nodes of the data term exchange."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from nodeflow import Field, Image, Matte, Plate
from nodeflow_nodes.imaging.morphology import dilate_mask

# The minimum ratio of background density to novel density. A pixel below it is an outlier.
_MIN_BACKGROUND_RATIO = 2.5
_MASK_MARGIN = 4  # Pixels of dilation, to allow for foreground motion since the mask was computed.


@dataclass(frozen=True, eq=False)
class BackgroundLikelihood:
    """The result of comparing a frame with its plate. All maps are height x width.

    Attributes:
        density: The probability density of the pixel's colour under the background model.
        bins: uint16: the pixel's bin index in a colour histogram.
        squared_distance: uint8: the squared Mahalanobis distance from the plate's colour.
        noise_variance: The colour variance in a flat region, summed over the channels.
        novel_density: The probability density of a colour that no histogram contains yet.
    """

    image: Image
    plate: Plate
    density: Field
    bins: np.ndarray
    squared_distance: np.ndarray
    noise_variance: float
    novel_density: float

    @cached_property
    def outliers(self) -> Matte:
        """255 where `density` is at most `_MIN_BACKGROUND_RATIO` times `novel_density`."""
        threshold = _MIN_BACKGROUND_RATIO * self.novel_density
        return cv2.inRange(self.density, np.array(0.0), np.array(threshold))


@dataclass(frozen=True, eq=False)
class ColourModel:
    """Foreground and background statistics that were estimated from earlier frames.

    Attributes:
        mask: The most recent foreground mask. It is empty on the first frame.
        foreground_density: The probability density of foreground colours, per histogram bin.
        background_density: The probability density of background colours, per histogram bin.
        outlier_fraction: The fraction of background pixels that do not match the plate.
        is_mobile: Whether the foreground has recently covered more observed plate pixels than
            occluded ones.
        stroke_log_odds: The log odds that subtracting strokes add, per histogram bin.
    """

    mask: Matte
    foreground_density: np.ndarray
    background_density: np.ndarray
    outlier_fraction: float
    is_mobile: bool = False
    stroke_log_odds: np.ndarray | None = None

    @cached_property
    def dilated_mask(self) -> Matte:
        """`mask` dilated by `_MASK_MARGIN` pixels."""
        return dilate_mask(self.mask, _MASK_MARGIN)


@dataclass(frozen=True, eq=False)
class BackgroundDrift:
    """The slow deviation of the background from its plate, on a coarse grid over the frame.

    Attributes:
        cells: uint8, rows x columns x 4. Channels 0 to 2 are the RGB drift plus `OFFSET`. Channel
            3 is the excess variance as a multiple of the noise variance, times `VARIANCE_SCALE`.
    """

    OFFSET, VARIANCE_SCALE = 128, 16

    cells: np.ndarray


ZERO_DRIFT = BackgroundDrift(np.array([[[BackgroundDrift.OFFSET] * 3 + [0]]], np.uint8))
