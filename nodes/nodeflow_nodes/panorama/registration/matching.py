"""Pairwise feature matching and overlap detection between keyframes."""

from dataclasses import dataclass, replace
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Clip, Range, node, parallel_map
from nodeflow_nodes.camera.features import (
    DESCRIPTOR_NORM,
    DESCRIPTOR_SIZE,
    Features,
    compute_cell_indices,
    compute_cell_ranks,
)

MAX_PAIR_POINTS = 64  # Matches per pair in bundle adjustment, which suffice to fix its geometry.

# Candidate pairs are ranked using a sample of descriptors. The total is divided among the
# keyframes, within the per-keyframe limits.
_TOTAL_SAMPLE_COUNT, _MIN_SAMPLE_COUNT, _MAX_SAMPLE_COUNT = 4000, 60, 200
_MIN_SIMILARITY = 0.88  # Only a cosine similarity above this adds to a pair's ranking score.
_MAX_NEIGHBOUR_OFFSET = 2  # Keyframes at most this many indices apart are always compared.

_RATIO_THRESHOLD = 0.8  # The threshold of Lowe's ratio test.
_MIN_INLIER_COUNT = 10  # Inliers that are required for an overlap.
# The minimum inlier count for consecutive keyframes, which usually overlap.
_MIN_CONSECUTIVE_INLIER_COUNT = 7
_RANSAC_MAX_ITERATIONS, _RANSAC_CONFIDENCE = 200, 0.99
_POINT_KEY_WEIGHTS = 1, 1000  # Combine x and y into one sort key, to find duplicate points.
# Limits on the smaller singular value of a homography's linear part: absolute, and relative to the
# larger one.
_MIN_SCALE, _MIN_SCALE_RATIO = 0.2, 0.25
_CENTRE_CELL_WEIGHT = 0.02  # Coverage score of the centre cell, in squared frame diagonals.

# A pair with at least this fraction of foreground matches is fitted again without them.
_MAX_FOREGROUND_FRACTION = 0.2
_FOREGROUND_STRENGTH_DIVISOR = 100  # Down-weights a pair that has no background motion.
# The radius, in frame diagonals, of the Gaussian that smooths the foreground scores.
_FOREGROUND_RADIUS = 0.04
_MIN_FOREGROUND_SCORE = 0.5  # Half the score of one foreground inlier at the same position.


@dataclass(frozen=True, eq=False)
class KeyframePair:
    """Two overlapping keyframes, with indices `first` and `second`.

    Attributes:
        matches: Shape (n, 2): feature indices in the first and the second keyframe, ordered so
            that any prefix is distributed over the frame.
        points: Shape (2, m, 2): the positions of the first `MAX_PAIR_POINTS` matches in the two
            keyframes, in frame diagonals from the centre.
        homography: Maps points of the first keyframe to points of the second.
        strength: A score of how well the matches cover the top and sides of both frames.
    """

    first: int
    second: int
    matches: np.ndarray
    points: np.ndarray
    homography: np.ndarray
    strength: float


@dataclass(frozen=True, eq=False)
class Overlaps:
    """The match graph of the keyframes.

    Attributes:
        features: The features of every keyframe.
        files: The keyframes' paths if they are still images, and otherwise empty.
        pairs: The overlapping pairs.
    """

    features: list[Features]
    files: list[str]
    pairs: list[KeyframePair]


@node(keywords=("pairwise matching", "RANSAC", "correspondences", "stitch"))
def match_keyframes(
    features: Clip[Features],
    *,
    partners: Annotated[int, Range(1, 50)] = 4,
    tolerance: Annotated[float, Range(0.0005, 0.05)] = 0.004,
) -> Overlaps:
    """Finds the overlapping pairs among unordered keyframes, with their homographies and inliers.

    If a pair has two motions, the background is the one that covers more of the frame's top and
    sides, because a camera that follows the foreground keeps it near the centre.

    Args:
        features: The features of every keyframe.
        partners: The number of most similar keyframes with which a keyframe is compared, in
            addition to its neighbours in the sequence.
        tolerance: The RANSAC inlier threshold, in frame diagonals.
    """
    keyframe_features = list(features)
    descriptors = [item.descriptors / np.float32(DESCRIPTOR_NORM) for item in keyframe_features]

    def match_pair(indices: tuple[int, int]) -> tuple[np.ndarray, list[KeyframePair]]:
        matches = _match_descriptors(descriptors[indices[0]], descriptors[indices[1]])
        return matches, _fit_motions(keyframe_features, *indices, matches, tolerance)

    results = parallel_map(match_pair, _select_candidate_pairs(descriptors, partners))
    results = [(matches, motions) for matches, motions in results if motions]
    is_foreground = _flag_foreground_features(
        keyframe_features, [motions for _, motions in results]
    )

    def select_background_motion(result: tuple[np.ndarray, list[KeyframePair]]) -> KeyframePair:
        all_matches, (pair, *_) = result

        def flag_foreground_matches(matches: np.ndarray) -> np.ndarray:
            first, second = is_foreground[pair.first], is_foreground[pair.second]
            return np.asarray(first[matches[:, 0]] | second[matches[:, 1]])

        if flag_foreground_matches(pair.matches).mean() < _MAX_FOREGROUND_FRACTION:
            return pair
        remaining = all_matches[~flag_foreground_matches(all_matches)]
        if refits := _fit_motions(keyframe_features, pair.first, pair.second, remaining, tolerance):
            return refits[0]
        return replace(pair, strength=pair.strength / _FOREGROUND_STRENGTH_DIVISOR)

    pairs = parallel_map(select_background_motion, results)
    return Overlaps(keyframe_features, list(features.timeline.files), pairs)


def _select_candidate_pairs(
    descriptors: list[np.ndarray], partner_count: int
) -> list[tuple[int, int]]:
    """Pairs every keyframe with its neighbours and the `partner_count` most similar others."""
    count = len(descriptors)
    sample_count = int(np.clip(_TOTAL_SAMPLE_COUNT // count, _MIN_SAMPLE_COUNT, _MAX_SAMPLE_COUNT))
    samples = np.zeros((count, sample_count, DESCRIPTOR_SIZE), np.float32)
    for sample, keyframe_descriptors in zip(samples, descriptors, strict=True):
        sample[: len(keyframe_descriptors)] = keyframe_descriptors[:sample_count]
    scores = np.zeros((count, count))
    for i in range(count - 1):
        similarities = (samples[i + 1 :] @ samples[i].T).max(1)
        scores[i, i + 1 :] = (np.maximum(similarities - _MIN_SIMILARITY, 0) ** 2).sum(1)
    scores += scores.T
    offsets = range(1, _MAX_NEIGHBOUR_OFFSET + 1)
    candidates = {(i, i + offset) for offset in offsets for i in range(count - offset)}
    for i in range(count):
        ranking = np.argsort(-scores[i], kind="stable")
        distant = [int(j) for j in ranking if abs(j - i) > _MAX_NEIGHBOUR_OFFSET]
        candidates |= {(min(i, j), max(i, j)) for j in distant[:partner_count]}
    return sorted(candidates)


def _match_descriptors(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the indices (n, 2) of mutual nearest unit descriptors that pass the ratio test."""
    if min(len(first), len(second)) < _MIN_CONSECUTIVE_INLIER_COUNT:
        return np.zeros((0, 2), int)
    similarities = first @ second.T
    rows, columns = np.arange(len(first)), similarities.argmax(1)
    best = similarities[rows, columns]
    is_mutual = best >= similarities.max(0)[columns]
    similarities[rows, columns] = -1
    is_match = is_mutual & (1 - best < _RATIO_THRESHOLD**2 * (1 - similarities.max(1)))
    return np.stack([rows[is_match], columns[is_match]], 1)


def _fit_motions(
    features: list[Features], first: int, second: int, matches: np.ndarray, tolerance: float
) -> list[KeyframePair]:
    """Fits up to two homographies by sequential RANSAC, the probable background motion first."""
    sources, targets = features[first].points[matches[:, 0]], features[second].points[matches[:, 1]]
    # SIFT outputs a point once per orientation, so duplicates are removed.
    _, remaining = np.unique(sources @ _POINT_KEY_WEIGHTS, return_index=True)
    min_inlier_count = _MIN_CONSECUTIVE_INLIER_COUNT if second == first + 1 else _MIN_INLIER_COUNT
    motions: list[KeyframePair] = []
    while len(remaining) >= min_inlier_count and len(motions) < 2:
        homography, _ = cv2.findHomography(
            sources[remaining],
            targets[remaining],
            cv2.USAC_FAST,
            tolerance,
            maxIters=_RANSAC_MAX_ITERATIONS,
            confidence=_RANSAC_CONFIDENCE,
        )
        if homography is None or not _is_plausible_homography(homography):
            break
        predicted = cv2.perspectiveTransform(sources[None, remaining], homography)[0]
        # The threshold is doubled because a homography does not model lens distortion.
        is_inlier = np.hypot(*(predicted - targets[remaining]).T) < 2 * tolerance
        inliers, remaining = np.sort(remaining[is_inlier]), remaining[~is_inlier]
        if len(inliers) < min_inlier_count:
            break
        inliers = inliers[np.argsort(compute_cell_ranks(sources[inliers], -inliers), kind="stable")]
        strength = _score_coverage(sources[inliers]) + _score_coverage(targets[inliers])
        points = np.array([sources, targets])[:, inliers[:MAX_PAIR_POINTS]]
        motions.append(KeyframePair(first, second, matches[inliers], points, homography, strength))
    return sorted(motions, key=lambda pair: -pair.strength)


def _flag_foreground_features(
    features: list[Features], motions_per_pair: list[list[KeyframePair]]
) -> list[np.ndarray]:
    """Returns, per keyframe, which features are near inliers of the weaker of two motions.

    In front of a textureless wall, all matches of a pair can be on the foreground. The pairs that
    have two motions then identify these features.
    """
    feature_scores = [np.zeros(len(item.points)) for item in features]
    for motions in motions_per_pair:
        if len(motions) == 2:
            for pair, increment in zip(motions, (-1, 1), strict=True):
                feature_scores[pair.first][pair.matches[:, 0]] += increment
                feature_scores[pair.second][pair.matches[:, 1]] += increment
    flags = []
    for keyframe_features, scores in zip(features, feature_scores, strict=True):
        points = (keyframe_features.points @ (1, 1j)).astype(np.complex64)
        distances = np.abs(points[:, None] - points[scores != 0])
        smoothed = np.exp(-((distances / _FOREGROUND_RADIUS) ** 2)) @ scores[scores != 0]
        flags.append(smoothed > _MIN_FOREGROUND_SCORE)
    return flags


def _score_coverage(points: np.ndarray) -> float:
    """Sums the weights of the cells that `points` occupy. Top and side cells weigh more."""
    _, unique = np.unique(compute_cell_indices(points), return_index=True)
    x, y = points[unique].T
    return float((_CENTRE_CELL_WEIGHT + x**2 + np.minimum(y, 0) ** 2).sum())


def _is_plausible_homography(homography: np.ndarray) -> bool:
    """Returns False for a reflection or a near-singular matrix, as fitted to chance matches."""
    max_scale, min_scale = np.linalg.svd(homography[:2, :2], compute_uv=False)
    is_well_conditioned = min_scale > _MIN_SCALE_RATIO * max_scale and min_scale > _MIN_SCALE
    return bool(np.linalg.det(homography) > 0 and is_well_conditioned)
