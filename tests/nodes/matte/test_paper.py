"""Tests the paper's equations on inputs with closed-form results."""

import numpy as np
import pytest

from nodeflow import Clip, Energy, Point, Stroke
from nodeflow_nodes import matte
from nodeflow_nodes.matte.paper.colour_check import SegmentGaussians, _pack_gaussians
from nodeflow_nodes.matte.paper.foreground import GaussianMixture
from nodeflow_nodes.matte.scribbles import ScribbleSamples
from support.synthetic_wall import make_plate

RED, BLUE = (200, 30, 30), (30, 30, 200)


def make_image(colour, shape=(24, 32)):
    return np.full((*shape, 3), colour, np.uint8)


def test_subtract_background_matches_equation_3():
    data_term = matte.subtract_background(make_image(112), make_plate(make_image(100)), delta=6)
    assert data_term == pytest.approx((12**2 - 6**2) / (12**2 + 6**2))


def test_subtract_background_tolerates_shift_within_window():
    background = make_image(50)
    background[:, 16:] = 200
    inside_window, outside_window = (np.roll(background, shift, axis=1) for shift in (2, 3))
    assert matte.subtract_background(inside_window, make_plate(background))[:, 8:24].max() == -1
    assert matte.subtract_background(outside_window, make_plate(background))[0, 18] > 0.99


def test_attenuate_contrast_keeps_only_edges_missing_from_plate():
    image, background = make_image(50, (40, 120)), make_image(50, (40, 120))
    image[:, 30:], background[:, 30:] = 100, 100
    image[:, 90:] = 150
    gradient = matte.attenuate_contrast(image, make_plate(background))
    assert gradient[20, 30] == pytest.approx(0, abs=0.01)
    assert gradient[20, 90] == pytest.approx(50 * (1 - np.exp(-4)), rel=0.05)


def test_attenuated_energy_has_low_weight_only_on_foreground_edges():
    image = make_image(0, (2, 4))
    image[:, 2:] = 100
    zeros, trimap = np.zeros((2, 4), np.float32), np.full((2, 4), Energy.FREE, np.uint8)
    background_edge = matte.attenuated_energy(zeros, image, zeros, trimap, smoothness=1)
    assert background_edge.right[0, :3] == pytest.approx(1)
    # The contrast is 30000 on a quarter of the pixels, so beta = 4 / 30000. g = K halves d_ij.
    foreground_edge = matte.attenuated_energy(zeros, image, zeros + 5, trimap, smoothness=1, k=5)
    assert foreground_edge.right[0, :3] == pytest.approx([1, np.exp(-2), 1])


def test_fill_holes_labels_undecided_pixels_in_small_foreground_segment():
    gradient, data_term = np.zeros((60, 60), np.float32), np.zeros((60, 60), np.float32)
    gradient[20:28, 20:28] = 5
    gradient[21:27, 21:27] = 0
    data_term[21:24, 21:27] = 0.5
    result = matte.fill_holes(data_term, gradient)
    assert (result[24:27, 21:27] == 1).all()
    assert not result[:19].any()


def test_check_colours_clears_data_term_where_colour_models_conflict():
    covariances = np.eye(3)[None] * 100
    gaussians = _pack_gaussians(np.array([BLUE], float), covariances, np.ones(1))
    background = SegmentGaussians(np.zeros((1, 4), np.int32), gaussians, np.ones(3))
    foreground = GaussianMixture(np.ones(1), np.array([RED], float), covariances)
    image = np.array([[RED, RED, BLUE, BLUE]], np.uint8)
    data_term = np.array([[0.5, -0.5, 0.5, -0.5]], np.float32)
    result = matte.check_colours(data_term, image, background, foreground)
    assert result.tolist() == [[0.5, 0, 0, -0.5]]


def test_gaussian_mixture_fits_colours_that_differ_from_plate():
    image = make_image(100, (96, 96))
    image[10:80, 10:40], image[10:80, 50:80] = RED, (30, 220, 30)
    mixture = matte.LearnForeground()(image, make_plate(make_image(100, (96, 96))), components=2)
    assert sorted(mixture.means.round().tolist()) == [[30, 220, 30], list(RED)]


def test_gaussian_mixture_fits_scribbled_colours():
    image = make_image(BLUE, (40, 40))
    image[:, :20] = RED
    stroke = Stroke(frame=0, points=(Point(0.2, 0.2), Point(0.2, 0.8)), radius=0.05)
    scribbled = matte.scribble_subject(Clip.of([image]), strokes=(stroke,))
    assert np.unique(scribbled.colours, axis=0).tolist() == [list(RED)]
    mixture = matte.LearnForeground()(
        image, make_plate(image), ScribbleSamples(scribbled.colours), components=1
    )
    assert mixture.means[0] == pytest.approx(RED)


def test_pyramid_level_averages_colours_and_subsamples_gradients():
    image = make_image(0, (4, 4))
    image[::2] = 100
    level = matte.pyramid_level(image, make_plate(image), image[..., 0].astype(np.float32))
    assert (level.image == 50).all()
    assert level.gradient[0, 0] in (0, 100)


def test_narrow_band_is_centred_on_coarser_boundary():
    coarser = np.zeros((4, 8), np.uint8)
    coarser[:, 4:] = 255
    trimap = matte.narrow_band(make_image(0, (8, 16)), coarser, width=4)
    assert trimap[0].tolist() == [0] * 6 + [128] * 4 + [255] * 6


def test_feather_preserves_boundary_position():
    mask = np.zeros((50, 50), np.uint8)
    mask[:, 25:] = 255
    row = matte.feather(mask, make_image(0, (100, 100)), radius=4)[50].astype(int)
    assert 100 < row[49] < 128 < row[50] < 155
    assert (row[0], row[-1]) == (0, 255)
