"""Colour likelihood ratios that separate a part from its surroundings."""

import numpy as np

from nodeflow import Image
from nodeflow_nodes.imaging.histogram import compute_rgb_bins, estimate_rgb_distribution

MAX_LOG_ODDS = 4.0
# The bins are coarse, so that a sample from the interior of a part also covers its edge colours.
_BINS_PER_CHANNEL = 12
# The weight of the uniform prior. With it, a colour in neither sample has log odds of 0.
_UNIFORM_MASS = 0.1


def compute_bins(image: Image) -> np.ndarray:
    """Returns the histogram bin of each pixel."""
    return compute_rgb_bins(image, _BINS_PER_CHANNEL)


def compute_log_odds(foreground_bins: np.ndarray, background_bins: np.ndarray) -> np.ndarray:
    """Returns the log likelihood ratio of each bin, from the bins of two samples of pixels."""
    foreground, background = (
        estimate_rgb_distribution(bins, _BINS_PER_CHANNEL, _UNIFORM_MASS)
        for bins in (foreground_bins, background_bins)
    )
    return np.asarray(np.log(foreground / background).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS))
