"""Tests the max-flow solver."""

import itertools

import numpy as np
import pytest

from nodeflow import Energy
from nodeflow_nodes import matte


@pytest.mark.parametrize("seed", range(8))
def test_graph_cut_matches_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    data_term = rng.normal(0, 2, (3, 4)).astype(np.float32)
    pairwise_x, pairwise_y = rng.uniform(0, 1.5, (2, 3, 4)).astype(np.float32)
    trimap = rng.choice(np.array([0, 255, Energy.FREE], np.uint8), (3, 4), p=(0.1, 0.1, 0.8))
    labels = np.array(list(itertools.product((False, True), repeat=12))).reshape(-1, 3, 4)
    labels = labels[((trimap == Energy.FREE) | (labels == (trimap == 255))).all((1, 2))]
    costs = (
        (~labels * data_term).sum((1, 2))
        + (np.diff(labels, axis=2) * pairwise_x[:, :-1]).sum((1, 2))
        + (np.diff(labels, axis=1) * pairwise_y[:-1]).sum((1, 2))
    )
    mask = matte.graph_cut(Energy(data_term, pairwise_x, pairwise_y, trimap))
    assert ((mask == 255) == labels[costs.argmin()]).all()


def test_graph_cut_rejects_non_finite_energy():
    nan = np.full((2, 2), np.nan, np.float32)
    with pytest.raises(ValueError, match="NaN"):
        matte.graph_cut(Energy(nan, nan, nan, np.full((2, 2), Energy.FREE, np.uint8)))
