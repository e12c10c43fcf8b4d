import numpy as np
import pytest

from nodeflow_nodes.image import (
    combine_mattes,
    grow_matte,
    invert_matte,
    shrink_matte,
)


@pytest.mark.parametrize("distance", [0.04, 0.2])
def test_dilation_and_erosion_use_disc_kernel(distance):
    impulse = np.zeros((101, 101), np.uint8)
    impulse[50, 50] = 255
    disc = grow_matte(impulse, distance=distance)
    assert np.sqrt(disc.sum() / 255 / np.pi) == pytest.approx(101 * distance + 0.5, abs=0.4)
    assert np.array_equal(shrink_matte(~impulse, distance=distance), invert_matte(disc))


@pytest.mark.parametrize(
    ("operation", "expected_values"),
    [
        ("union", [200, 90]),
        ("intersect", [50, 0]),
        ("subtract", [150, 0]),
        ("difference", [150, 90]),
    ],
)
def test_combine_mattes_applies_operation_per_pixel(operation, expected_values):
    first, second = np.array([[[200, 0]], [[50, 90]]], np.uint8)
    assert combine_mattes(first, second, operation=operation)[0].tolist() == expected_values
