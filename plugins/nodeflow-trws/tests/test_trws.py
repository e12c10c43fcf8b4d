from itertools import product

import numpy as np
import pytest

import nodeflow_trws
from nodeflow import Energy
from nodeflow.testing import check_plugin
from nodeflow_trws import trws_cut


def evaluate_energy(energy, mask):
    horizontal_cost = energy.right[:, :-1][mask[:, 1:] != mask[:, :-1]].sum()
    vertical_cost = energy.down[:-1][mask[1:] != mask[:-1]].sum()
    return energy.preference[~mask].sum() + horizontal_cost + vertical_cost


def test_plugin_passes_conformance_checks():
    check_plugin(nodeflow_trws)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (3, 4)])
@pytest.mark.parametrize("seed", range(4))
def test_trws_cut_matches_exhaustive_search(shape, seed):
    rng = np.random.default_rng(seed)
    preference = rng.normal(size=shape).astype(np.float32)
    right, down = rng.random((2, *shape), np.float32)
    fixed = rng.choice(np.array([0, 255, Energy.FREE], np.uint8), shape, p=[0.1, 0.1, 0.8])
    energy = Energy(preference, right, down, fixed)
    choices = [(False, True) if label == Energy.FREE else (label > 0,) for label in fixed.flat]
    expected = min(
        (np.reshape(labels, shape) for labels in product(*choices)),
        key=lambda mask: evaluate_energy(energy, mask),
    )
    np.testing.assert_array_equal(trws_cut(energy, passes=30), expected * 255)
