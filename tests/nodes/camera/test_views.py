from types import SimpleNamespace

import numpy as np
import pytest

from nodeflow_nodes.camera import VIEWS, detect_features
from nodeflow_nodes.camera.matcher import Matches
from support.synthetic_camera import get_town_panorama, render_frame


def test_views_draw_points_at_their_pixel_coordinates():
    frame, panorama = render_frame(0)[::2, ::2].copy(), get_town_panorama()
    context = SimpleNamespace(input=lambda _: frame, footage=lambda: frame, find=lambda _: panorama)
    features, forward_ray = detect_features(frame), np.array([[0.0, 0, 1]])
    matches = Matches(np.zeros((1, 2)), forward_ray)
    values = features, matches, matches
    expected_points = features.pixels, panorama.points(forward_ray), np.array([[79.5, 59.5]])
    for view, value, expected in zip(VIEWS, values, expected_points, strict=True):
        assert view.show(value, context).lines[0].points == pytest.approx(expected)
