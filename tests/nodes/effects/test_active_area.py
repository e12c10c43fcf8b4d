import numpy as np
import pytest

from nodeflow_nodes.effects import backdrop, blur_scene
from nodeflow_nodes.shots.types import Layout, Shot
from support.synthetic_scene import EMPTY_MATTE, compute_error, make_pose

SHOT = Shot(layout=Layout(margins=(10, 20)))
FRAME = np.pad(np.full((140, 300, 3), 200, np.uint8), ((20, 20), (10, 10), (0, 0)))


def test_blur_does_not_mix_bars_and_active_area():
    assert compute_error(blur_scene(FRAME, EMPTY_MATTE, shot=SHOT), FRAME).max() <= 1


@pytest.mark.parametrize("projection", ["flat", "360"])
def test_backdrop_fills_only_active_area(projection):
    picture = np.full((32, 64, 3), 200, np.uint8)
    result = backdrop(FRAME, picture, make_pose(), shot=SHOT, projection=projection)
    assert compute_error(result, FRAME).max() <= 1
