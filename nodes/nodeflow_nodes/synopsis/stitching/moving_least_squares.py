"""Rigid moving-least-squares deformation (Schaefer et al. 2006), which closes the remaining gap."""

import numpy as np

_ANCHOR_COUNT = 12  # Fixed control points on a circle around the joint.
# The factors of the joint's extent and gap that determine the radius of the anchor circle.
_EXTENT_FACTOR, _GAP_FACTOR = 2.5, 4
_FADE_STEEPNESS = 4  # The deformation fades out over the last quarter of the radius.


def compute_deformation(
    positions: np.ndarray, points: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Returns the backward offsets at `positions` of a deformation from `points` to `targets`.

    All values are x + iy. The deformation is 0 outside a circle around the targets.
    """
    centre = targets.mean()
    radius = (
        _EXTENT_FACTOR * abs(targets - centre).max() + _GAP_FACTOR * abs(targets - points).max()
    )
    anchors = centre + radius * np.exp(2j * np.pi * np.arange(_ANCHOR_COUNT) / _ANCHOR_COUNT)
    before, after = np.r_[points, anchors], np.r_[targets, anchors]
    weights = 1 / (abs(positions[..., None] - after) ** 4 + 1e-12)
    weights /= weights.sum(-1, keepdims=True)
    before_mean, after_mean = weights @ before, weights @ after
    products = weights * (before - before_mean[..., None]) * (after - after_mean[..., None]).conj()
    sources = (positions - after_mean) * np.exp(1j * np.angle(products.sum(-1))) + before_mean
    fade = _FADE_STEEPNESS - _FADE_STEEPNESS * abs(positions - centre) / radius
    return np.asarray((sources - positions) * fade.clip(0, 1))
