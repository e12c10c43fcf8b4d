import shlex
from pathlib import Path

import av
import numpy as np
import pytest
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication

import nodeflow
from nodeflow.editor.render_job import quote_powershell_argument
from nodeflow.editor.render_presets import PRESETS

BLOCKING_PLUGIN = """
import time
import nodeflow

@nodeflow.node
def block_until_cancelled(image: nodeflow.Image, frame_time: nodeflow.Time) -> nodeflow.Image:
    while frame_time.index > 2:
        nodeflow.check_cancelled()
        time.sleep(0.005)
    return image
"""


def open_dialog(driver):
    driver.wait_for_preview()
    driver.click(driver.find_button("Render…"))
    return QApplication.activeModalWidget()


def run_render(driver, dialog):
    driver.click(dialog.render_button)
    driver.wait_until(dialog.render_button.isEnabled)
    return dialog.status_view.toPlainText()


def test_render_writes_frame_range_and_requires_overwrite_for_existing_file(open_graph, tmp_path):
    driver = open_graph("blur: {node: blur, picture: source}")
    driver.wait_for_preview()
    driver.press_keys("Right", "I", "Right", "Right", "O")
    last_frame, dialog = driver.wait_for_preview(), open_dialog(driver)
    assert dialog.destination_rows["output"].field.line_edit.text() == str(tmp_path / "graph.mp4")
    dialog.destination_rows["output"].field.line_edit.setText("out.mkv")
    assert run_render(driver, dialog).startswith("Done. 3 frames")
    assert np.array_equal(list(nodeflow.iterate("convert", input="out.mkv"))[-1], last_frame)
    assert run_render(driver, dialog).endswith("exists. Tick 'Overwrite' to replace it.")
    driver.click(driver.get_widget_position(dialog.overwrite_check_box, 0.02))
    assert run_render(driver, dialog).startswith("Done.")


def test_cancelled_render_leaves_no_output_file(driver, open_graph, tmp_path):
    (tmp_path / "slow.py").write_text(BLOCKING_PLUGIN)
    driver.workspace.load_plugin(tmp_path / "slow.py")
    dialog = open_dialog(open_graph("slow: {node: block_until_cancelled, image: source}"))
    driver.click(dialog.render_button)
    driver.wait_until(lambda: dialog.status_view.toPlainText() == "Frame 3 of 12")
    driver.click(driver.find_button("Cancel"))
    driver.wait_until(lambda: dialog.status_view.toPlainText() == "Cancelled.")
    assert not list(tmp_path.glob("*.mp4"))


def test_default_destination_supports_alpha_for_rgba_output(open_graph):
    driver = open_graph("transform: {node: transform, picture: source}")
    assert (
        open_dialog(driver).destination_rows["output"].field.line_edit.text().endswith("graph.mov")
    )


def test_copied_command_quotes_shell_metacharacters_and_runs(open_graph, cli, tmp_path):
    driver, name = open_graph("blur: {node: blur, picture: source}"), 'it\'s $(x); `y` & "z".mkv'
    dialog = open_dialog(driver)
    dialog.destination_rows["output"].field.line_edit.setText(name)
    driver.click(dialog.copy_button)
    command = QApplication.clipboard().text()
    arguments = ["nodeflow", "run", str(tmp_path / "graph.yaml"), "--output", str(tmp_path / name)]
    assert command == shlex.join(arguments)
    assert cli(command.removeprefix("nodeflow")).code == 0
    assert (tmp_path / name).exists()


def test_powershell_quoting_escapes_single_quotes():
    assert quote_powershell_argument("--output") == "--output"
    assert quote_powershell_argument("C:\\R&D\\it's $x\u2019") == "'C:\\R&D\\it''s $x\u2019\u2019'"


@pytest.mark.parametrize(
    ("output", "expected_path"), [("out.mp4", "out.mp4"), ("out/%02d.png", "out")]
)
def test_open_result_opens_output_file_or_directory(
    open_graph, tmp_path, monkeypatch, output, expected_path
):
    urls, driver = [], open_graph()
    monkeypatch.setattr(QDesktopServices, "openUrl", urls.append)
    dialog = open_dialog(driver)
    assert not dialog.open_result_button.isVisible()
    dialog.destination_rows["output"].field.line_edit.setText(output)
    run_render(driver, dialog)
    driver.click(dialog.open_result_button)
    assert [Path(url.toLocalFile()) for url in urls] == [tmp_path / expected_path]


def test_automatically_added_writer_is_visible_on_canvas(open_graph):
    driver = open_graph("blur: {node: blur, picture: source}", "layout: {nodes: {blur: [2000, 0]}}")
    open_dialog(driver)
    visible_rect = driver.canvas.mapToScene(driver.canvas.viewport().rect()).boundingRect()
    assert visible_rect.contains(driver.canvas.nodes["write"].sceneBoundingRect())


TABLE_PLUGIN = """
from typing import Annotated
from nodeflow import Destination, Image, node
from nodeflow.sdk.file_extension import FileExtension

@node
def write_table(image: Image, *, path: Annotated[Destination, FileExtension(".csv")]) -> None: ...
"""


@pytest.mark.parametrize(
    ("sink", "expected_name"),
    [
        ("node: write_table, image: source", "graph.csv"),
        ("node: write, picture: source, alpha: keep", "graph.mov"),
        ("node: write, picture: source", "graph.mp4"),
    ],
)
def test_default_extension_depends_on_sink_and_not_on_help(
    driver, open_graph, tmp_path, sink, expected_name
):
    (tmp_path / "table.py").write_text(TABLE_PLUGIN)
    driver.workspace.load_plugin(tmp_path / "table.py")
    open_graph(f"sink: {{{sink}, path: $output}}", "parameters: {output: {help: Not a .gif file.}}")
    field = open_dialog(driver).destination_rows["output"].field
    assert field.line_edit.text() == str(tmp_path / expected_name)


def test_resume_skips_completed_render(open_graph):
    dialog = open_dialog(driver := open_graph())
    driver.click(driver.get_widget_position(dialog.resume_check_box, 0.02))
    assert run_render(driver, dialog).startswith("Done. 12 frames")
    assert run_render(driver, dialog) == "Done."


@pytest.mark.parametrize(
    ("label", "name", "codec", "pixel_format"),
    [
        ("Web: H.264", "graph.mp4", "h264", "yuv420p"),
        ("Editing: ProRes 422 HQ", "graph.mov", "prores", "yuv422p10"),
        ("VFX: OpenEXR sequence", "graph/00000.exr", "exr", "gbrapf"),
        ("Alpha: ProRes 4444", "graph.mov", "prores", "yuva444p"),
    ],
)
def test_preset_overrides_format_of_writer(open_graph, tmp_path, label, name, codec, pixel_format):
    nodes = """
    small: {node: transform, picture: source, scale: 0.5}
    sink: {node: write, picture: small, path: $output, codec: ffv1}
    """
    dialog = open_dialog(driver := open_graph(nodes, "parameters: {output: {}}"))
    driver.select_option(dialog.destination_rows["output"].preset_selector, label)
    assert run_render(driver, dialog).startswith("Done. 12 frames")
    with av.open(tmp_path / name) as container:
        frame = next(container.decode(video=0))
        assert container.streams.video[0].codec_context.name == codec
        assert frame.format.name.startswith(pixel_format)
    driver.click(dialog.copy_button)
    assert "--set sink.codec=" in QApplication.clipboard().text()


def test_preset_is_cleared_by_destination_with_other_extension(open_graph):
    dialog = open_dialog(driver := open_graph())
    row = dialog.destination_rows["output"]
    driver.select_option(row.preset_selector, "Alpha: ProRes 4444")
    row.field.line_edit.setText("out.mp4")
    assert run_render(driver, dialog).startswith("Done.")
    assert row.preset_selector.currentText() == "No preset"


@pytest.mark.parametrize(
    ("destination", "expected"),
    [
        ("out/take.v2.mov", "out/take.v2.mp4"),
        ("out/shot.%04d.png", "out/shot.mp4"),
        ("out/shot/%05d.png", "out/shot.mp4"),
        ("%05d.png", "graph.mp4"),
        ("window", "graph.mp4"),
        ("", "graph.mp4"),
    ],
)
def test_preset_keeps_name_of_destination(destination, expected):
    assert Path(PRESETS[0].convert_destination(destination, Path("graph"))) == Path(expected)


def test_long_error_is_fully_visible(open_graph):
    dialog = open_dialog(driver := open_graph())
    dialog.destination_rows["output"].field.line_edit.setText(f"{'x' * 200}/{'y' * 200}.unknown")
    assert "has no supported file extension" in run_render(driver, dialog)
    view = dialog.status_view
    driver.wait_until(lambda: view.geometry().bottom() < dialog.render_button.geometry().top())
    assert view.document().size().height() <= view.viewport().height()
    assert view.document().idealWidth() <= view.viewport().width()
