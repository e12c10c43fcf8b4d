import numpy as np
import pytest

from nodeflow_nodes.camera import solve_rotation
from nodeflow_nodes.camera.matcher import Matches
from support.synthetic_camera import (
    FRAME_CENTRE,
    FRAME_DIAGONAL,
    FRAME_SIZE,
    get_town_panorama,
    make_pose,
    measure_rotation_errors,
)


def test_solve_rotation_tolerates_outliers_and_rejects_random_matches():
    rng, expected = np.random.default_rng(0), make_pose(20, -5, 3, focal=0.9)
    pixels = rng.random((100, 2)) * FRAME_SIZE
    points, rays = (pixels - FRAME_CENTRE) / FRAME_DIAGONAL, expected.rays(pixels, FRAME_SIZE)
    rays[40:] = rng.permutation(rays[40:])
    actual = solve_rotation(Matches(points, rays), get_town_panorama())
    assert measure_rotation_errors([actual], [expected]) < 0.001
    assert (actual.focal, actual.confidence) == pytest.approx((0.9, 1), abs=1e-4)
    random_matches = Matches(points, rng.permutation(rays))
    assert solve_rotation(random_matches, get_town_panorama()).confidence == 0
