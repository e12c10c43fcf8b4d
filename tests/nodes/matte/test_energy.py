"""Tests the smoothness term of the default matte."""

import numpy as np
import pytest

from nodeflow import Energy
from nodeflow_nodes import matte
from support.synthetic_wall import SHAPE, WALL, draw_box, make_plate


def test_edge_energy_has_low_weight_only_on_edges_missing_from_plate():
    background = WALL.copy()
    background[:, :20] //= 4
    likelihood = matte.compare_to_plate(draw_box(background), make_plate(background))
    energy = matte.edge_energy(np.zeros(SHAPE, np.float32), likelihood, smoothness=4)
    assert (energy.fixed == Energy.FREE).all()
    assert energy.right[60, 19] == pytest.approx(5)
    assert energy.right[60, 59] == pytest.approx(1, abs=0.2)
