"""Estimation of the keyframes' gains and of the lens's vignetting."""

from dataclasses import dataclass

import cv2
import numpy as np

from nodeflow import Clip, Image, Pose, node
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.panorama.registration.bundle_adjustment import Cameras

_WORKING_PIXELS = 160 * 120  # The area to which the keyframes are downscaled.
# The total number of random rays to sample, and the minimum number per keyframe.
_TOTAL_RAY_COUNT, _MIN_RAYS_PER_KEYFRAME = 3000, 60
_VIEW_ANGLE_MARGIN = 1.2  # Rays beyond this multiple of the corner's angle are not projected.
_MIN_INTENSITY, _MAX_INTENSITY = 12, 245  # Samples outside this range are noisy or clipped.
# Scales of the robust weight in successive iterations, in log intensity.
_ROBUST_SCALES = 0.2, 0.1, 0.05, 0.03, 0.02, 0.02
_PRIOR_WEIGHTS = 0.05, 0.5  # Regularize the log gains and the vignetting coefficients towards 0.
# The mosaic is darkened until this quantile of the samples is at most this intensity.
_HIGHLIGHT_QUANTILE, _HIGHLIGHT_INTENSITY = 0.99, 250
_MAX_LOG_DARKENING = 0.25  # The maximum darkening of the mosaic, in log intensity.


@dataclass(frozen=True, eq=False)
class Exposure:
    """The photometric calibration of the keyframes.

    Attributes:
        gains: The RGB gains, of shape (3,), by keyframe index.
        vignetting: The coefficients of `Panorama.vignetting`.
    """

    gains: dict[int, np.ndarray]
    vignetting: tuple[float, float] = (0.0, 0.0)


@node(keywords=("gain compensation", "white balance", "photometric calibration"))
def compensate_exposure(keyframes: Clip[Image], cameras: Cameras) -> Exposure:
    """Estimates the gains and the vignetting that make overlapping keyframes consistent.

    It robustly fits `log I_k(ray) = log g_k + a r^2 + b r^4 + log L(ray)` per channel, on a few
    thousand rays. r is the distance from the frame's centre. The radiance L is eliminated.

    Args:
        keyframes: The keyframe images.
        cameras: The keyframes' poses.
    """
    poses, view_count = cameras.poses, len(cameras.poses)
    images = [downscale(keyframes[index], pixels=_WORKING_PIXELS) for index in poses]
    views = list(zip(images, poses.values(), strict=True))
    rays = _sample_random_rays(views)
    observations = [_sample_image_along_rays(image, pose, rays) for image, pose in views]
    view_indices = np.repeat(np.arange(view_count), [len(indices) for indices, *_ in observations])
    ray_indices, radius_squared, log_colours = map(np.concatenate, zip(*observations, strict=True))
    radial_terms = np.stack([radius_squared, radius_squared**2], 1)
    weights = np.ones(len(ray_indices))
    for robust_scale in _ROBUST_SCALES:
        log_gains, vignetting = _fit_gains_and_vignetting(
            view_indices, ray_indices, radial_terms, log_colours, weights, (view_count, len(rays))
        )
        log_radiances = log_colours - log_gains[view_indices] - (radial_terms @ vignetting)[:, None]
        total_weights = np.bincount(ray_indices, weights)[ray_indices]
        channel_means = [
            np.bincount(ray_indices, weights * channel)[ray_indices] / total_weights
            for channel in log_radiances.T
        ]
        squared_errors = ((log_radiances - np.stack(channel_means, 1)) ** 2).mean(1)
        weights = 1 / (1 + squared_errors / robust_scale**2) ** 2
    # The global gain is unconstrained. It is chosen so that darker frames' highlights do not clip.
    log_highlight = np.quantile(np.r_[0, log_radiances.max(1)], _HIGHLIGHT_QUANTILE)
    log_gains += np.clip(log_highlight - np.log(_HIGHLIGHT_INTENSITY), 0, _MAX_LOG_DARKENING)
    a, b = vignetting.tolist()
    return Exposure(dict(zip(poses, np.exp(log_gains), strict=True)), (a, b))


def _sample_random_rays(views: list[tuple[Image, Pose]]) -> np.ndarray:
    """Returns the rays (n, 3) of uniformly random pixels, with the same number in every view."""
    rays_per_view = max(_MIN_RAYS_PER_KEYFRAME, _TOTAL_RAY_COUNT // len(views))
    samples = np.random.default_rng(0).random((len(views), rays_per_view, 2))
    return np.concatenate(
        [
            pose.rays(positions * get_size(image) - 0.5, get_size(image))
            for (image, pose), positions in zip(views, samples, strict=True)
        ]
    )


def _sample_image_along_rays(
    image: Image, pose: Pose, rays: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the indices, r^2 and log RGB of the rays that are in view and well exposed."""
    size = np.array(get_size(image))
    min_cosine = np.cos(_VIEW_ANGLE_MARGIN * np.arctan(0.5 / pose.focal))
    indices = np.flatnonzero(rays @ pose.rotation[:, 2] > min_cosine)
    pixels = pose.pixels(rays[indices], get_size(image))
    is_inside = ((pixels >= 1) & (pixels <= size - 2)).all(1)
    indices, pixels = indices[is_inside], pixels[is_inside]
    x, y = pixels.round().astype(int).T
    colours = cv2.blur(image, (3, 3))[y, x]
    is_valid = (colours.min(1) > _MIN_INTENSITY) & (colours.max(1) < _MAX_INTENSITY)
    radius_squared = 4 * ((pixels - (size - 1) / 2) ** 2).sum(1) / (size @ size)
    return indices[is_valid], radius_squared[is_valid], np.log(colours[is_valid].astype(float))


def _fit_gains_and_vignetting(
    view_indices: np.ndarray,
    ray_indices: np.ndarray,
    radial_terms: np.ndarray,
    log_colours: np.ndarray,
    weights: np.ndarray,
    counts: tuple[int, int],
) -> tuple[np.ndarray, np.ndarray]:
    """Solves for the log gains (views, 3) and the vignetting (2,) by weighted least squares.

    The arrays have one row per observation. `counts` is the number of views and of rays.
    """
    n, ray_count = counts
    # Build the Gram matrix of n view indicators and five dense columns: r^2, r^4 and log RGB.
    dense = np.hstack([radial_terms, log_colours])
    weighted = dense * weights[:, None]
    gram = np.diag(np.r_[np.bincount(view_indices, weights, n), np.zeros(5)])
    gram[n:, :n] = [np.bincount(view_indices, column, n) for column in weighted.T]
    gram[:n, n:] = gram[n:, :n].T
    gram[n:, n:] = weighted.T @ dense
    # Eliminate the rays' radiances (Schur complement).
    ray_sums = np.zeros((n + 5, ray_count))
    ray_sums[view_indices, ray_indices] = weights
    ray_sums[n:] = [np.bincount(ray_indices, column, ray_count) for column in weighted.T]
    gram -= ray_sums / (np.bincount(ray_indices, weights, ray_count) + 1e-12) @ ray_sums.T
    normal = gram[:-3, :-3] + np.diag(np.repeat(_PRIOR_WEIGHTS, (n, 2)))
    # The channels share the vignetting, so it is fitted to their mean.
    vignetting = np.linalg.solve(normal, gram[:-3, -3:].mean(1))[n:]
    right_hand_side = gram[:n, -3:] - (normal[:n, n:] @ vignetting)[:, None]
    return np.linalg.solve(normal[:n, :n], right_hand_side), vignetting
