"""The default position and light colour of an inserted object."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from nodeflow import Anchor, Clip, Panorama, node
from nodeflow_nodes.effects.exposure import downscale_metering_image
from nodeflow_nodes.effects.subject_snapshot import Snapshot
from nodeflow_nodes.image.colour import LUMA
from nodeflow_nodes.image.composite import compute_alpha
from nodeflow_nodes.imaging.resize import get_size, resample_image

_CANDIDATE_XS = np.linspace(0.16, 0.84, 18)  # Candidate x positions, in frame widths.
_CANDIDATE_Y = 0.84  # The y position of every candidate, in frame heights from the top.
_MAX_SEARCH_FRAMES = 90  # Frames to search for a valid camera pose.

_OCCLUSION_GRID_SIZE = (50, 10)  # Columns and rows to which the matte is resampled.
_OBJECT_ROWS, _OBJECT_COLUMN_COUNT = slice(4, 9), 9  # The grid cells that an object covers.
# The preferred distance from the panorama's centre, as a fraction of the candidates' range.
_PREFERRED_OFFSET = 0.3
_RIGHT_BIAS = 0.02  # The cost per frame width that resolves ties towards the right.

_BLACK_OFFSET = 8  # Intensity levels added to the mean colour, so that its luma is never 0.
_REFERENCE_LUMA = 115  # The mean scene luma at which the light's intensity is 1.
_MAX_LIGHT_INTENSITY = 1.1


@dataclass(frozen=True)
class Placement:
    """The default position and light colour of an inserted object.

    Attributes:
        yaw: The horizontal angle of the object's base, in degrees.
        pitch: The vertical angle of the object's base, in degrees.
        focal: The focal length of the first tracked frame, in frame diagonals.
        tint: The light's red, green and blue intensities, where 1 is neutral.
    """

    yaw: float
    pitch: float
    focal: float
    tint: tuple[float, ...]


@node(keywords=("anchor", "insert", "augmented reality", "light estimation"))
def find_placement(snapshots: Clip[Snapshot], panorama: Panorama) -> Placement:
    """Selects a position for an object near the bottom of the first frame, and a light colour.

    The position avoids the foreground, and is slightly offset from the panorama's centre so that
    the object stays in view during a pan.

    Args:
        snapshots: The foreground, matte and pose of every frame. The first tracked frame is used.
        panorama: The background panorama.
    """
    tracked_snapshots = (
        snapshot for snapshot in islice(snapshots, _MAX_SEARCH_FRAMES) if snapshot.pose.confidence
    )
    snapshot = next(tracked_snapshots, None) or snapshots[0]
    size, pose = get_size(snapshot.foreground), snapshot.pose
    candidates = np.column_stack([_CANDIDATE_XS, np.full_like(_CANDIDATE_XS, _CANDIDATE_Y)])
    rays = pose.rays(candidates * size, size)
    panorama_xs = panorama.points(rays)[:, 0]
    centre_x = panorama_xs.mean() if panorama.wraps else panorama.size[0] / 2
    offsets = np.abs(panorama_xs - centre_x) / (np.ptp(panorama_xs) + 1e-6)
    offset_costs = np.abs(offsets - _PREFERRED_OFFSET)
    costs = _compute_occlusion_costs(snapshot) + offset_costs - _RIGHT_BIAS * _CANDIDATE_XS
    anchor = Anchor.towards(rays[np.argmin(costs)])
    return Placement(*anchor, pose.focal, _estimate_light_colour(snapshot, panorama))


def _compute_occlusion_costs(snapshot: Snapshot) -> np.ndarray:
    """Returns the foreground's coverage of an object at every candidate, in grid columns."""
    alpha = resample_image(compute_alpha(snapshot.foreground, snapshot.matte), _OCCLUSION_GRID_SIZE)
    column_coverage = alpha[_OBJECT_ROWS].mean(0) / 255
    coverage = np.convolve(column_coverage, np.ones(_OBJECT_COLUMN_COUNT), "same")
    return np.asarray(np.interp(_CANDIDATE_XS, np.linspace(0, 1, len(coverage)), coverage))


def _estimate_light_colour(snapshot: Snapshot, panorama: Panorama) -> tuple[float, ...]:
    size = get_size(downscale_metering_image(snapshot.foreground))
    mean_colour = panorama.view(snapshot.pose, size).mean((0, 1)) + _BLACK_OFFSET
    luma = mean_colour @ LUMA
    # The mean colour is illuminant times albedo. The square root attributes half of it to each.
    tint = np.sqrt(mean_colour / luma) * min(luma / _REFERENCE_LUMA, _MAX_LIGHT_INTENSITY)
    return tuple(tint.tolist())
