"""Estimates the variance between a frame's background and its plate, from that frame alone.

This replaces the paper's fixed threshold delta. The error increases with the plate's local
contrast, so pixels are grouped into contrast classes, and variances are estimated per class.
"""

import numpy as np

from nodeflow import Image, Matte, Plate, kernel
from nodeflow_nodes.imaging.histogram import convert_to_opponent_colour

_CLASS_COUNT = 10
_CLASS_BY_CONTRAST = np.minimum(1.5 * np.log2(np.arange(256) / 2 + 1), _CLASS_COUNT - 1).astype(
    np.uint8
)
_BIN_COUNT = 128  # Bins of a residual histogram. A bin is half an intensity level wide.
_OBSERVED = Plate.SEEN
_ROW_STRIDE, _COLUMN_STRIDE = 4, 3  # Pixels between samples. A subsample suffices for a median.
_MIN_SAMPLE_COUNT = 24  # A class with fewer samples is extrapolated from the previous class.
# The variance ratio by which a class is extrapolated from the previous contrast class.
_VARIANCE_RATIO_PER_CLASS = 1.4

# The values of the next two constants are (luminance, chroma) pairs.
_CHI_SQUARED_MEDIANS = 0.455, 1.386  # Medians of chi-squared with 1 and 2 degrees of freedom.
# The minimum noise standard deviations, in intensity levels. They are needed because a codec
# removes the noise from most blocks, but not from all.
_MIN_SIGMAS = 2.4, 1.2


def measure_noise(image: Image, background: Image, contrast: Matte, valid: Matte) -> np.ndarray:
    """Returns float32, 2 x 256: the variances of luminance and of one chroma axis, by contrast.

    They are estimated from median residuals over the pixels where `valid` is 255, and are
    non-decreasing in `contrast`.
    """
    counts = _count_residuals(image, background, contrast, valid, _CLASS_BY_CONTRAST)
    return _estimate_variances(counts).take(_CLASS_BY_CONTRAST, axis=1)


@kernel
def _count_residuals(
    image: Image, background: Image, contrast: Matte, valid: Matte, class_by_contrast: np.ndarray
) -> np.ndarray:
    """Returns histograms of the luminance and chroma residuals: int32, 2 x classes x bins."""
    counts = np.zeros((2, _CLASS_COUNT, _BIN_COUNT), np.int32)
    for y in range(1, valid.shape[0], _ROW_STRIDE):
        for x in range(y % _COLUMN_STRIDE, valid.shape[1], _COLUMN_STRIDE):
            if valid[y, x] == _OBSERVED:
                luminance, a, b = convert_to_opponent_colour(
                    np.float32(image[y, x, 0]) - np.float32(background[y, x, 0]),
                    np.float32(image[y, x, 1]) - np.float32(background[y, x, 1]),
                    np.float32(image[y, x, 2]) - np.float32(background[y, x, 2]),
                )
                class_index = class_by_contrast[contrast[y, x]]
                counts[0, class_index, min(int(2 * abs(luminance)), _BIN_COUNT - 1)] += 1
                counts[1, class_index, min(int(2 * np.sqrt(a * a + b * b)), _BIN_COUNT - 1)] += 1
    return counts


@kernel
def _estimate_variances(counts: np.ndarray) -> np.ndarray:
    """Converts the interpolated median of every histogram to a variance: float32, 2 x classes."""
    variances = np.empty((2, _CLASS_COUNT), np.float32)
    for axis in range(2):
        variance = 0.0
        for class_index in range(_CLASS_COUNT):
            histogram = counts[axis, class_index]
            remaining_count, bin_index = histogram.sum() / 2, 0
            if remaining_count < _MIN_SAMPLE_COUNT / 2:
                variance *= _VARIANCE_RATIO_PER_CLASS
            else:
                while remaining_count > histogram[bin_index]:
                    remaining_count -= histogram[bin_index]
                    bin_index += 1
                median = (bin_index + remaining_count / histogram[bin_index]) / 2
                variance = max(variance, median**2 / _CHI_SQUARED_MEDIANS[axis])
            variances[axis, class_index] = variance + _MIN_SIGMAS[axis] ** 2
    return variances
