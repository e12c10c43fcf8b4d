import numpy as np

from nodeflow_nodes.camera import grey_pyramid


def test_grey_pyramid_halves_greyscale_image_per_level():
    levels = grey_pyramid(np.full((480, 640, 3), (255, 0, 0), np.uint8)).levels
    assert [level.shape for level in levels] == [(240, 320), (120, 160), (60, 80), (30, 40)]
    assert all((level == 76).all() for level in levels)
