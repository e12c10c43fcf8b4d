"""The initial estimate of the focal length."""

import math
from contextlib import suppress
from typing import Annotated

import numpy as np

from nodeflow import Range, node
from nodeflow_nodes.panorama.registration.matching import Overlaps

FOCAL_RANGE = 0.25, 8.0  # The minimum and maximum focal length, in frame diagonals.
_DEFAULT_FOCAL = 0.7  # Frame diagonals. Typical of a phone's main camera or a webcam.
_CANDIDATE_COUNT = 60  # Focal lengths to evaluate, spaced geometrically over `FOCAL_RANGE`.
# Cost per unit of log ratio to `_DEFAULT_FOCAL`. It breaks ties if the camera does not rotate.
_PRIOR_WEIGHT = 0.01
_FILM_DIAGONAL_MM = math.hypot(36, 24)
_EXIF_IFD_TAG, _FOCAL_LENGTH_35MM_TAG = 0x8769, 0xA405


@node(output="focal", keywords=("intrinsics", "calibration", "field of view"))
def estimate_focal(
    overlaps: Overlaps, *, millimetres: Annotated[float, Range(11, 340)] | None = None
) -> float:
    """Returns the focal length in frame diagonals, from the setting, EXIF tags or homographies.

    The estimate is the f for which `K^-1 H K` is closest to a rotation over all pairs, measured by
    the ratio of its singular values. If the camera does not rotate, f is unobservable, and the
    result is that of a typical phone or webcam.

    Args:
        overlaps: The homographies between the keyframes.
        millimetres: The 35 mm equivalent focal length, if it is known.
    """
    if focal_mm := millimetres or _read_exif_focal(overlaps.files):
        return float(np.clip(focal_mm / _FILM_DIAGONAL_MM, *FOCAL_RANGE))
    if not overlaps.pairs:
        return _DEFAULT_FOCAL
    focals = np.geomspace(*FOCAL_RANGE, _CANDIDATE_COUNT)
    intrinsics = np.stack([focals, focals, np.ones_like(focals)], 1)[:, None]  # Diagonals of K.
    homographies = np.array([pair.homography for pair in overlaps.pairs])
    rotations = homographies * intrinsics[..., None, :] / intrinsics[..., None]
    singular_values = np.linalg.svd(rotations, compute_uv=False)
    weights = [pair.strength for pair in overlaps.pairs]
    costs = np.average(np.log(singular_values[..., 0] / singular_values[..., 2]), 1, weights)
    return float(focals[np.argmin(costs + _PRIOR_WEIGHT * np.abs(np.log(focals / _DEFAULT_FOCAL)))])


def _read_exif_focal(paths: list[str]) -> float:
    """Returns the files' median 35 mm equivalent focal length, or 0 if none has the tag."""
    import PIL.Image

    tag_values = []
    for path in paths:
        # The `read` node supports formats that Pillow does not, and a tag can have any type.
        with suppress(OSError, TypeError, ValueError), PIL.Image.open(path) as photo:
            tags = photo.getexif().get_ifd(_EXIF_IFD_TAG)
            tag_values.append(float(tags.get(_FOCAL_LENGTH_35MM_TAG, 0)))
    focals_mm = [value for value in tag_values if value > 0]
    return float(np.median(focals_mm)) if focals_mm else 0.0
