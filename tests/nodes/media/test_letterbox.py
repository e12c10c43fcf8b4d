import numpy as np

from nodeflow_nodes.media.letterbox import letterbox_image
from support.synthetic_media import make_solid_image


def test_letterbox_applies_pixel_aspect_before_padding():
    result = letterbox_image(make_solid_image(9, 9, 9, width=20), (60, 20), pixel_aspect=2)
    assert result[0, :, 0].tolist() == [0] * 10 + [9] * 40 + [0] * 10


def test_letterbox_adds_no_bar_for_rounding_difference():
    result = letterbox_image(make_solid_image(9, 9, 9, width=854, height=480), (1920, 1080))
    assert np.array_equal(result, make_solid_image(9, 9, 9, width=1920, height=1080))


def test_letterbox_upscaling_preserves_contrast_of_fine_detail():
    sinusoid = np.tile(np.uint8(127.5 + 100 * np.sin(np.arange(144) * np.pi / 2 + 0.5)), (108, 1))
    result = letterbox_image(sinusoid, (192, 108), pixel_aspect=4 / 3)
    assert result.std() > 0.95 * sinusoid.std()


def test_letterbox_does_not_bleed_colour_of_transparent_pixels():
    image = make_solid_image(255, 0, 0, 255)
    image[:, ::2] = 0, 255, 0, 0
    assert letterbox_image(image, (20, 10))[5, 5].tolist() == [255, 0, 0, 128]
