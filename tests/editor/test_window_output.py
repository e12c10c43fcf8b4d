import subprocess
from functools import partial

import numpy as np
import pytest
from PySide6.QtCore import Qt

import nodeflow
from nodeflow.editor import window_output
from nodeflow.editor.qt.output_window import OutputWindow


def test_live_run_to_window_terminates_after_last_frame(input_video):
    report = nodeflow.run("convert", input=input_video, output="window", live=True)
    assert report.frames + report.dropped == 12


@pytest.mark.parametrize(
    ("child_script", "expected_error"),
    [("print()", nodeflow.Cancelled), ("pass", nodeflow.InputError)],
    ids=["exit-after-startup", "exit-during-startup"],
)
def test_window_process_exit_stops_run(monkeypatch, child_script, expected_error):
    def start_stub_process(real_popen, command, **options):
        return real_popen([command[0], "-c", child_script], **options)

    monkeypatch.setattr(subprocess, "Popen", partial(start_stub_process, subprocess.Popen))
    (output,) = window_output.nodeflow_outputs()
    with pytest.raises(expected_error), output.open("window") as send_frame:
        send_frame(np.zeros((720, 1280, 3), np.uint8), nodeflow.Time())


def test_still_image_remains_visible_until_escape_is_pressed(qtbot):
    window = OutputWindow()
    window.display_frames([(np.full((40, 60, 3), (200, 30, 10), np.uint8), True)])
    assert window.isVisible()
    assert window.grab().toImage().pixelColor(30, 20).getRgb() == (200, 30, 10, 255)
    qtbot.keyClick(window, Qt.Key.Key_Escape)
    assert not window.isVisible()
