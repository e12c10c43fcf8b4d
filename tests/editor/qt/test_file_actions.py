"""Tests that opening, saving and autosave do not lose data."""

import os
import shutil

import pytest
from PIL import Image
from PySide6.QtWidgets import QFileDialog

from nodeflow.graph.serialization import load

PLUGIN_TEMPLATE = """
import nodeflow

@nodeflow.node
def fill_constant(image: nodeflow.Image, *, {setting}: int = {default}) -> nodeflow.Image:
    return image * 0 + {setting}
"""


@pytest.fixture
def modified_driver(open_graph):
    driver = open_graph()
    driver.add_node("blur", 300, 0)
    return driver


@pytest.mark.parametrize(
    ("reply", "is_closed", "is_saved"),
    [("Cancel", False, False), ("Discard", True, False), ("Save", True, True)],
)
def test_close_prompts_to_save_unsaved_changes(
    modified_driver, tmp_path, reply, is_closed, is_saved
):
    assert modified_driver.window.windowTitle() == "graph* - nodeflow"
    prompts = modified_driver.answer_next_dialog(reply)
    modified_driver.press_keys("Ctrl+Q")
    assert prompts == ["Save changes to graph?"]
    assert modified_driver.window.isVisible() != is_closed
    assert ("blur" in load(tmp_path / "graph.yaml").nodes) == is_saved


def test_autosave_is_recoverable_only_after_its_lock_is_released(
    modified_driver, start_editor, tmp_path
):
    modified_driver.wait_until(lambda: list(tmp_path.glob(".state/recovery/*.json")))
    with pytest.raises(StopIteration):
        start_editor().find_button("Recover graph")
    modified_driver.window.file_actions.autosave._lock.unlock()  # Simulates process exit.
    new_driver = start_editor()
    new_driver.click(new_driver.find_button("Recover graph"))
    assert new_driver.graph_yaml == modified_driver.graph_yaml
    new_driver.press_keys("Ctrl+S")
    assert "blur" in load(tmp_path / "graph.yaml").nodes
    assert not list(tmp_path.glob(".state/recovery/*.json"))


def test_failed_save_preserves_file_and_unsaved_changes(modified_driver, tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError("No space left on device")

    original = (tmp_path / "graph.yaml").read_text()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    prompts = modified_driver.answer_next_dialog("OK")
    modified_driver.press_keys("Ctrl+S")
    assert prompts == ["No space left on device"]
    assert [file.read_text() for file in tmp_path.glob("graph*")] == [original]
    assert modified_driver.workspace.document.is_modified


def test_save_does_not_overwrite_external_changes_without_confirmation(modified_driver, tmp_path):
    (file := tmp_path / "graph.yaml").write_text("nodeflow: 1\n")
    os.utime(file, (0, 0))
    modified_driver.answer_next_dialog("No")
    modified_driver.press_keys("Ctrl+S")
    assert file.read_text() == "nodeflow: 1\n"


def test_invalid_yaml_is_rejected_with_line_number(driver, tmp_path):
    (tmp_path / "invalid.yaml").write_text("nodeflow: 1\nnodes:\n\tsource: {node: read}\n")
    prompts = driver.answer_next_dialog("OK")
    driver.drop_data(driver.window.start_page, tmp_path / "invalid.yaml")
    assert "invalid.yaml:3" in prompts[0]


def test_node_from_missing_plugin_keeps_values_wires_and_comments(open_graph, tmp_path):
    driver = open_graph("""
        # Third-party node.
        glow: {node: glow, package: nodeflow-glow, image: source.image, radius: 010, mode: no}
        blur: {node: blur, picture: glow.halo}
        """)
    original = dict(driver.get_node_values("glow"))
    assert set(driver.canvas.wires) == {("glow", "image"), ("blur", "picture")}
    assert "'nodeflow-glow', which is not installed" in driver.canvas.nodes["glow"].error_text
    driver.drag_mouse(driver.get_node_position("glow"), driver.get_canvas_position(200, -60))
    driver.press_keys("Ctrl+S")
    assert load(tmp_path / "graph.yaml").nodes["glow"].values == original
    assert "# Third-party node." in (tmp_path / "graph.yaml").read_text()


def test_relative_paths_stay_valid_after_save_as_undo_and_directory_move(
    driver, input_video, tmp_path
):
    (tmp_path / "project/graphs").mkdir(parents=True)
    shutil.copy(input_video, tmp_path / "project/é 100%: [1].mkv")
    driver.workspace.open("soften")
    driver.answer_next_dialog(tmp_path / "project/first.yaml")
    driver.press_keys("Ctrl+S")
    driver.drop_data(driver.viewer.viewport, tmp_path / "project/é 100%: [1].mkv")
    driver.add_node("blur", 0, 200)
    driver.answer_next_dialog(tmp_path / "project/graphs/second.yaml")
    driver.press_keys("Ctrl+Shift+S", "Ctrl+Z", "Ctrl+S")
    assert driver.graph.parameters["input"].default == "../é 100%: [1].mkv"
    (tmp_path / "project").rename(tmp_path / "moved")
    driver.workspace.open(tmp_path / "moved/graphs/second.yaml")
    assert driver.wait_for_preview().shape == (72, 128, 3)


def test_window_activation_detects_newly_created_input_file(
    open_graph, start_editor, input_video, tmp_path
):
    driver = open_graph("late: {node: read, path: late.mkv}")
    assert "late.mkv" in driver.wait_for_preview()
    start_editor()
    shutil.copy(input_video, tmp_path / "late.mkv")
    driver.activate_window()
    assert driver.wait_for_preview().shape == (72, 128, 3)


def test_single_file_plugin_reloads_when_file_changes(open_graph, tmp_path):
    driver, file = (
        open_graph("fill: {node: fill_constant, image: source}"),
        tmp_path / "single_file.py",
    )
    file.write_text(PLUGIN_TEMPLATE.format(setting="intensity", default=7))
    driver.window.file_actions.load_plugin(file)
    driver.click(driver.get_node_position("fill"))
    assert driver.wait_for_preview().max() == 7
    file.write_text("def (")
    driver.wait_until(lambda: "SyntaxError" in driver.status_message)
    assert driver.get_node_values("fill") == {"image": "source"}
    (temporary_path := tmp_path / "temporary").write_text(
        PLUGIN_TEMPLATE.format(setting="grey", default=9)
    )
    temporary_path.replace(file)
    driver.wait_until(lambda: "grey" in driver.editor_page.inspector.rows)
    assert driver.wait_for_preview().max() == 9
    assert "fill_constant" in driver.editor_page.node_palette.node_types


def test_start_page_lists_plugin_graph_and_reports_plugin_error(driver, registry, tmp_path):
    graph_path = shutil.copy(registry.graphs["soften"], tmp_path / "third-party.yaml")
    plugin_source = (
        f"import nodeflow\nnodeflow_graphs = nodeflow.hookimpl(lambda: [r'{graph_path}'])"
    )
    for name, text in ("valid", plugin_source), ("broken", "import missing_module"):
        (tmp_path / f"{name}.py").write_text(text)
        driver.window.file_actions.load_plugin(tmp_path / f"{name}.py")
    assert list(driver.window.start_page.template_cards) == ["soften", "third-party"]
    assert "No module named 'missing_module'" in driver.status_message


@pytest.mark.parametrize(
    ("answer", "expected"), [("Yes", {"input": "%05d.png"}), ("No", {"image": "00001.png"})]
)
def test_importing_numbered_image_offers_sequence(
    open_graph, tmp_path, monkeypatch, answer, expected
):
    for index in range(3):
        Image.new("RGB", (16, 16)).save(tmp_path / f"{index:05}.png")
    driver = open_graph("", "parameters: {input: {optional: true}, image: {optional: true}}")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (f"{tmp_path}/00001.png", ""))
    prompts = driver.answer_next_dialog(answer)
    driver.press_keys("Ctrl+I")
    assert prompts == ["00001.png is one of 3 numbered images. Import them all as a sequence?"]
    parameters = driver.graph.parameters
    assert {name: entry.default for name, entry in parameters.items() if entry.default} == expected
