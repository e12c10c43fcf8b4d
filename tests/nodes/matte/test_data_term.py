"""Tests the noise estimate, the background and colour models, and the log odds."""

import numpy as np
import pytest

from nodeflow import Plate
from nodeflow_nodes import matte
from nodeflow_nodes.imaging.histogram import BIN_VOLUME, compute_bins
from nodeflow_nodes.matte.data_term.noise import measure_noise
from nodeflow_nodes.matte.scribbles import ScribbleSamples
from support.synthetic_wall import (
    BOX,
    BOX_MASK,
    RED,
    SHAPE,
    STATIC_POSE,
    WALL,
    add_noise,
    draw_box,
    make_plate,
)


def compute_log_odds(image, plate, **inputs):
    """Returns the data term of a first frame, for which the colour model is empty."""
    colour_model = matte.RememberSubject()(plate, None, None)
    return matte.compute_data_term(matte.compare_to_plate(image, plate), colour_model, **inputs)


@pytest.mark.parametrize("sigma", [5, 10])
def test_measure_noise_recovers_variance_of_gaussian_noise(sigma):
    contrast, valid = np.zeros(SHAPE, np.uint8), np.full(SHAPE, 255, np.uint8)
    variances = measure_noise(add_noise(WALL, sigma), WALL, contrast, valid)[:, 0]
    assert variances - (2.4**2, 1.2**2) == pytest.approx([sigma**2] * 2, rel=0.15)


def test_data_term_distinguishes_shadow_from_dark_untextured_object():
    plate = make_plate(WALL)
    shadow_log_odds = compute_log_odds(add_noise(draw_box(WALL, WALL[BOX] * 0.7)), plate)
    object_log_odds = compute_log_odds(add_noise(draw_box(WALL, WALL.mean((0, 1)) * 0.3)), plate)
    assert (shadow_log_odds[BOX] < 0).mean() > 0.95
    assert (object_log_odds[BOX] > 0).mean() > 0.95


def test_data_term_detects_foreground_in_low_light():
    image = add_noise(draw_box(WALL, (150, 100, 100)) // 4, 1)
    assert (compute_log_odds(image, make_plate(WALL // 4))[BOX] > 0).mean() > 0.6


def test_data_term_labels_unobserved_pixels_as_background_despite_prior():
    visibility = np.full(SHAPE, Plate.SEEN, np.uint8)
    visibility[:, :50], visibility[:, 110:] = Plate.UNSEEN, Plate.COVERED
    image = WALL.copy()
    image[:, :50] = RED
    prior = np.full((2, 2), 255, np.uint8)
    data_term = compute_log_odds(image, Plate(WALL, visibility), prior=prior)
    assert data_term[:, :50].max() < -20
    assert data_term[:, 110:].min() > 5


@pytest.mark.parametrize(
    ("occluded_region", "expected_fraction"),
    [(np.s_[:, :20], 0), (np.s_[:, :90], 1)],
    ids=["mobile_foreground", "stationary_foreground"],
)
def test_data_term_rejects_occluded_background_only_if_foreground_is_mobile(
    occluded_region, expected_fraction
):
    image, plate = add_noise(draw_box(WALL)), make_plate(WALL)
    plate.known[occluded_region] = Plate.COVERED
    likelihood = matte.compare_to_plate(image, plate)
    colour_model = matte.RememberSubject()(plate, BOX_MASK, likelihood)
    data_term = matte.compute_data_term(likelihood, colour_model)
    assert (data_term[:, :20] > 0).mean() == pytest.approx(expected_fraction, abs=0.05)
    assert data_term[BOX].min() > 0


def test_data_term_adds_weighted_prior_to_log_odds():
    image, plate = add_noise(WALL), make_plate(WALL)
    difference = compute_log_odds(image, plate, prior=BOX_MASK) - compute_log_odds(image, plate)
    assert difference == pytest.approx(np.where(BOX_MASK, 4, -4), abs=1e-4)


def test_colour_model_includes_masked_and_scribbled_colours():
    plate, blue = make_plate(WALL), (20, 20, 220)
    likelihood = matte.compare_to_plate(draw_box(WALL), plate)
    scribbles = ScribbleSamples(np.array([blue] * 50, np.uint8))
    model = matte.RememberSubject()(plate, BOX_MASK, likelihood, scribbles)
    red_bin, blue_bin, wall_bin = compute_bins(np.array([[RED, blue, WALL[0, 0]]], np.uint8))[0]
    foreground, background = model.foreground_density, model.background_density
    assert min(foreground[red_bin], foreground[blue_bin]) > 1000 * foreground[wall_bin]
    assert background[wall_bin] > 100 * background[red_bin]
    assert foreground.sum() * BIN_VOLUME > 0.9


def test_background_drift_converges_only_outside_foreground():
    likelihood = matte.compare_to_plate(draw_box(WALL + 12), make_plate(WALL))
    estimator = matte.FollowScene()
    for _ in range(80):
        cells = estimator(STATIC_POSE, STATIC_POSE, BOX_MASK, likelihood).cells
    assert cells[2, 2, :3].tolist() == [128 + 12] * 3
    assert cells[15, 20].tolist() == [128, 128, 128, 0]
