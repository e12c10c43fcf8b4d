"""Equation 7: a Gaussian mixture model of the foreground colours, fitted without user labels."""

from dataclasses import dataclass
from typing import Annotated, Self

import cv2
import numpy as np

from nodeflow import Image, Plate, Range, node
from nodeflow_nodes.matte.scribbles import ScribbleSamples, subsample_colours

# The variance floor, in squared intensity levels. It prevents a singular covariance.
_COVARIANCE_FLOOR = 9 * np.eye(3)
_MIN_FOREGROUND_DIFFERENCE = 45  # Intensity levels: the L1 distance of a sample from the plate.
_HISTORY_FRAME_COUNT = 6  # The number of recent frames whose samples are kept.
_SAMPLE_STRIDE = 4  # Pixels between samples, on both axes.
_MIN_SAMPLES_PER_COMPONENT = 4  # A 3 x 3 covariance needs four samples to have full rank.
_INITIAL_ITERATION_COUNT = 10  # EM iterations after initialization. Later frames run one.


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """A mixture of k Gaussians in RGB: weights (k), means (k x 3) and covariances (k x 3 x 3)."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def from_responsibilities(cls, colours: np.ndarray, responsibilities: np.ndarray) -> Self:
        """Runs the M step of EM on `colours` (n x 3) and `responsibilities` (k x n)."""
        responsibilities = responsibilities + 1e-6
        totals = responsibilities.sum(1)
        means = responsibilities @ colours / totals[:, None]
        offsets = colours - means[:, None]
        scatter = (offsets * responsibilities[..., None]).mT @ offsets
        covariances = scatter / totals[:, None, None] + _COVARIANCE_FLOOR
        return cls(totals / totals.sum(), means, covariances)

    def compute_responsibilities(self, colours: np.ndarray) -> np.ndarray:
        """Runs the E step of EM on `colours` (n x 3), and returns k x n posterior probabilities."""
        offsets = colours - self.means[:, None]
        squared_distances = (offsets @ np.linalg.inv(self.covariances) * offsets).sum(-1)
        log_peaks = np.log(self.weights) + compute_log_normalizers(self.covariances)
        log_densities = log_peaks[:, None] - squared_distances / 2
        densities = np.exp(log_densities - log_densities.max(0))
        return np.asarray(densities / densities.sum(0))


def compute_log_normalizers(covariances: np.ndarray) -> np.ndarray:
    """Returns the log density of every Gaussian at its mean."""
    return np.asarray(-0.5 * np.log(np.linalg.det(2 * np.pi * covariances)))


@node(output="mixture", preroll=15, keywords=("gmm", "color model", "em"))
class LearnForeground:
    """Fits a Gaussian mixture model to the foreground colours, and updates it on every frame.

    Equation 7: `p(I) = sum_k w_k N(I | mu_k, Sigma_k)`. The paper fits it to user-labelled samples.
    Here the samples are recent pixels that differ strongly from the plate, plus any scribbles.
    One iteration of expectation-maximization runs per frame.

    Args:
        image: The frame.
        plate: The frame's background, at the same size.
        scribbled: User-labelled colours, which are always included in the samples.
        components: The paper's K_f: the number of Gaussians.
    """

    def __init__(self) -> None:
        self._recent_samples: list[np.ndarray] = []
        self._mixture = GaussianMixture(np.zeros(0), np.zeros((0, 3)), np.zeros((0, 3, 3)))

    def __call__(
        self,
        image: Image,
        plate: Plate,
        scribbled: ScribbleSamples | None = None,
        *,
        components: Annotated[int, Range(1, 16)] = 5,
    ) -> GaussianMixture:
        if len(samples := _sample_foreground(image, plate)):
            self._recent_samples = [*self._recent_samples[1 - _HISTORY_FRAME_COUNT :], samples]
        labelled_samples = [scribbled.colours] if scribbled else []
        colours = np.concatenate([np.zeros((0, 3)), *self._recent_samples, *labelled_samples])
        if len(colours) < _MIN_SAMPLES_PER_COMPONENT * components:
            return self._mixture
        iteration_count = 1
        if len(self._mixture.weights) != components:
            # Initialize the components from equal-sized intensity quantiles.
            labels = colours.sum(1).argsort().argsort() * components // len(colours)
            responsibilities = np.eye(components)[labels].T
            self._mixture = GaussianMixture.from_responsibilities(colours, responsibilities)
            iteration_count = _INITIAL_ITERATION_COUNT
        for _ in range(iteration_count):
            responsibilities = self._mixture.compute_responsibilities(colours)
            self._mixture = GaussianMixture.from_responsibilities(colours, responsibilities)
        return self._mixture


def _sample_foreground(image: Image, plate: Plate) -> np.ndarray:
    """Returns n x 3 colours from the interior of the regions that differ strongly from `plate`."""
    grid = np.s_[::_SAMPLE_STRIDE, ::_SAMPLE_STRIDE]
    colours = image[grid][..., :3]
    difference = cv2.transform(cv2.absdiff(colours, plate.image[grid]), np.ones((1, 3)))
    is_foreground = (difference > _MIN_FOREGROUND_DIFFERENCE) & (plate.known[grid] == Plate.SEEN)
    interior = cv2.erode(is_foreground.view(np.uint8), np.ones((3, 3)))
    return subsample_colours(colours[interior > 0])
