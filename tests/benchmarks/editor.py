"""Measures the editor's latency in an offscreen window.

python tests/benchmarks/editor.py                             # every measurement and its limit
python tests/benchmarks/editor.py play GRAPH input=video.mp4  # one graph's playback, as JSON
"""

import json
import os
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
from bench import get_footage, print_table
from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest

sys.path.append(str(Path(__file__).parents[1]))
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from nodeflow.editor.document.document import Document
from nodeflow.editor.qt import application
from nodeflow.graph.library import Library
from nodeflow.plugins.registry import get_installed_registry
from support.gui_driver import LEFT_BUTTON, EditorDriver, Modifier

SLIDER_CASES = [  # Graph, node and setting.
    ("replace-background", "wrap", "amount"),
    ("blur-background", "blur", "radius"),
    ("insert-object", "insert", "shadow"),
]
MAX_LATENCY_MILLISECONDS = 100
MIN_NODES_OPENED_PER_SECOND = 100


@contextmanager
def start_editor():
    """Yields a driver and the temporary directory that holds the editor's configuration."""
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_CONFIG_HOME=home, XDG_STATE_HOME=home)
        application.create_application()
        driver = EditorDriver(get_installed_registry(), size=(1600, 1000), timeout=600)
        application.configure_interpreter()
        yield driver, Path(home)
        driver.close_editor()


def open_graph(driver, graph, **parameters):
    document = Document.open(graph, Library())
    for name in parameters.keys() & document.graph.parameters.keys():
        document.graph.parameters[name].default = str(parameters[name])
    driver.workspace.set_document(document)


def wait_for_paint(driver):
    """Waits for the viewer's frame and paints it. Exits if the viewer shows an error."""
    driver.wait_for_preview()
    if driver.player.message:
        sys.exit(driver.player.message)
    driver.viewer.viewport.repaint()


@contextmanager
def record_longest_stall(results):
    """Appends the longest gap between event loop timer ticks to `results`, in milliseconds."""
    ticks, timer = [time.perf_counter()], QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    yield
    timer.stop()
    results.append(1000 * max(end - start for start, end in pairwise(ticks)))


def measure_slider_latencies(driver, node, setting):
    """Returns the time from every step of a slider drag to the painted frame, in milliseconds."""
    driver.workspace.set_selection([node])
    slider, window = driver.get_setting_row(setting).field.slider, driver.window.windowHandle()
    points = [
        window.mapFromGlobal(driver.get_widget_position(slider, x))
        for x in np.linspace(0.1, 0.6, 21)
    ]
    latencies = []
    QTest.mousePress(window, LEFT_BUTTON, Modifier.NoModifier, points[0])
    wait_for_paint(driver)
    for point in points[1:]:
        previous_key, start = driver.player.displayed_response.request.ref.key, time.perf_counter()
        QTest.mouseMove(window, point)
        wait_for_paint(driver)
        latencies.append(1000 * (time.perf_counter() - start))
        assert driver.player.displayed_response.request.ref.key != previous_key
    QTest.mouseRelease(window, LEFT_BUTTON, Modifier.NoModifier, points[-1])
    return latencies


def play_all_frames(driver):
    """Plays the clip once at maximum speed. Returns the frame count and the elapsed seconds."""
    frame_count, player = driver.player.timeline.length, driver.player
    player.set_pacing("Unthrottled")
    indices = [0]
    slot = player.frame_ready.connect(lambda: indices.append(player.frame))
    start = time.perf_counter()
    player.set_playing(True)
    # Only the latest frame is painted, so the last frame may be skipped when playback loops.
    driver.wait_until(
        lambda: (
            not player.is_playing or indices[-1] == frame_count - 1 or indices[-1] < max(indices)
        )
    )
    seconds = time.perf_counter() - start
    player.set_playing(False)
    player.frame_ready.disconnect(slot)
    return frame_count, seconds


def write_large_graph(directory, video_path, node_count):
    """Writes ten chains of blur and grade nodes that merge at the end, with no stored layout."""
    lines = ["nodeflow: 1", "nodes:", f"  n0: {{node: read, path: '{video_path}'}}"]
    for i in range(1, node_count):
        if i < node_count - 9:
            node_type, port = ("blur", "picture") if i % 2 else ("colour_grade", "image")
            lines.append(f"  n{i}: {{node: {node_type}, {port}: n{max(0, i - 10)}}}")
        else:
            lines.append(f"  n{i}: {{node: side_by_side, first: n{i - 1}, second: n{i - 11}}}")
    (path := directory / f"{node_count}.yaml").write_text("\n".join(lines))
    return path


def run_latency_benchmarks():
    input_video, pan_video = get_footage("take", "720p", 90), get_footage("sweep", "720p", 90)
    rows, stalls, limit = [], [], MAX_LATENCY_MILLISECONDS
    with start_editor() as (driver, home):
        os.environ["XDG_CACHE_HOME"] = str(home)  # An empty cache forces the panorama to be built.
        for graph, node, setting in SLIDER_CASES:
            open_graph(driver, graph, input=input_video, background=pan_video, image=pan_video)
            with record_longest_stall(stalls):
                wait_for_paint(driver)
            driver.player.seek(45)
            latencies = measure_slider_latencies(driver, node, setting)
            rows.append((f"slider on {graph}, median ms", float(np.median(latencies)), limit))
            rows.append((f"slider on {graph}, worst ms", max(latencies), limit))
        rows.append(("longest stall while a panorama builds, ms", stalls[0], limit))
        with record_longest_stall(stalls):
            play_all_frames(driver)
        rows.append(("longest stall in playback, ms", stalls[-1], limit))
        open_graph(driver, "matte", input=input_video)
        with record_longest_stall(stalls):
            wait_for_paint(driver)
        rows.append(("longest stall during background estimation, ms", stalls[-1], limit))
        for node_count in 200, 2000:
            path = write_large_graph(home, get_footage("take", "480p", 30), node_count)
            start = time.perf_counter()
            driver.workspace.open(path)
            driver.window.repaint()
            seconds = time.perf_counter() - start
            max_seconds = node_count / MIN_NODES_OPENED_PER_SECOND
            rows.append((f"opening {node_count} nodes, s", seconds, max_seconds))
            assert len(driver.canvas.nodes) == node_count
            assert not driver.editor.planner.plan.diagnostics
    print_table(
        ("at 720p", "measured", "limit", "ratio"),
        [(name, measured, maximum, measured / maximum) for name, measured, maximum in rows],
    )


def run_playback_benchmark(graph, *assignments):
    """Prints the playback speed of `graph` as JSON. `assignments` are "NAME=VALUE" strings."""
    with start_editor() as (driver, _):
        start = time.perf_counter()
        open_graph(driver, graph, **dict(assignment.split("=", 1) for assignment in assignments))
        wait_for_paint(driver)
        results = {"first_frame_seconds": time.perf_counter() - start, "frames": 0, "fps": None}
        if driver.player.ref.timeline:
            frame_count, seconds = play_all_frames(driver)
            results |= {"frames": frame_count, "fps": frame_count / seconds}
    print(json.dumps(results))


if __name__ == "__main__":
    if sys.argv[1:2] == ["play"]:
        run_playback_benchmark(*sys.argv[2:])
    else:
        run_latency_benchmarks()
