import numpy as np
import pytest

from nodeflow_nodes.camera import detect_features


def test_detect_features_localizes_blob_with_subpixel_accuracy():
    y, x = np.mgrid[:150, :200]
    blob = 200 * np.exp(-((x - 70.3) ** 2 + (y - 40.6) ** 2) / 32)
    features = detect_features(np.dstack([blob] * 3).astype(np.uint8))
    assert features.pixels[0] == pytest.approx([70.3, 40.6], abs=0.1)


def test_detect_features_returns_no_points_for_uniform_frame():
    assert len(detect_features(np.zeros((90, 120, 3), np.uint8)).points) == 0
