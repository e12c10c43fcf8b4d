import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtGui import QEnterEvent
from PySide6.QtWidgets import QApplication

from support.block_video import detect_frame_index

PLUGIN_SOURCE = """
from dataclasses import dataclass
from fractions import Fraction
import threading
import time
import numpy as np
import nodeflow as nf

capture_states = []
finish_event = threading.Event()
finish_event.set()

@dataclass
class FrameMeans:
    means: np.ndarray

@nf.node
def compute_means(clip: nf.Clip[nf.Image]) -> FrameMeans:
    finish_event.wait()
    return FrameMeans(np.array([frame.mean() for frame in clip]))

@nf.node
def open_mock_camera() -> nf.Clip[nf.Image]:
    def capture_frames():
        capture_states.append(True)
        try:
            for index in range(10_000):
                time.sleep(0.005)
                yield Fraction(index, 200), lambda: np.full((8, 8, 3), 100, np.uint8)
        finally:
            capture_states.append(False)
    return nf.Clip.live(capture_frames)

@nf.node
def select_first(image: nf.Clip[nf.Image], unused: nf.Lazy[FrameMeans]) -> nf.Clip[nf.Image]:
    return image

@nf.hookimpl
def nodeflow_views():
    def plot_means(frame_means, context):
        return nf.Plot([nf.Curve("mean", frame_means.means)], click=nf.Jump)
    return [nf.View("Means", FrameMeans, plot_means)]
"""


@pytest.fixture
def plugin(driver, tmp_path):
    (tmp_path / "extra.py").write_text(PLUGIN_SOURCE)
    return driver.workspace.load_plugin(tmp_path / "extra.py").module


def test_scrub_step_and_playback_respect_in_and_out_points(open_graph):
    driver = open_graph()
    driver.wait_for_preview()
    driver.drag_mouse(driver.get_timeline_position(1), driver.get_timeline_position(7))
    assert detect_frame_index(driver.wait_for_preview()) == 7
    driver.press_keys("O", "Left", "Left", "Left", "I")
    assert detect_frame_index(driver.wait_for_preview()) == 4
    played_indices = []
    driver.player.frame_ready.connect(
        lambda: played_indices.append(detect_frame_index(driver.viewer.viewport.content.image))
    )
    driver.press_keys("Space")
    driver.wait_until(lambda: len(played_indices) > 8)
    assert set(played_indices) <= {4, 5, 6, 7}
    assert all(word in driver.viewer.stats_label.text() for word in ("fps", "latency", "dropped"))


def test_setting_change_during_playback_recomputes_only_downstream_nodes(open_graph):
    driver = open_graph(
        "blur: {node: blur, picture: source}\ngrade: {node: colour_grade, image: blur}"
    )
    driver.click(driver.get_node_position("grade"))
    driver.select_option(driver.viewer.pacing_selector, "Every frame")
    timings = driver.player._worker.session.timings
    driver.press_keys("Space")
    driver.wait_until(lambda: timings["grade"].call_count >= 12)
    driver.fill_field(driver.get_setting_row("saturation").field.line_edit, "0")
    driver.wait_until(lambda: np.ptp(driver.viewer.viewport.content.image, axis=2).max() <= 1)
    assert driver.player.is_playing
    assert timings["blur"].call_count == 12


def test_viewport_zooms_pans_and_reports_pixel_values(open_graph):
    driver = open_graph()
    driver.wait_for_preview()
    viewport, position = driver.viewer.viewport, driver.get_image_position(12.5 / 128, 30.5 / 72)
    driver.scroll_wheel(position, 4)
    assert driver.viewer.readout_label.text() == "x 12  y 30:  230  60  30"
    rect = viewport.content_rect
    assert rect.width() > viewport.width()
    driver.drag_mouse(position, position + QPoint(40, 10))
    assert (viewport.content_rect.topLeft() - rect.topLeft()).toPoint() == QPoint(40, 10)
    driver.press_keys("F")
    assert viewport.content_rect.width() < viewport.width()


def test_wipe_splits_viewport_between_two_outputs(open_graph):
    driver = open_graph("dark: {node: colour_grade, image: source, exposure: -4}")
    driver.click(driver.get_node_position("source"))
    driver.press_keys("1")
    driver.click(driver.get_node_position("dark"))
    driver.press_keys("2")
    driver.wait_for_preview()

    def get_red_value(x):
        point = driver.viewer.viewport.mapFromGlobal(driver.get_image_position(x, 0.9))
        return driver.viewer.viewport.grab().toImage().pixelColor(point).red()

    assert get_red_value(0.35) == 90 > 2 * get_red_value(0.6)
    driver.drag_mouse(driver.get_image_position(0.5, 0.5), driver.get_image_position(0.8, 0.5))
    assert get_red_value(0.6) == 90


def test_matte_supports_grey_checkerboard_and_overlay_views(open_graph, tmp_path):
    driver = open_graph("key: {node: chroma_key, image: source}")
    driver.double_click(driver.get_output_position("key.matte"))
    matte = driver.wait_for_preview()
    driver.select_option(driver.viewer.view_selector, "Checkerboard")
    assert np.array_equal(driver.wait_for_preview()[..., 3], matte)
    driver.select_option(driver.viewer.view_selector, "Overlay")
    overlay = driver.wait_for_preview()
    assert tuple(overlay[30, 12]) == (230, 60, 30)
    assert overlay[0, 0, 0] > 100
    driver.answer_next_dialog(tmp_path / "still.png")
    driver.window.file_actions.save_image(overlay)
    assert np.array_equal(Image.open(tmp_path / "still.png"), overlay)


def test_click_in_plugin_view_seeks_to_source_frame(plugin, open_graph):
    driver = open_graph("means: {node: compute_means, clip: source}")
    assert len(driver.wait_for_preview().curves[0].values) == 12
    driver.click(driver.get_image_position(9 / 11, 0.5))
    driver.wait_until(lambda: driver.player.output == "source.image")
    assert detect_frame_index(driver.wait_for_preview()) == 9
    driver.press_keys("Esc")
    assert driver.wait_for_preview().curves


def test_camera_opens_only_during_playback_and_stays_open_across_edits(plugin, open_graph):
    driver = open_graph("""
        cam: {node: open_mock_camera}
        grade: {node: colour_grade, image: cam}
        write: {node: write, picture: grade, path: out.mp4}
        """)
    assert driver.wait_for_preview() == "Press Play to open 'cam'."
    driver.wait_until(lambda: "cam" in driver.player.thumbnails)
    assert plugin.capture_states == []
    driver.click(driver.get_node_position("grade"))
    driver.press_keys("Space")
    assert driver.wait_for_preview().mean() == 100
    driver.fill_field(driver.get_setting_row("exposure").field.line_edit, "1")
    assert driver.wait_for_preview().mean() > 120
    driver.press_keys("Space")
    driver.wait_until(lambda: plugin.capture_states == [True, False])
    assert not list(driver.graph.directory.glob("out*"))


def test_paused_stream_is_not_opened_and_password_is_redacted(open_graph):
    driver = open_graph("cam: {node: read, path: 'rtsp://me:secret@127.0.0.1:9/live'}")
    assert driver.wait_for_preview() == "Press Play to open rtsp://127.0.0.1:9/...."


def test_caption_explains_fallback_to_upstream_node(open_graph):
    driver = open_graph("over: {node: composite, foreground: source}")
    driver.wait_for_preview()
    assert driver.viewer.viewport.caption.startswith("Showing 'source'. 'over' needs a wire to its")
    driver.drag_mouse(
        driver.get_output_position("source.image"), driver.get_input_position("over.background")
    )
    driver.wait_for_preview()
    assert driver.viewer.viewport.caption == ""


def test_click_in_plot_seeks_relative_to_trimmed_clip(plugin, open_graph):
    driver = open_graph(
        "trimmed: {node: trim, clip: source, start: 4}\nplot: {node: compute_means, clip: trimmed}"
    )
    driver.wait_for_preview()
    driver.click(driver.get_image_position(3 / 7, 0.5))
    driver.wait_until(lambda: driver.player.jump_origin)
    assert detect_frame_index(driver.wait_for_preview()) == 4 + 3


def test_caption_reports_missing_graph_parameter(open_graph):
    nodes = """
        logo: {node: read, path: $logo}
        key: {node: chroma_key, image: logo}
        over: {node: composite, foreground: source, matte: key.matte, background: source}
        """
    driver = open_graph(nodes, "parameters: {logo: {}}\noutputs: {image: over.image}")
    assert driver.wait_for_preview().shape == (72, 128, 3)
    assert (
        driver.viewer.viewport.caption
        == "The parameter 'logo' is required: set it in the inspector."
    )


def test_source_thumbnail_appears_while_clip_node_is_running(plugin, open_graph):
    plugin.finish_event.clear()
    driver = open_graph("plot: {node: compute_means, clip: source}")
    try:
        driver.wait_until(lambda: driver.canvas.nodes["source"].thumbnail)
        assert driver.player.displayed_response.is_placeholder
    finally:
        plugin.finish_event.set()


def test_readout_uses_cursor_position_from_enter_event(open_graph):
    driver = open_graph()
    driver.wait_for_preview()
    position = QPointF(
        driver.viewer.viewport.mapFromGlobal(driver.get_image_position(0.505, 0.505))
    )
    QApplication.sendEvent(driver.viewer.viewport, QEnterEvent(position, position, position))
    driver.viewer.viewport.fit_image()
    assert driver.viewer.readout_label.text().startswith("x 64  y 36:")


def test_unevaluated_reader_accepts_non_video_file(plugin, open_graph, tmp_path):
    """A reader receives a non-video file when the background parameter is a .pano file."""
    (tmp_path / "background.pano").write_text("no video")
    driver = open_graph("""
        background: {node: read, path: background.pano}
        means: {node: compute_means, clip: background}
        select: {node: select_first, image: source, unused: means}
        """)
    assert detect_frame_index(driver.wait_for_preview()) == 0
