"""The error messages for a missing display or missing Qt libraries."""

import os
import subprocess
import sys

import pytest


@pytest.fixture
def headless_environment(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    for name in "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM":
        monkeypatch.delenv(name, raising=False)


@pytest.mark.usefixtures("headless_environment")
@pytest.mark.parametrize(
    "command", ["", "edit matte", "run convert --input {input_path} --output window"]
)
def test_window_commands_report_missing_display(cli, input_video, command):
    result = cli(command.format(input_path=input_video))
    assert result.code == 2
    assert result.err.startswith("There is no display.")


def test_qt_import_error_includes_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "PySide6.QtWidgets", None)
    result = cli("edit")
    assert result.code == 2
    assert "apt-get install libegl1" in result.err


def test_unknown_qt_platform_exits_with_error_instead_of_aborting():
    script = "from nodeflow.editor.qt.application import create_application; create_application()"
    environment = os.environ | {"QT_QPA_PLATFORM": "nonexistent"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert result.returncode == 2
    assert result.stderr.startswith(b"No window can be opened")


def test_edit_command_rejects_unknown_graph_before_opening_window(cli):
    result = cli("edit mate")
    assert result.code == 2
    assert "Did you mean 'matte'?" in result.err
