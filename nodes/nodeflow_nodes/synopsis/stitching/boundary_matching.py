"""The matched points of equation 12: the target of each part's boundary on its parent."""

import numpy as np

from nodeflow import Plan, StitchingProblem, node
from nodeflow_nodes.synopsis.analysis.boundaries import BOUNDARY_POINT_COUNT
from nodeflow_nodes.synopsis.analysis.part_graph import Joint, PartGraph

_ICP_ITERATION_COUNT = 3  # Iterations of iterative closest point (ICP) matching.
_CONTOUR_ERROR = 1.5  # The error of a contour, in pixels at the analysis size.


@node(output="problem", keywords=("correspondence", "boundary matching"))
def stitching_problem(plan: Plan, movements: PartGraph) -> StitchingProblem:
    """Matches each part's boundary with the same points of its parent in the parent's source frame.

    The paper aligns the two boundaries of one output frame with each other. But a boundary slides
    along the body as a limb swings, so that method would move the limb off its pivot.

    Args:
        plan: From an assembler.
        movements: The part graph, from `part_graph`.
    """
    initial_shifts = np.zeros(plan.frames.shape, complex)
    shape = 2, len(movements.joints), plan.frames.shape[1], BOUNDARY_POINT_COUNT
    child_points, parent_points = np.zeros(shape, complex)
    for j, joint in enumerate(movements.joints):
        child_frames, parent_frames = plan.frames[joint.part], plan.frames[joint.parent]
        child_points[j] = points = joint.curves[child_frames]
        moved = _apply_parent_motion(joint, points, child_frames, parent_frames)
        parent_points[j] = moved + _measure_nonrigid_offsets(
            joint, points, child_frames, parent_frames, movements.pixel_size
        )
        boundary_shift = (moved - points).mean(1)
        centre_shift = joint.centres[parent_frames] - joint.centres[child_frames]
        relative_shift = np.where(np.isnan(boundary_shift), centre_shift, boundary_shift)
        initial_shifts[joint.part] = initial_shifts[joint.parent] + relative_shift
    areas = movements.areas
    area_weights = np.maximum(1, areas / areas[areas > 0].min(initial=1))
    joints = tuple((joint.part, joint.parent) for joint in movements.joints)
    return StitchingProblem(
        _convert_to_xy(initial_shifts),
        area_weights,
        joints,
        _convert_to_xy(child_points),
        _convert_to_xy(parent_points),
    )


def _apply_parent_motion(
    joint: Joint, points: np.ndarray, source_frames: np.ndarray, target_frames: np.ndarray
) -> np.ndarray:
    """Moves M x n `points` by the parent's rigid motion between M pairs of frames."""
    rotation = np.exp(1j * (joint.angles[target_frames] - joint.angles[source_frames]))[:, None]
    offsets = points - joint.centres[source_frames, None]
    return np.asarray(offsets * rotation + joint.centres[target_frames, None])


def _measure_nonrigid_offsets(
    joint: Joint,
    points: np.ndarray,
    source_frames: np.ndarray,
    target_frames: np.ndarray,
    pixel_size: float,
) -> np.ndarray:
    """Returns how far the parent's contour near `points` deviates from its rigid motion."""
    on_contour = _project_onto_polygons(points, joint.contours[source_frames])
    predicted = _apply_parent_motion(joint, on_contour, source_frames, target_frames)
    mean_offset = np.zeros((len(points), 1), complex)
    for _ in range(_ICP_ITERATION_COUNT):
        matched = _project_onto_polygons(predicted + mean_offset, joint.contours[target_frames])
        offsets = np.nan_to_num(matched - predicted)
        mean_offset = offsets.mean(1, keepdims=True)
    # A soft threshold removes the error of the contours, which would make the part jitter.
    threshold = _CONTOUR_ERROR * pixel_size
    return np.asarray(offsets * (1 - threshold / np.maximum(abs(offsets), threshold)))


def _project_onto_polygons(points: np.ndarray, polygons: np.ndarray) -> np.ndarray:
    """Returns the nearest points on M closed `polygons` to M x n `points`."""
    vertices, points = polygons[:, None], points[..., None]
    edges = np.roll(vertices, -1, 2) - vertices
    fractions = ((points - vertices) * edges.conj()).real / (abs(edges) ** 2 + 1e-12)
    projections = vertices + fractions.clip(0, 1) * edges
    nearest_edges = abs(projections - points).argmin(2)[..., None]
    return np.take_along_axis(projections, nearest_edges, 2)[..., 0]


def _convert_to_xy(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, np.where(np.isnan(points), np.nan, points.imag)], -1)
