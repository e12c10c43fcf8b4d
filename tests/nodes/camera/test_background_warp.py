from dataclasses import replace

import numpy as np
import pytest

from nodeflow import Plate
from nodeflow_nodes.camera import warp_background
from support.synthetic_camera import (
    add_foreground,
    get_town_panorama,
    make_pose,
    measure_image_error,
    render_frame,
)


def test_plate_matches_frame_exposure_despite_large_foreground():
    background = (render_frame(7, 1) * (0.7, 0.8, 0.9)).astype(np.uint8)
    frame, _ = add_foreground(background, 160, 160)
    plate = warp_background(frame, get_town_panorama(), make_pose(7, 1))
    is_observed = plate.known == Plate.SEEN
    assert is_observed.mean() > 0.95
    assert measure_image_error(plate.image, background, is_observed) < 2.5
    assert plate.image[is_observed].mean(0) == pytest.approx(background[is_observed].mean(0), abs=1)


def test_plate_is_unobserved_outside_panorama():
    visibility = warp_background(render_frame(62), get_town_panorama(), make_pose(62)).known[120]
    assert (visibility[:155] == Plate.SEEN).all()
    assert (visibility[170:] == Plate.UNSEEN).all()


def test_plate_is_unobserved_while_tracking_is_lost():
    lost_pose = replace(make_pose(0), confidence=0)
    plate = warp_background(render_frame(0), get_town_panorama(), lost_pose)
    assert (plate.known == Plate.UNSEEN).all()
