import numpy as np
import pytest
from av.video.reformatter import Colorspace

from nodeflow_nodes.media import yuv


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(
    ("matrix", "kr", "kb"), [(Colorspace.ITU709, 0.2126, 0.0722), (Colorspace.ITU601, 0.299, 0.114)]
)
def test_yuv_to_rgb_matches_reference_formula(matrix, kr, kb, full_range):
    rng = np.random.default_rng(0)
    planes = [rng.integers(0, 256, shape, np.uint8) for shape in ((201, 201), *[(101, 101)] * 2)]
    y = planes[0] / 255 if full_range else (planes[0] - 16.0) / 219
    u, v = (np.kron(plane - 128.0, np.ones((2, 2)))[:201, :201] for plane in planes[1:])
    chroma_range = 255 if full_range else 224
    red, blue = y + 2 * (1 - kr) * v / chroma_range, y + 2 * (1 - kb) * u / chroma_range
    expected = 255 * np.dstack([red, (y - kr * red - kb * blue) / (1 - kr - kb), blue]).clip(0, 1)
    error = yuv.convert_yuv_to_rgb(planes, 201, matrix, full_range=full_range) - expected
    assert np.abs(error).max() < 0.6
    assert abs(error.mean()) < 0.02


def test_yuv_round_trip_error_is_at_most_two_levels():
    colours = np.random.default_rng(0).integers(0, 256, (100, 101, 3), np.uint8)
    image = colours.repeat(2, 0).repeat(2, 1)
    planes = yuv.get_planes(yuv.convert_rgb_to_yuv(image))
    round_tripped = yuv.convert_yuv_to_rgb(planes, 202, Colorspace.ITU709, full_range=False)
    assert np.abs(round_tripped - image.astype(int)).max() <= 2
