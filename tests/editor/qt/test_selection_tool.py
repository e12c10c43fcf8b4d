"""Tests of the viewer tool that selects objects."""

import numpy as np
import pytest

import nodeflow
from nodeflow import Stroke
from nodeflow.data.setting_types import Point
from nodeflow.editor.tools.base import Pointer, ToolContext
from nodeflow.editor.tools.strokes import StrokesTool
from nodeflow.plugins.registry import get_installed_registry
from support.gui_driver import RIGHT_BUTTON

MATTE_NODES = "subject: {node: find-subject, image: source, method: change, select: $select}"


@pytest.fixture
def registry():
    return get_installed_registry()


def test_click_drag_and_right_click_edit_selection(open_graph, input_video):
    # Compiling the matte's kernels can exceed the driver's timeout, so it is done beforehand.
    list(nodeflow.iterate("matte", input=input_video, method="change", select="0:0.5,0.5"))
    driver = open_graph(MATTE_NODES, "parameters: {select: {optional: true}}")
    driver.click(driver.get_node_position("subject"))
    controller = driver.editor.tool_controller
    keys = [binding.key for binding in controller.find_drawable_settings()]
    assert keys == ["select", "exclude", "strokes"]
    driver.click(driver.get_setting_row("select").tool_button)
    driver.wait_for_preview()
    assert driver.player.output == "source.image"
    driver.click(driver.get_image_position(0.8, 0.8))
    driver.drag_mouse(driver.get_image_position(0.5, 0.6), driver.get_image_position(0.1, 0.2))
    driver.wait_for_preview()
    point, box = controller.binding.get_value(0)
    assert point.is_point
    assert np.allclose([box.top_left, box.bottom_right], [(0.1, 0.2), (0.5, 0.6)], atol=0.01)
    driver.click(driver.get_image_position(0.8, 0.8), RIGHT_BUTTON)
    assert driver.graph.parameters["select"].default == [str(box)]
    image = driver.wait_for_preview()
    assert controller.get_overlay_matte().shape == image.shape[:2]


def test_stroke_that_starts_with_shift_subtracts():
    tool, context = StrokesTool(), ToolContext((), 2, (100, 100))
    tool.on_press(context, pointer := Pointer(Point(0.5, 0.5), is_shift_pressed=True))
    assert tool.on_release(context, pointer) == (Stroke(2, (Point(0.5, 0.5),), subtract=True),)
