from dataclasses import make_dataclass

import numpy as np

from nodeflow import Plot, Pose
from nodeflow.editor.views.arrays import draw_first_image, format_text, plot_array


def test_array_view_plots_one_curve_per_column():
    plot = plot_array(np.array([[1, 2], [3, 4], [5, 6]]), None)
    assert isinstance(plot, Plot)
    assert [list(curve.values) for curve in plot.curves] == [[1, 3, 5], [2, 4, 6]]


def test_array_view_formats_non_numeric_values_as_text():
    assert plot_array(["a"], None) == "a"


def test_text_view_summarizes_dataclass_fields():
    pose = Pose(np.eye(3), 1)
    fields = {"pose": pose, "tint": (1 / 3, 2), "poses": (pose,) * 3, "curves": (), "map": {"a": 1}}
    value = make_dataclass("Value", fields)(**fields)
    expected = ["pose: Pose", "tint: 0.333333, 2", "poses: 3 items", "curves: none", "map: a = 1"]
    assert format_text(value, None).splitlines() == expected


def test_summary_view_draws_image_field_and_abbreviates_other_arrays():
    fields = {"cells": np.full((1, 1, 4), 128, np.uint8), "colours": np.zeros((0, 3))}
    text = draw_first_image(make_dataclass("Value", fields)(**fields), None)
    assert text.splitlines() == ["cells: 1 x 1 x 4 uint8", "colours: none"]
    fields["mask"] = np.zeros((18, 32), np.uint8)
    drawing = draw_first_image(make_dataclass("Value", fields)(**fields), None)
    assert drawing.image is fields["mask"]
