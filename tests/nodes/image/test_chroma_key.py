import numpy as np
import pytest

from nodeflow import InputError
from nodeflow_nodes.image import (
    chroma_key,
)
from support.synthetic_media import NOISE_IMAGE


def test_chroma_key_removes_shaded_screen_and_spill():
    image = np.array([[(0, 177, 64), (0, 110, 40), (220, 170, 140), (200, 208, 200)]], np.uint8)
    matte, foreground = chroma_key(image)
    assert matte[0].tolist() == [0, 0, 255, 255]
    assert foreground[0, 2:].tolist() == [[220, 170, 140], [200, 200, 200]]


def test_chroma_key_rejects_grey_key_colour():
    with pytest.raises(InputError, match="too close to grey"):
        chroma_key(NOISE_IMAGE, colour=(90, 90, 90))
