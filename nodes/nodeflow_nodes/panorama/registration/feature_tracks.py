"""Landmarks from feature tracks, with one landmark per scene point across all keyframes."""

import numpy as np

from nodeflow import Landmarks, node
from nodeflow_nodes.camera.features import compute_group_ranks, quantize_descriptors
from nodeflow_nodes.camera.projection import normalize_vectors
from nodeflow_nodes.panorama.foreground.rejection import KeyframeWeights
from nodeflow_nodes.panorama.registration.bundle_adjustment import Cameras
from nodeflow_nodes.panorama.registration.matching import Overlaps

# The cell size, in frame diagonals, of the grid on which the density of landmarks is limited.
_CELL_SIZE = 0.08
_MAX_LANDMARKS_PER_CELL = 8
_CELL_STRIDES = 1, 1000, 1_000_000  # Combine three cell coordinates into one integer key.
# A match joins a track if its error is below this many frame diagonals plus this multiple of the
# median reprojection error.
_BASE_TOLERANCE, _MEDIAN_ERROR_FACTOR = 0.002, 4
_BACKGROUND_THRESHOLD = 127  # Out of 255. Features with a higher weight are on the background.


@node(keywords=("feature tracks", "reference features", "map points"))
def link_tracks(overlaps: Overlaps, cameras: Cameras, trust: KeyframeWeights) -> Landmarks:
    """Links matches into tracks, and outputs their mean rays and descriptors as landmarks.

    Features on moving objects are discarded. In dense regions, only the longest tracks are kept.

    Args:
        overlaps: The keyframes' features and matches.
        cameras: The keyframes' poses.
        trust: The keyframes' background weights, from `reject_movers`.
    """
    keyframe_rays, keyframe_descriptors, background_flags = [], [], []
    offsets, feature_count = {}, 0
    for index, pose in cameras.poses.items():
        features, weights = overlaps.features[index], trust.background[index]
        x, y = ((features.pixels + 0.5) / features.size * weights.shape[::-1]).astype(int).T
        keyframe_rays.append(pose.rays(features.pixels, features.size))
        keyframe_descriptors.append(features.descriptors)
        background_flags.append(weights[y, x] > _BACKGROUND_THRESHOLD)
        offsets[index], feature_count = feature_count, feature_count + len(x)
    rays, is_background = np.concatenate(keyframe_rays), np.concatenate(background_flags)

    edges = [
        pair.matches + np.array([offsets[pair.first], offsets[pair.second]])
        for pair in overlaps.pairs
        if pair.first in offsets
    ]
    sources, targets = np.concatenate([np.zeros((0, 2), int), *edges]).T
    focal = np.median([pose.focal for pose in cameras.poses.values()])
    errors = np.linalg.norm(rays[sources] - rays[targets], axis=1) * focal
    is_inlier = errors < _BASE_TOLERANCE + _MEDIAN_ERROR_FACTOR * cameras.error
    labels = _label_components(feature_count, sources[is_inlier], targets[is_inlier])
    _, track_indices, track_lengths = np.unique(
        labels[is_background], return_inverse=True, return_counts=True
    )
    if not len(track_indices):
        return Landmarks()

    order = np.argsort(track_indices, kind="stable")
    track_starts = np.cumsum(track_lengths) - track_lengths
    mean_rays = normalize_vectors(np.add.reduceat(rays[is_background][order], track_starts))
    descriptors = np.concatenate(keyframe_descriptors)[is_background][order]
    descriptor_sums = np.add.reduceat(descriptors, track_starts, dtype=np.float32)
    cells = np.floor(mean_rays * focal / _CELL_SIZE).astype(int) @ _CELL_STRIDES
    is_selected = compute_group_ranks(cells, track_lengths) < _MAX_LANDMARKS_PER_CELL
    return Landmarks(
        mean_rays[is_selected].astype(np.float32),
        quantize_descriptors(descriptor_sums[is_selected]),
    )


def _label_components(vertex_count: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Labels the connected components of an undirected graph, in order of their lowest vertex."""
    from scipy import sparse

    edges = np.ones(len(sources), bool), (sources, targets)
    graph = sparse.coo_array(edges, (vertex_count, vertex_count))
    _, labels = sparse.csgraph.connected_components(graph, directed=False)
    return np.asarray(labels)
