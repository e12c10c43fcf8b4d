"""Estimation of the exposure and white balance that relate two images."""

import numpy as np

from nodeflow import Image, Matte, Plate, kernel

_OBSERVED = Plate.SEEN
_SAMPLE_ROW_COUNT = 24
_DARK_OFFSET = 8  # Intensity levels added to both images, as the ratio of dark pixels is noise.
# The offset to subtract from the weighted sums. It is below `_DARK_OFFSET`, so that a black
# reference does not cause a division by zero.
_REMOVED_OFFSET = 7.99
_BINS_PER_UNIT_GAIN, _BIN_COUNT = 64, 512  # The histogram for the median spans gains of 0 to 8.
_INLIER_SCALES = 0.15, 0.06, 0.04  # Relative error at which a pixel's weight is 1/4, by iteration.


def estimate_gain(image: Image, reference: Image, visibility: Matte) -> np.ndarray:
    """Returns the gain per channel that maps most pixels of `reference` to `image`.

    It starts from the median ratio and refines it by iteratively reweighted least squares, so a
    large foreground does not bias it. Only pixels where `visibility` is `Plate.SEEN` are used.
    """
    step = max(1, len(visibility) // _SAMPLE_ROW_COUNT)
    return _fit_gain(*(array[::step, ::step].copy() for array in (image, reference, visibility)))


@kernel
def _fit_gain(image: np.ndarray, reference: np.ndarray, visibility: np.ndarray) -> np.ndarray:
    offset, count = np.float32(_DARK_OFFSET), 0
    ratios = np.empty((visibility.size, 3), np.float32)
    intensities = np.empty((visibility.size, 3), np.float32)
    histogram, gain = np.zeros((3, _BIN_COUNT), np.int32), np.ones(3)
    for y in range(visibility.shape[0]):
        for x in range(visibility.shape[1]):
            if visibility[y, x] == _OBSERVED:
                for c in range(3):
                    intensities[count, c] = np.float32(reference[y, x, c]) + offset
                    ratios[count, c] = (np.float32(image[y, x, c]) + offset) / intensities[count, c]
                    bin_index = int(ratios[count, c] * _BINS_PER_UNIT_GAIN)
                    histogram[c, min(bin_index, _BIN_COUNT - 1)] += 1
                count += 1
    for c in range(3 if count else 0):
        median_bin, remaining = 0, count // 2 - histogram[c, 0]
        while remaining >= 0:
            median_bin += 1
            remaining -= histogram[c, median_bin]
        gain[c] = (median_bin + 0.5) / _BINS_PER_UNIT_GAIN
    sums = np.zeros((3, 3))  # Sums of the weights, the weighted reference and the weighted image.
    for scale in _INLIER_SCALES:
        sums[:] = 1e-9
        for n in range(count):
            error = 0.0
            for c in range(3):
                error += (ratios[n, c] / gain[c] - 1) ** 2
            weight = 1 / (1 + error / scale**2) ** 2
            for c in range(3):
                sums[0, c] += weight
                sums[1, c] += weight * intensities[n, c]
                sums[2, c] += weight * intensities[n, c] * ratios[n, c]
        for c in range(3):
            gain[c] = sums[2, c] / sums[1, c]
    for c in range(3 if count else 0):
        total_offset = _REMOVED_OFFSET * sums[0, c]
        gain[c] = (sums[2, c] - total_offset) / (sums[1, c] - total_offset)
    return gain
