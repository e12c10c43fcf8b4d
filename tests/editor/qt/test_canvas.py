from itertools import combinations

import numpy as np
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication

from nodeflow.editor.layout import stored_layout
from nodeflow.editor.layout.auto_layout import NODE_SPACING, NODE_WIDTH
from nodeflow.graph.serialization import loads
from support.gui_driver import Modifier

BLUR_AND_GRADE = """
    blur: {node: blur, picture: source.image, radius: 0.05}
    grade: {node: colour_grade, image: blur.picture}
    """


def test_invalid_connection_is_rejected_with_error_message(open_graph):
    driver = open_graph(BLUR_AND_GRADE + "invert: {node: invert_matte}")
    original = driver.graph_yaml
    driver.drag_mouse(
        driver.get_output_position("source.image"), driver.get_input_position("invert.matte")
    )
    assert (
        driver.status_message == "Output 'image' has type Image, but input 'matte' expects Matte."
    )
    driver.drag_mouse(
        driver.get_output_position("grade.image"), driver.get_input_position("blur.picture")
    )
    assert driver.status_message == "The wire would create a cycle: 'grade' depends on 'blur'."
    assert driver.graph_yaml == original
    assert all(wire.isVisible() for wire in driver.canvas.wires.values())


def test_socket_colour_matches_resolved_port_type(open_graph):
    driver = open_graph("""
        key: {node: chroma_key, image: source}
        soft: {node: blur, picture: key.matte}
        invert: {node: invert_matte, matte: soft}
        """)
    nodes = driver.canvas.nodes
    assert (
        nodes["soft"].output_sockets["picture"].colour
        == nodes["key"].output_sockets["matte"].colour
    )
    assert (
        nodes["soft"].output_sockets["picture"].colour
        != nodes["source"].output_sockets["image"].colour
    )


def test_wire_dropped_on_empty_canvas_lists_compatible_nodes(open_graph):
    driver = open_graph()
    driver.drag_mouse(
        driver.get_output_position("source.image"),
        driver.get_output_position("source.image") + QPoint(150, 0),
    )
    assert {"blur", "diffuse", "write"} <= set(driver.search_popup.node_types)
    assert not {"invert_matte", "read"} & set(driver.search_popup.node_types)
    driver.type_text("(")
    driver.press_keys("Esc")
    assert list(driver.graph.nodes) == ["source"]


def test_dragging_wire_from_input_reconnects_or_disconnects_it(open_graph):
    driver = open_graph(BLUR_AND_GRADE + "other: {node: blur}")
    driver.drag_mouse(
        driver.get_input_position("grade.image"), driver.get_input_position("other.picture")
    )
    assert (driver.get_node_values("grade"), driver.get_node_values("other")) == (
        {},
        {"picture": "blur.picture"},
    )
    driver.drag_mouse(
        driver.get_input_position("other.picture"),
        driver.get_node_position("source") - QPoint(150, 0),
    )
    assert driver.get_node_values("other") == {}


def test_cut_gesture_and_delete_key_remove_wires(open_graph):
    driver = open_graph(BLUR_AND_GRADE)
    midpoint, offset = driver.get_wire_midpoint("grade.image"), QPoint(0, 40)
    driver.drag_mouse(
        midpoint - offset,
        midpoint + offset,
        modifiers=Modifier.AltModifier | Modifier.ShiftModifier,
    )
    assert driver.get_node_values("grade") == {}
    driver.click(driver.get_wire_midpoint("blur.picture"))
    driver.press_keys("Del")
    assert driver.get_node_values("blur") == {"radius": "0.05"}


def test_node_dragged_onto_wire_is_inserted_and_delete_restores_wire(open_graph):
    driver = open_graph(BLUR_AND_GRADE + "crop: {node: crop}")
    driver.drag_mouse(driver.get_node_position("crop"), driver.get_wire_midpoint("grade.image"))
    assert driver.get_node_values("crop") == {"picture": "blur.picture"}
    assert driver.get_node_values("grade") == {"image": "crop.picture"}
    rects = [item.sceneBoundingRect() for item in driver.canvas.nodes.values()]
    assert not any(first.intersects(second) for first, second in combinations(rects, 2))
    driver.press_keys("Del")
    assert driver.get_node_values("grade") == {"image": "blur.picture"}


def test_palette_search_result_dropped_on_wire_is_inserted(open_graph):
    driver = open_graph(BLUR_AND_GRADE)
    palette = driver.editor_page.node_palette
    driver.click(palette.search_field)
    driver.type_text("title")
    assert palette.node_types == ["text"]
    driver.drop_data(
        driver.get_wire_midpoint("grade.image"), palette.tree.mimeData([palette.tree.currentItem()])
    )
    assert driver.get_node_values("grade") == {"image": "text.image"}


def test_new_node_connects_to_selected_node(open_graph):
    driver = open_graph("key: {node: chroma_key, image: source}")
    driver.click(driver.get_node_position("key"))
    driver.add_node("with alpha", 420, 0)
    assert driver.get_node_values("with_alpha")["matte"] == "key.matte"
    assert driver.wait_for_preview().shape == (72, 128, 4)


def test_bypassed_node_outputs_its_input_unchanged(open_graph):
    driver = open_graph(BLUR_AND_GRADE)
    driver.double_click(driver.get_node_position("source"))
    source_image = driver.wait_for_preview()
    driver.double_click(driver.get_node_position("blur"))
    assert not np.array_equal(driver.wait_for_preview(), source_image)
    driver.press_keys("M")
    assert driver.get_node_values("blur")["bypass"] == "true"
    assert np.array_equal(driver.wait_for_preview(), source_image)


def test_replace_lists_compatible_nodes_and_preserves_connections(open_graph):
    driver = open_graph(BLUR_AND_GRADE)
    driver.click(driver.get_node_position("blur"))
    driver.press_keys("R")
    assert "invert_matte" not in driver.search_popup.node_types
    driver.type_text("diffuse")
    driver.press_keys("Return")
    assert driver.graph.nodes["blur"].node_type == "diffuse"
    assert (driver.get_node_values("blur"), driver.get_node_values("grade")) == (
        {"image": "source.image"},
        {"image": "blur.image"},
    )


def test_clipboard_round_trips_nodes_as_yaml(open_graph):
    driver = open_graph(BLUR_AND_GRADE)
    driver.drag_mouse(
        driver.get_node_position("blur") - QPoint(80, 30),
        driver.get_node_position("grade") + QPoint(20, 20),
    )
    driver.press_keys("Ctrl+C")
    assert list(loads(QApplication.clipboard().text()).nodes) == ["blur", "grade"]
    driver.press_keys("Ctrl+V")
    assert driver.workspace.selection == ["blur2", "grade2"]
    assert driver.get_node_values("blur2") == {"picture": "source.image", "radius": "0.05"}
    assert driver.get_node_values("grade2") == {"image": "blur2.picture"}
    QApplication.clipboard().setText("Plain text")
    driver.press_keys("Ctrl+V")
    assert "not a graph" in driver.status_message


def test_backdrop_moves_contained_nodes_and_note_text_is_editable(open_graph):
    driver = open_graph(BLUR_AND_GRADE)
    original = stored_layout.get_positions(driver.workspace.scope)
    driver.click(driver.get_node_position("grade"))
    driver.press_keys("Shift+B", "Esc", "F")
    driver.drag_mouse(
        driver.get_node_position("~1"), driver.get_node_position("~1") + QPoint(60, 10)
    )
    moved = stored_layout.get_positions(driver.workspace.scope)
    assert moved["blur"] == original["blur"]
    assert np.allclose(np.subtract(moved["grade"], original["grade"]), (60, 10), atol=1)
    driver.press_keys("N")
    driver.click(driver.get_widget_position(driver.editor_page.inspector, 0.5, 0.08))
    driver.press_keys("Ctrl+A")
    driver.type_text("Check the <b>edge")
    assert stored_layout.get_notes(driver.graph)["~2"].text == "Check the <b>edge"


def test_installed_subgraph_is_copied_on_structural_edit_only(driver):
    driver.workspace.open("soften")
    driver.double_click(driver.get_node_position("look"))
    driver.click(driver.get_node_position("blur"))
    driver.fill_field(driver.get_setting_row("radius").field.line_edit, "0.07")
    assert driver.graph.nodes["look"].values["blur.radius"] == "0.07"
    assert not driver.graph.graphs
    driver.click(driver.get_node_position("grade"))
    driver.press_keys("Del")
    assert driver.graph.graphs["my-diffuse"].outputs == {"image": "blur.picture"}
    assert driver.wait_for_preview().shape == (72, 128, 3)


def test_node_items_display_thumbnail_timing_and_error(open_graph):
    driver = open_graph(BLUR_AND_GRADE + "title: {node: text, image: grade, font: missing.ttf}")
    nodes = driver.canvas.nodes
    driver.wait_until(
        lambda: (
            nodes["title"].error_text and nodes["source"].thumbnail and nodes["blur"].timing_text
        )
    )
    assert "missing.ttf" in nodes["title"].error_text
    assert nodes["source"].thumbnail.image.shape == (72, 128, 3)
    assert nodes["blur"].timing_text.removesuffix(" at first").endswith("s")
    assert not nodes["blur"].error_text


def test_nodes_added_at_same_position_are_spaced_horizontally(open_graph):
    driver = open_graph()
    driver.click(driver.get_node_position("source"))
    for node_type in "blur", "crop":
        driver.add_node(node_type, 90, 40)
    x_positions = [x for x, _ in stored_layout.get_positions(driver.workspace.scope).values()]
    assert np.diff(x_positions).tolist() == [NODE_WIDTH + NODE_SPACING] * 2


def test_subtitle_omits_node_type_equal_to_node_name(open_graph):
    driver = open_graph(
        "blur: {node: blur, picture: source}\ndiffuse: {node: diffuse, image: blur}"
    )
    assert [item.subtitle for item in driver.canvas.nodes.values()] == ["read", "", "▸ subgraph"]


def test_selecting_node_dims_wires_of_other_nodes(open_graph):
    driver = open_graph("a: {node: blur, picture: source}\nb: {node: blur, picture: a}")
    driver.click(driver.get_node_position("b"))
    wires = driver.canvas.wires
    assert wires["a", "picture"].opacity() < wires["b", "picture"].opacity() == 1
