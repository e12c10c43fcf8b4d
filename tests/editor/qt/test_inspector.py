import pytest
from PySide6.QtWidgets import QLabel

from support.gui_driver import Modifier


@pytest.fixture
def title_driver(open_graph):
    """A driver with a `text` node named `title` selected."""
    driver = open_graph("title: {node: text, image: source}\nblur: {node: blur, picture: title}")
    driver.click(driver.get_node_position("title"))
    return driver


def test_fields_edit_every_setting_type(title_driver):
    driver = title_driver
    assert driver.get_setting_row("text").field.text_edit.toPlainText() == "Title"
    driver.fill_field(driver.get_setting_row("colour").field.line_edit, "#00ff00")
    driver.select_option(driver.get_setting_row("align").field.combo_box, "left")
    driver.fill_field(driver.get_setting_row("position").field.line_edit, "[0.1, 0.2]")
    driver.click(driver.get_widget_position(driver.get_setting_row("weight").field.slider, 0.01))
    driver.click(driver.get_setting_row("text").field.text_edit)
    driver.press_keys("Ctrl+A")
    driver.type_text("no")
    driver.press_keys("Shift+Return")
    driver.type_text("1:30")
    driver.press_keys("Return")
    assert driver.editor.planner.plan.steps["title"].settings == {
        "colour": (0, 255, 0),
        "align": "left",
        "position": (0.1, 0.2),
        "weight": 100,
        "text": "no\n1:30",
    }
    driver.click(driver.get_setting_row("weight").reset_button)
    assert "weight" not in driver.get_node_values("title")
    driver.click(driver.get_node_position("source"))
    driver.click(driver.get_widget_position(driver.get_setting_row("loop").field.check_box, 0.3))
    assert driver.get_node_values("source")["loop"] == "true"


def test_out_of_range_value_shows_error_in_setting_row(title_driver):
    driver = title_driver
    driver.fill_field(driver.get_setting_row("opacity").field.line_edit, "7")
    texts = [
        label.text()
        for label in driver.get_setting_row("opacity").findChildren(QLabel)
        if label.isVisible()
    ]
    assert "'opacity' cannot be '7': it must be from 0 to 1." in texts
    assert "The opacity of the text, from 0 to 1." in texts
    assert not driver.workspace.document.is_modified


def test_keyframes_appear_on_timeline_and_field_shows_interpolated_value(title_driver):
    driver = title_driver
    driver.wait_for_preview()
    driver.click(driver.get_setting_row("opacity").keyframe_button)
    driver.click(driver.get_timeline_position(10))
    driver.fill_field(driver.get_setting_row("opacity").field.line_edit, "0")
    assert driver.get_node_values("title")["opacity"] == {"keyframes": {"0": "1", "10": "0"}}
    assert driver.viewer.timeline.keyframes == [0, 10]
    driver.click(driver.get_timeline_position(5))
    assert driver.get_setting_row("opacity").field.line_edit.text() == "0.5"
    driver.drag_mouse(driver.get_timeline_position(10), driver.get_timeline_position(0))
    assert driver.status_message == "'opacity' has a keyframe on frame 0 already."
    driver.drag_mouse(driver.get_timeline_position(10), driver.get_timeline_position(8))
    assert driver.get_node_values("title")["opacity"] == {"keyframes": {"0": "1", "8": "0"}}
    driver.press_keys("Home", "Ctrl+Right")
    driver.click(driver.get_setting_row("opacity").keyframe_button)
    assert driver.viewer.timeline.keyframes == [0]


def test_rename_updates_connections_and_rejects_duplicate_name(title_driver):
    driver = title_driver
    for name in "blur", "caption":
        driver.press_keys("F2")
        driver.type_text(name)
        driver.press_keys("Return")
    assert driver.window.status_bar.history[-1] == "The name 'blur' is already in use."
    assert driver.get_node_values("blur") == {"picture": "caption"}
    assert driver.workspace.selection == ["caption"]


def test_save_commits_pending_text_input(title_driver, tmp_path):
    driver = title_driver
    driver.click(driver.get_setting_row("text").field.text_edit)
    driver.press_keys("Ctrl+A")
    driver.type_text("dm x")  # These letters are also keyboard shortcuts.
    driver.press_keys("Ctrl+S")
    assert "text: dm x" in (tmp_path / "graph.yaml").read_text()


def test_selection_change_commits_pending_input_to_previous_node(title_driver):
    driver = title_driver
    driver.click(driver.get_setting_row("size").field.line_edit)
    driver.press_keys("Ctrl+A")
    driver.type_text("0.4")
    driver.click(driver.get_node_position("blur"))
    assert driver.get_node_values("title")["size"] == "0.4"
    assert driver.workspace.selection == ["blur"]
    driver.click(driver.get_node_position("title"), modifiers=Modifier.ShiftModifier)
    assert driver.find_button("Group")


def test_document_text_is_not_rendered_as_html(open_graph):
    markup = "<img src=x><b>bold</b>"
    driver = open_graph(
        f"unknown: {{node: '{markup}', '{markup}': 1}}", f"parameters: {{p: {{help: '{markup}'}}}}"
    )
    for _ in range(2):
        labels = [label for label in driver.window.findChildren(QLabel) if markup in label.text()]
        assert labels
        assert {label.textFormat().name for label in labels} == {"PlainText"}
        driver.click(driver.get_node_position("unknown"))
    assert "&lt;img src=x&gt;" in driver.canvas.nodes["unknown"].toolTip()


@pytest.mark.parametrize(
    "node",
    [
        "{node: blur, picture: source, radius: $softness}",
        "{node: diffuse, image: source, blur.radius: $softness}",
        "{node: group, image: source, size: $softness}",
    ],
)
def test_reset_of_exposed_setting_restores_node_default(open_graph, node):
    extra_sections = """
        parameters: {softness: {default: 0.1}}
        graphs:
          group:
            parameters: {size: {optional: true}}
            inputs: {image: {}}
            nodes: {blur: {node: blur, picture: $image, radius: $size}}
            outputs: {image: blur.picture}
        """
    driver = open_graph(f"effect: {node}", extra_sections)
    driver.click(driver.get_setting_row("softness").reset_button)
    assert driver.graph.parameters["softness"].default == "0.02"
    assert not driver.editor.planner.plan.missing_parameters
    assert not driver.get_setting_row("softness").reset_button.isVisible()


def test_keyframe_button_reports_that_node_requires_clip(open_graph):
    driver = open_graph("fill: {node: solid, width: 64}\nmove: {node: transform, picture: fill}")
    driver.workspace.set_selection(["move"])
    row = driver.get_setting_row("scale")
    driver.click(row.keyframe_button)
    assert row._error_label.text().endswith("its frames. Connect a clip to 'fill.like'.")
    assert not driver.workspace.document.is_modified
