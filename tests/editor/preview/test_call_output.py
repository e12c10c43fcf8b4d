"""The editor's output to a mock virtual camera, from a stream on the loopback interface."""

import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from PySide6.QtGui import QAction

from nodeflow.editor.preview import call_output
from nodeflow_nodes.media import save
from support.flash_beep import serve_flash_beep
from support.synthetic_media import make_solid_image

BLANK, RED, BLUE = (0, 0, 0), (200, 0, 0), (0, 0, 200)
# The matte is empty, so any pixel that differs from the background is from the camera.
GRAPH = """
nodeflow: 1
parameters: {input: {}, image: {default: %s.png}}
nodes:
  source: {node: read, path: $input}
  picture: {node: read, path: $image, loop: true}
  empty: {node: empty_matte, image: source.image}
  composite: {node: composite, foreground: source.image, matte: empty, background: picture.image}
outputs: {image: composite.image}
"""
PLUGIN = """
from nodeflow import Image, Matte, node

@node
def empty_matte(image: Image) -> Matte:
    return image[..., 0] * 0
"""


@pytest.fixture
def call(driver, tmp_path, monkeypatch):
    """An editor that plays the red graph. `colours` receives a pixel of every frame it sends."""
    call = SimpleNamespace(module=SimpleNamespace(Camera=MagicMock()), colours=[])
    camera = call.module.Camera.return_value.__enter__.return_value
    camera.width, camera.height = 96, 64
    camera.send = lambda image: call.colours.append(tuple(image[56, 24]))
    monkeypatch.setitem(sys.modules, "pyvirtualcam", call.module)
    monkeypatch.setattr(call_output, "_MAX_FREEZE_SECONDS", 0.1)
    (tmp_path / "empty_plugin.py").write_text(PLUGIN)
    driver.workspace.load_plugin(tmp_path / "empty_plugin.py")
    for name, colour in ("red", RED), ("blue", BLUE):
        save(tmp_path / f"{name}.png", make_solid_image(*colour, width=96, height=64))
        (tmp_path / f"{name}.yaml").write_text(GRAPH % name)
    driver.workspace.open(tmp_path / "red.yaml")
    set_parameter(driver, "input", serve_flash_beep([range(900)] * 2))
    driver.wait_until(lambda: driver.player.ref)
    actions = driver.window.findChildren(QAction)
    call.action = next(action for action in actions if action.text() == "Send to virtual camera")

    def wait_for_colour(colour):
        start = len(call.colours)
        driver.wait_until(lambda: call.colours[start:][-4:] == [colour] * 4)

    call.wait_for_colour = wait_for_colour
    return call


def set_parameter(driver, name, value):
    driver.workspace.apply_graph_edit(
        "Set", lambda scope: setattr(scope.graph.parameters[name], "default", value)
    )


def test_edits_never_close_the_virtual_camera_or_show_the_source(driver, call, tmp_path):
    call.action.trigger()
    call.wait_for_colour(RED)
    set_parameter(driver, "image", "blue.png")
    call.wait_for_colour(BLUE)
    driver.player.set_output("source.image")
    driver.wait_for_preview()
    call.wait_for_colour(BLUE)
    driver.workspace.open(tmp_path / "red.yaml")
    call.wait_for_colour(RED)
    driver.workspace.apply_graph_edit(
        "Wire", lambda scope: scope.graph.outputs.update(image="source.image")
    )
    driver.wait_until(lambda: "no longer uses a matte" in driver.status_message)
    call.wait_for_colour(BLANK)
    driver.workspace.document.undo()
    call.wait_for_colour(RED)
    set_parameter(driver, "image", "missing.png")
    call.wait_for_colour(BLANK)
    assert set(call.colours) == {BLANK, RED, BLUE}
    call.module.Camera.assert_called_once_with(1280, 720, 30.0)
    call.module.Camera.return_value.__exit__.assert_not_called()
    call.action.trigger()
    call.module.Camera.return_value.__exit__.assert_called_once()


def test_missing_driver_disables_output(driver, call):
    errors = []
    driver.workspace.error_posted.connect(errors.append)
    call.module.Camera.side_effect = RuntimeError("not found")
    call.action.trigger()
    driver.wait_until(lambda: errors)
    assert ("failed to start (not found)" in errors[0], call.action.isChecked()) == (True, False)


def test_recording_of_the_source_is_not_sent(driver, call, tmp_path):
    sinks = """\
  recording: {node: write, picture: source.image, path: source.mp4}
  result: {node: write, picture: composite.image, path: result.mp4}
"""
    (tmp_path / "sinks.yaml").write_text((GRAPH % "red").partition("outputs:")[0] + sinks)
    url = driver.workspace.document.graph.parameters["input"].default
    driver.workspace.open(tmp_path / "sinks.yaml")
    set_parameter(driver, "input", url)
    driver.wait_until(lambda: driver.player.ref)
    call.action.trigger()
    driver.wait_until(lambda: set(call.colours) - {BLANK})
    assert set(call.colours) == {BLANK, RED}


def test_other_output_does_not_replace_an_unavailable_result(driver, call):
    driver.workspace.apply_graph_edit(
        "Add", lambda scope: scope.graph.outputs.update(original="source.image")
    )
    set_parameter(driver, "image", None)
    driver.wait_until(lambda: (ref := driver.player.ref) and ref.step.name == "source")
    call.action.trigger()
    driver.wait_until(lambda: driver.player.displayed_response and len(call.colours) > 1)
    call.wait_for_colour(BLANK)
    set_parameter(driver, "image", "red.png")
    call.wait_for_colour(RED)
    assert set(call.colours) == {BLANK, RED}
