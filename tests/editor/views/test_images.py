import numpy as np

from nodeflow.editor.views.images import draw_heat_map


def test_heat_map_scale_ignores_outliers_and_nan():
    values = np.tile(np.linspace(0, 1, 200, dtype=np.float32), (200, 1))
    values[0, 0], values[4, 4] = 1e9, np.nan
    drawing = draw_heat_map(values)
    assert drawing.numbers is values
    assert drawing.image[99, 0].sum() < 20 < 400 < drawing.image[99, -1].sum()


def test_heat_map_draws_negative_values_blue_and_positive_values_orange():
    image = draw_heat_map(np.tile(np.linspace(-1, 1, 41, dtype=np.float32), (8, 1))).image
    assert (image[0, 10].argmax(), image[0, 30].argmax()) == (2, 0)
    assert image[0, 20].max() < 40
