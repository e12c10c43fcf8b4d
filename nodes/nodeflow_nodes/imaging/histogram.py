"""Smoothed colour histograms, to separate a foreground from its background.

The matte quantizes an opponent colour space, whose coarse brightness axis tolerates shadows. The
`rgb` functions quantize uniformly, for callers that must distinguish shades of one colour.
"""

import cv2
import numpy as np

from nodeflow import Image, Matte, kernel

f32 = np.float32

# Bin counts for brightness and two chroma axes. Chroma has more bins, as it is more discriminative.
_SHAPE = 16, 32, 32
BIN_COUNT = 16 * 32 * 32
_BRIGHTNESS_STEP, _CHROMA_STEP = 27.7, 6.2  # The size of a bin, in intensity levels.
BIN_VOLUME = _BRIGHTNESS_STEP * _CHROMA_STEP**2  # A bin's volume, in cubed intensity levels.
_UNIFORM_DENSITY = 1 / 256**3
_SMOOTHING_KERNEL = np.array([0.15, 0.7, 0.15], f32)  # Applied along each axis of a histogram.
GREY_CROSS_SECTION = float(_CHROMA_STEP / _SMOOTHING_KERNEL[1]) ** 2
"""The chroma area over which a smoothed histogram spreads a grey, in intensity levels squared."""
_NOVEL_FRACTION = 0.05  # The prior probability that a pixel has a colour not yet observed.
_PRIOR_COUNT = 5  # Pseudo-counts of the novel density, which dominate a nearly empty histogram.
# The range of an image's mean intensity over which its expected gamut scales with brightness.
_DIM_INTENSITY, _NORMAL_INTENSITY = 15, 100
_SAMPLE_FRACTION = 1 / 4  # The fraction of the pixels that `_accumulate_weights` samples.


@kernel
def convert_to_opponent_colour(red: f32, green: f32, blue: f32) -> tuple[f32, f32, f32]:
    """Rotates RGB to brightness and two chroma values, preserving distances and densities."""
    r, g, b = f32(red), f32(green), f32(blue)
    return f32(0.57735) * (r + g + b), f32(0.70711) * (r - b), f32(0.40825) * (r + b - g - g)


def estimate_novel_density(image: Image, *, monochrome: bool) -> float:
    """Returns the density of a colour not yet observed, in a scene as bright as `image`.

    Real colours fill a quarter of the RGB cube, or less in dim light. Greys fill one line of bins.
    """
    dimming = _NORMAL_INTENSITY / min(max(*cv2.mean(image), _DIM_INTENSITY), _NORMAL_INTENSITY)
    if monochrome:
        return dimming / (_SHAPE[0] * _BRIGHTNESS_STEP * GREY_CROSS_SECTION)
    return 4 * _UNIFORM_DENSITY * dimming**3


def estimate_density(counts: np.ndarray, novel_density: float) -> np.ndarray:
    """Returns the probability density of each bin. With few `counts`, it is `novel_density`."""
    total = float(counts.sum())
    weight = (1 - _NOVEL_FRACTION) / (total + _PRIOR_COUNT)
    return np.asarray(counts * (weight / BIN_VOLUME) + (1 - weight * total) * novel_density)


def compute_bins(image: Image) -> np.ndarray:
    """Returns the uint16 histogram bin of each pixel."""
    return _quantize_colours(flatten_rgb(image)).reshape(image.shape[:2])


def compute_weighted_histogram(bins: np.ndarray, weights: Matte) -> np.ndarray:
    """Returns the smoothed sum of `weights / 255` in each bin, over every fourth pixel."""
    return _smooth_histogram(_accumulate_weights(bins, weights))


def compute_histogram(colours: np.ndarray) -> np.ndarray:
    """Returns the histogram of `colours` (an image or N x 3), scaled by `_SAMPLE_FRACTION`."""
    counts = np.bincount(_quantize_colours(flatten_rgb(colours)), minlength=BIN_COUNT)
    return _smooth_histogram(counts.astype(f32) * _SAMPLE_FRACTION)


def compute_rgb_bins(image: Image, bins_per_channel: int) -> np.ndarray:
    """Returns the int32 bin of each pixel in a uniform RGB histogram."""
    table = np.arange(256, dtype=np.int32) * bins_per_channel // 256
    red, green, blue = (cv2.LUT(channel, table) for channel in cv2.split(image)[:3])
    return np.asarray((red * bins_per_channel + green) * bins_per_channel + blue)


def estimate_rgb_distribution(
    bins: np.ndarray, bins_per_channel: int, uniform_mass: float
) -> np.ndarray:
    """Returns the float32 probability of each bin. `bins` is 1-D, from `compute_rgb_bins`.

    `uniform_mass` is added evenly over all bins, so that no likelihood ratio is infinite.
    """
    bin_count = bins_per_channel**3
    counts = np.bincount(bins, minlength=bin_count).astype(f32)
    smoothed = _smooth_histogram(counts, (bins_per_channel,) * 3)
    return np.asarray(smoothed / (len(bins) + 1) + uniform_mass / bin_count)


def flatten_rgb(image: Image) -> np.ndarray:
    """Returns interleaved red, green and blue in one row, which a kernel's loop can vectorize."""
    return image[..., :3].ravel()


def _smooth_histogram(counts: np.ndarray, shape: tuple[int, ...] = _SHAPE) -> np.ndarray:
    taps = _SMOOTHING_KERNEL
    layers = cv2.sepFilter2D(counts.reshape(-1, shape[2]), -1, taps, taps).reshape(shape[0], -1)
    return cv2.filter2D(layers, -1, taps[:, None], borderType=cv2.BORDER_REPLICATE).ravel()


@kernel
def _quantize_colours(colours: np.ndarray) -> np.ndarray:
    bins = np.empty(len(colours) // 3, np.uint16)
    for n in range(len(bins)):
        brightness, a, b = convert_to_opponent_colour(
            colours[3 * n], colours[3 * n + 1], colours[3 * n + 2]
        )
        a_index = np.int32(min(max(a / f32(_CHROMA_STEP) + f32(16), f32(0)), f32(31)))
        b_index = np.int32(min(max(b / f32(_CHROMA_STEP) + f32(16), f32(0)), f32(31)))
        bins[n] = np.int32(brightness / f32(_BRIGHTNESS_STEP)) << 10 | a_index << 5 | b_index
    return bins


@kernel
def _accumulate_weights(bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
    counts = np.zeros(BIN_COUNT, f32)
    for y in range(0, bins.shape[0], 2):
        for x in range(y // 2 % 2, bins.shape[1], 2):
            if weights[y, x]:
                counts[bins[y, x]] += weights[y, x] / 255
    return counts
