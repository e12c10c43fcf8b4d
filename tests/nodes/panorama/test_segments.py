import numpy as np
import pytest

from nodeflow_nodes.panorama import segment_panorama
from support.synthetic_camera import build_panorama, make_pose


def test_two_colour_panorama_has_two_segments():
    image = np.full((120, 160, 3), (200, 40, 40), np.uint8)
    image[:, 80:] = 40, 40, 200
    panorama = build_panorama([make_pose(0)], [image])
    segments = segment_panorama(panorama).segments
    labels = panorama.view(make_pose(0), (16, 12), segments.labels, nearest=True)
    assert len(np.unique(labels)) == 2
    assert segments.means[labels[6, [0, -1]]] == pytest.approx(image[0, [0, -1]], abs=3)
