"""Tests the bilinear resampling of colour images on a warp grid."""

import cv2
import numpy as np
import pytest

from nodeflow import Grid


@pytest.mark.parametrize("channel_count", [3, 4])
@pytest.mark.parametrize("step", [1, 5, 16])
def test_grid_sample_matches_cv2_remap_including_borders(channel_count, step):
    image = np.random.default_rng(0).integers(0, 256, (23, 31, channel_count), np.uint8)
    points = Grid.pixels((70, 51), step) @ [[0.6, 0.1], [-0.1, 0.6]] - (3, 6)
    grid = Grid(points.astype(np.float32), step, (70, 51))
    expected = cv2.remap(image, grid.dense(), None, 1, borderMode=cv2.BORDER_REPLICATE)
    assert cv2.absdiff(grid.sample(image), expected).max() <= 2


def test_grid_sample_wraps_columns():
    image = np.tile(np.arange(0, 200, 20, np.uint8)[:, None], (4, 1, 3))
    grid = Grid((Grid.pixels((4, 1), 1) + np.array([-11.5, 1])).astype(np.float32), 1, (4, 1))
    assert grid.sample(image, wraps=True)[0, :, 0].tolist() == [170, 90, 10, 30]


@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize("coordinate", [np.nan, np.inf, -np.inf, 1e30])
def test_grid_sample_clamps_non_finite_and_huge_coordinates(coordinate, wraps):
    grid = Grid(np.full((4, 4, 2), coordinate, np.float32), 4, (8, 8))
    assert grid.sample(np.zeros((5, 5, 3), np.uint8), wraps=wraps).max() == 0
