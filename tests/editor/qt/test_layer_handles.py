"""Tests of the viewer's handles for pinned layers and roto shapes."""

import numpy as np
import pytest

TITLE = """
title: {node: text, image: source, text: o, size: 0.3, colour: magenta, canvas: transparent}
"""
PIN = "result: {node: pin, image: source, layer: title, position: [0.7, 0.6], size: 0.5}"
INSERT = """
pose: {node: create_pose, image: source}
placement: {node: create_placement}
card: {node: card, picture: title}
result: {node: insert, image: source, pose: pose, object: card, placement: placement, size: 0.8}
"""
PLUGIN_SOURCE = """
import numpy as np
import nodeflow as nf
from nodeflow_nodes import effects, roto
from nodeflow_nodes.effects.objects.placement import Placement

@nf.hookimpl
def nodeflow_nodes():
    return [effects.pin, effects.card, effects.insert, roto.roto, create_pose, create_placement]

@nf.node
def create_pose(image: nf.Image) -> nf.Pose:
    return nf.Pose(np.eye(3), 1)

@nf.node
def create_placement() -> Placement:
    return Placement(8, -9, 1, (1, 1, 1))
"""


@pytest.fixture(autouse=True)
def plugin(driver, tmp_path):
    (tmp_path / "extra.py").write_text(PLUGIN_SOURCE)
    driver.workspace.load_plugin(tmp_path / "extra.py")


def get_title_and_handle_positions(driver):
    """Returns the centre of the magenta pixels, and the handle, in normalized coordinates."""
    driver.wait_for_preview()
    image = driver.viewer.viewport.content.image.astype(int)
    rows, columns = np.nonzero(image[..., [0, 2]].min(2) - image[..., 1] > 100)
    handle = driver.editor.tool_controller.get_overlay_lines()[-1].points[0]
    size = image.shape[1::-1]
    return (np.array([columns.mean(), rows.mean()]) + 0.5) / size, (handle + 0.5) / size


@pytest.mark.parametrize("nodes", [PIN, INSERT], ids=["pin", "insert"])
def test_text_handle_is_on_moved_title(nodes, open_graph):
    driver = open_graph(TITLE + nodes, "outputs: {image: result}")
    driver.click(driver.get_node_position("title"))
    title, handle = get_title_and_handle_positions(driver)
    assert title[0] > 0.6
    assert handle == pytest.approx(title, abs=0.02)
    driver.drag_mouse(driver.get_image_position(*handle), driver.get_image_position(0.62, 0.6))
    assert get_title_and_handle_positions(driver)[0] == pytest.approx((0.62, 0.6), abs=0.02)


def test_dragging_interpolated_vertex_creates_keyframe(open_graph):
    driver = open_graph("""
        mask:
          node: roto
          image: source
          curves:
          - {part: a, frame: 0, points: [[0.1, 0.2], [0.3, 0.2], [0.2, 0.6]], feather: 0.1}
          - {part: a, frame: 2, points: [[0.5, 0.2], [0.7, 0.2], [0.6, 0.6]], feather: 0.1}
    """)
    driver.click(driver.get_node_position("mask"))
    driver.click(driver.get_setting_row("curves").tool_button)
    driver.press_keys("Right")
    driver.wait_for_preview()
    driver.drag_mouse(driver.get_image_position(0.4, 0.6), driver.get_image_position(0.4, 0.9))
    _, curve, _ = driver.editor.planner.plan.steps["mask"].settings["curves"]
    assert (curve.frame, curve.feather) == (1, 0.1)
    assert np.allclose(curve.points, [(0.3, 0.2), (0.5, 0.2), (0.4, 0.9)], atol=0.01)
