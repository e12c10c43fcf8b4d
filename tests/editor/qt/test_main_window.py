"""End-to-end tests of the main window, from the start page to a saved file."""

import threading
from queue import SimpleQueue

import numpy as np
from PySide6.QtWidgets import QApplication, QFileDialog, QToolButton

import nodeflow
from nodeflow import Clip
from nodeflow.editor.preview import planner
from nodeflow.editor.qt.main_window import MainWindow
from nodeflow.graph.serialization import load
from nodeflow_nodes import media
from support.gui_driver import Modifier


def test_interactively_built_graph_renders_same_frames_as_preview(driver, input_video, tmp_path):
    driver.click(driver.find_button("New empty graph"))
    driver.drop_data(driver.get_canvas_position(-350, -100), input_video)
    driver.click(driver.get_canvas_position(0, 140))
    driver.add_node("blur", -150, -100)
    driver.drag_mouse(
        driver.get_output_position("take.image"), driver.get_input_position("blur.picture")
    )
    slider = driver.get_setting_row("radius").field.slider
    driver.drag_mouse(*(driver.get_widget_position(slider, x) for x in (0.1, 0.2, 0.4, 0.3)))
    driver.drag_mouse(
        driver.get_output_position("blur.picture"), driver.get_canvas_position(0, -50)
    )
    driver.type_text("text")
    driver.press_keys("Return")
    driver.fill_field(driver.get_setting_row("text").field.text_edit, "Hi: #1 $input")
    driver.wait_for_preview()
    driver.drag_mouse(driver.get_image_position(0.5, 0.3), driver.get_image_position(0.25, 0.75))
    driver.click(driver.get_setting_row("size").keyframe_button)
    driver.click(driver.get_timeline_position(8))
    driver.fill_field(driver.get_setting_row("size").field.line_edit, "0.5")
    driver.add_node("write", 300, -100)
    expected_yaml, step_count = driver.graph_yaml, len(driver.workspace.document.undo_stack)
    assert step_count == 10  # The slider drag and the title drag are one undo step each.

    driver.move_mouse(driver.get_canvas_position(0, 140))
    driver.press_keys(*["Ctrl+Z"] * step_count)
    assert driver.graph_yaml == "nodeflow: 1\n"
    assert not driver.canvas.nodes
    driver.press_keys(*["Ctrl+Shift+Z"] * step_count)
    assert driver.graph_yaml == expected_yaml

    preview_frames = []
    driver.press_keys("Home")
    for _ in range(12):
        preview_frames.append(driver.wait_for_preview())
        driver.press_keys("Right")
    driver.answer_next_dialog(tmp_path / "saved.yaml")
    driver.press_keys("Ctrl+S")
    nodeflow.run(tmp_path / "saved.yaml", output=tmp_path / "out" / "%02d.png")
    rendered_frames = list(nodeflow.iterate("convert", input=tmp_path / "out"))
    assert np.array_equal(rendered_frames, preview_frames)
    assert not np.array_equal(
        preview_frames[0], next(nodeflow.iterate("convert", input=input_video))
    )


def test_template_uses_demo_footage_until_video_is_dropped(driver, input_video, tmp_path):
    assert list(driver.window.start_page.template_cards) == ["soften"]
    driver.click(driver.window.start_page.template_cards["soften"])
    demo_frame = driver.wait_for_preview()
    assert demo_frame.shape == (72, 128, 3)
    assert "demo.mkv" not in driver.graph_yaml
    assert not driver.workspace.document.is_modified
    driver.drop_data(driver.viewer.viewport, input_video)
    assert driver.graph.parameters["input"].default == str(input_video)
    assert driver.wait_for_preview().mean() > demo_frame.mean() + 30


def test_new_graph_resets_frame_index_and_inspector(driver):
    driver.workspace.open("soften")
    driver.wait_for_preview()
    driver.press_keys("End", "Ctrl+N")
    assert (driver.player.frame, driver.editor_page.inspector.rows) == (0, {})


def test_video_dropped_on_start_page_opens_default_template(driver, input_video, monkeypatch):
    monkeypatch.setattr("nodeflow.editor.qt.files.actions.DEFAULT_TEMPLATE", "soften")
    driver.drop_data(driver.window.start_page, input_video)
    assert driver.graph.parameters["input"].default == str(input_video)
    assert driver.wait_for_preview().shape == (72, 128, 3)


def test_import_video_sets_template_input_or_adds_reader(driver, input_video, monkeypatch):
    monkeypatch.setattr("nodeflow.editor.qt.files.actions.DEFAULT_TEMPLATE", "soften")
    driver.answer_next_dialog(input_video)
    driver.click(driver.find_button("Import video…"))
    assert driver.graph.parameters["input"].default == str(input_video)
    driver.answer_next_dialog("Discard")
    driver.press_keys("Ctrl+N")
    driver.activate_window()
    driver.answer_next_dialog(input_video)
    driver.press_keys("Ctrl+I")
    assert list(driver.graph.nodes) == driver.workspace.selection == ["take"]
    assert driver.wait_for_preview().shape == (72, 128, 3)


def test_exposed_group_settings_become_command_line_options(open_graph, cli, tmp_path):
    driver = open_graph("""
        blur: {node: blur, picture: source}
        title: {node: text, image: blur}
        write: {node: write, picture: title, path: out.mkv}
        """)
    driver.click(driver.get_node_position("blur"))
    driver.click(driver.get_node_position("title"), modifiers=Modifier.ShiftModifier)
    driver.press_keys("Ctrl+G")
    assert list(driver.canvas.nodes) == ["source", "write", "group"]
    driver.double_click(driver.get_node_position("group"))
    for node, setting in ("blur", "radius"), ("title", "text"):
        driver.click(driver.get_node_position(node))
        driver.click(driver.get_setting_row(setting).expose_button)
    driver.move_mouse(driver.get_node_position("blur"))
    driver.press_keys("Esc", "Esc", "Ctrl+S")
    assert driver.workspace.scope.path == ()
    assert list(load(tmp_path / "graph.yaml").parameters) == ["radius", "text"]
    assert cli("run graph.yaml --radius 0 --text ''").code == 0
    frames = [
        next(nodeflow.iterate("convert", input=path))
        for path in ("out.mkv", driver.get_node_values("source")["path"])
    ]
    assert np.array_equal(*frames)


def test_dock_layout_and_recent_files_persist_after_restart(start_editor, tmp_path):
    first = start_editor()
    first.workspace.open("soften")
    first.answer_next_dialog(tmp_path / "R&D.yaml")
    first.press_keys("Ctrl+S")
    first.editor_page.docks[0].toggleViewAction().trigger()
    first.move_mouse(first.viewer.viewport)
    first.press_keys("Ctrl+Space")
    assert not first.canvas.isVisible()
    first.press_keys("Ctrl+Q")
    second = start_editor()
    second.click(second.find_button("RD.yaml"))
    QApplication.processEvents()
    assert second.workspace.document.path == tmp_path / "R&D.yaml"
    assert [dock.isVisible() for dock in second.editor_page.docks] == [False, True, True]


def test_import_video_shortcut_works_on_start_page(driver, input_video, monkeypatch):
    monkeypatch.setattr("nodeflow.editor.qt.files.actions.DEFAULT_TEMPLATE", "soften")
    driver.answer_next_dialog(input_video)
    driver.press_keys("Ctrl+I")
    assert driver.workspace.document.title == "soften"
    assert driver.graph.parameters["input"].default == str(input_video)


def test_start_page_sidebar_stays_fixed_while_templates_scroll(driver):
    start_page, button = driver.window.start_page, driver.find_button("New empty graph")
    start_page.template_panel.widget().setMinimumHeight(3000)
    positions = [
        driver.get_widget_position(widget, 0)
        for widget in (button, start_page.template_cards["soften"])
    ]
    start_page.template_panel.verticalScrollBar().setValue(1000)
    assert driver.get_widget_position(button, 0) == positions[0]
    assert (
        driver.get_widget_position(start_page.template_cards["soften"], 0).y()
        == positions[1].y() - 1000
    )


def test_initial_window_size_reserves_space_for_title_bar(driver, registry):
    window = MainWindow(registry)
    assert window.height() < window.screen().availableSize().height() - 30
    window.close()


def test_canvas_regains_focus_after_dialog(open_graph):
    driver = open_graph("blur: {node: blur, picture: source}")
    driver.click(driver.get_node_position("blur"))
    driver.fill_field(driver.get_setting_row("radius").field.line_edit, "0.1")
    driver.answer_next_dialog("Cancel")
    driver.press_keys("Ctrl+N")
    driver.activate_window()
    assert QApplication.focusWidget() is driver.canvas


def test_file_dialog_buttons_have_light_background(driver):
    dialog = QFileDialog(driver.window, options=QFileDialog.Option.DontUseNativeDialog)
    button = dialog.findChild(QToolButton, "toParentButton").grab().toImage()
    assert button.pixelColor(2, button.height() // 2).lightness() > 128


def test_closing_window_cancels_demo_footage_generation(driver, monkeypatch):
    """A thread that is running OpenCV code at interpreter exit would abort the process."""
    threads, window_closed, outcomes = SimpleQueue(), threading.Event(), []

    def generate_sample_files(*_):
        threads.put(threading.current_thread())
        window_closed.wait()
        media.save("demo.mkv", Clip.of([np.zeros((8, 8, 3), np.uint8)] * 2))
        outcomes.append("finished")

    monkeypatch.setattr(planner, "get_sample_files", generate_sample_files)
    driver.workspace.open("soften")
    thread = threads.get()
    driver.window.close()
    window_closed.set()
    thread.join()
    assert not thread.daemon
    assert not outcomes
