import numpy as np

from nodeflow_nodes.camera import detect_features, index_landmarks, match_features
from support.synthetic_camera import (
    FRAME_CENTRE,
    FRAME_DIAGONAL,
    FRAME_SIZE,
    get_town_panorama,
    make_pose,
    render_frame,
)


def test_match_features_returns_ground_truth_rays():
    tree = index_landmarks(get_town_panorama())
    matches = match_features(detect_features(render_frame(13, 2)), tree)
    expected = make_pose(13, 2).rays(matches.points * FRAME_DIAGONAL + FRAME_CENTRE, FRAME_SIZE)
    is_inlier = np.degrees(np.linalg.norm(expected - matches.rays, axis=1)) < 0.3
    assert is_inlier.sum() > 80
    assert is_inlier.mean() > 0.7
