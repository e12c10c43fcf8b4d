"""Tests of the tools that edit a setting by drawing in the viewport."""

import numpy as np
import pytest

from support.block_video import detect_frame_index
from support.gui_driver import RIGHT_BUTTON

PLUGIN_SOURCE = """
import numpy as np
import nodeflow as nf

@nf.node
def create_yaw_pose(image: nf.Image) -> nf.Pose:
    return nf.Pose(np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0.0]]), 1)

@nf.node
def annotate_image(
    image: nf.Image, pose: nf.Pose, *,
    anchor: nf.Anchor | None = None, strokes: nf.Strokes = (), curves: nf.Roto = (),
) -> nf.Image:
    return 255 - image
"""
ANNOTATION_NODES = """
pose: {node: create_yaw_pose, image: source}
annotate: {node: annotate_image, image: source, pose: pose}"""


@pytest.fixture
def plugin(driver, tmp_path):
    (tmp_path / "extra.py").write_text(PLUGIN_SOURCE)
    return driver.workspace.load_plugin(tmp_path / "extra.py").module


def test_anchor_tool_sets_world_direction_in_one_undo_step(plugin, open_graph):
    driver = open_graph(ANNOTATION_NODES)
    driver.click(driver.get_node_position("annotate"))
    driver.wait_for_preview()
    driver.drag_mouse(
        driver.get_image_position(0.2, 0.2),
        driver.get_image_position(0.7, 0.6),
        driver.get_image_position(0.5, 0.5),
    )
    assert np.allclose(
        np.array(driver.get_node_values("annotate")["anchor"], float), (90, 0), atol=0.1
    )
    assert len(driver.workspace.document.undo_stack) == 1


def test_colour_tool_samples_input_pixel(open_graph):
    driver = open_graph("title: {node: text, image: source, size: 1}")
    driver.click(driver.get_node_position("title"))
    driver.click(driver.get_setting_row("colour").tool_button)
    driver.wait_for_preview()
    driver.click(driver.get_image_position(0.1, 0.5))
    assert driver.get_setting_row("colour").field.line_edit.text() == "#e63c1e"


def test_stroke_tool_draws_and_erases_strokes(plugin, open_graph):
    driver = open_graph(ANNOTATION_NODES)
    driver.click(driver.get_node_position("annotate"))
    driver.click(driver.get_setting_row("strokes").tool_button)
    driver.press_keys("Right")
    assert detect_frame_index(driver.wait_for_preview()) == 1
    driver.drag_mouse(driver.get_image_position(0.1, 0.5), driver.get_image_position(0.3, 0.5))
    driver.drag_mouse(driver.get_image_position(0.7, 0.2), driver.get_image_position(0.7, 0.8))
    driver.click(driver.get_image_position(0.2, 0.5), RIGHT_BUTTON)
    (stroke,) = driver.editor.planner.plan.steps["annotate"].settings["strokes"]
    assert stroke.frame == 1
    assert np.allclose(stroke.points[-1], (0.7, 0.8), atol=0.01)
    driver.press_keys("Esc")
    assert driver.player.output == ""


def test_draw_menu_activates_roto_tool_inside_group(plugin, open_graph):
    driver = open_graph(ANNOTATION_NODES)
    driver.click(driver.get_node_position("annotate"))
    driver.press_keys("Ctrl+G")
    menu = driver.viewer.draw_button.menu()
    menu.popup(driver.get_widget_position(driver.viewer.draw_button, 0))
    (action,) = (entry for entry in menu.actions() if entry.text() == "group / annotate: curves")
    driver.click(menu.mapToGlobal(menu.actionGeometry(action).center()))
    driver.activate_window()
    driver.fill_field(driver.viewer.tool_options.fields["part"].text_edit, "arm")
    driver.click(driver.get_timeline_position(3))
    driver.wait_for_preview()
    driver.drag_mouse(
        *(
            driver.get_image_position(*point)
            for point in [(0.2, 0.2), (0.6, 0.2), (0.6, 0.8), (0.2, 0.8)]
        )
    )
    (curve,) = driver.editor.planner.plan.steps["group.annotate"].settings["curves"]
    assert (curve.part, curve.frame, len(curve.points)) == ("arm", 3, 4)
    assert driver.viewer.timeline.keyframes == [3]


def test_roto_tool_edits_existing_curve(plugin, open_graph):
    curve = "{part: arm, frame: 0, points: [[0.2, 0.2], [0.6, 0.2], [0.6, 0.8]]}"
    driver = open_graph(f"{ANNOTATION_NODES.removesuffix('}')}, curves: [{curve}]}}")
    driver.click(driver.get_node_position("annotate"))
    driver.click(driver.get_setting_row("curves").tool_button)
    driver.wait_for_preview()
    driver.drag_mouse(driver.get_image_position(0.6, 0.2), driver.get_image_position(0.8, 0.2))
    (moved,) = driver.editor.planner.plan.steps["annotate"].settings["curves"]
    assert np.allclose(moved.points[1], (0.8, 0.2), atol=0.01)


def test_roto_tool_shows_node_input_after_trim_and_crop(plugin, open_graph):
    driver = open_graph("""
        trimmed: {node: trim, clip: source, start: 4}
        cropped: {node: crop, picture: trimmed, right: 0.25}
        pose: {node: create_yaw_pose, image: cropped}
        annotate: {node: annotate_image, image: cropped, pose: pose}
        """)
    driver.click(driver.get_node_position("annotate"))
    driver.click(driver.get_setting_row("curves").tool_button)
    assert (detect_frame_index(driver.wait_for_preview()), driver.wait_for_preview().shape) == (
        4,
        (72, 96, 3),
    )


def test_roto_keyframes_appear_only_on_matching_timeline(plugin, open_graph):
    curves = "[{part: arm, frame: 5, points: [[0.2, 0.2], [0.6, 0.2], [0.6, 0.8]]}]"
    trim = "trimmed: {node: trim, clip: annotate, start: 4}"
    driver = open_graph(f"{ANNOTATION_NODES.removesuffix('}')}, curves: {curves}}}\n{trim}")
    driver.wait_for_preview()
    assert driver.viewer.timeline.keyframes == []
    driver.double_click(driver.get_node_position("annotate"))
    assert driver.viewer.timeline.keyframes == [5]
