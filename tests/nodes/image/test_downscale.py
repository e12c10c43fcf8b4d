import numpy as np

from nodeflow_nodes.image import downscale


def test_downscale_averages_pixels_keeps_aspect_ratio_drops_alpha_and_never_upscales():
    stripes = np.zeros((480, 640, 4), np.uint8)
    stripes[:, ::2] = 200
    assert np.array_equal(downscale(stripes), np.full((240, 320, 3), 100))
    assert downscale(stripes, pixels=10**6).shape == (480, 640, 3)
