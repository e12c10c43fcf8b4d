"""Builds the wheel, and tests it after installation outside the source checkout."""

import zipfile
from pathlib import Path

import pytest

from support.virtualenv import Environment

ROOT = Path(__file__).parents[1]
WHEEL_DIRECTORIES = {
    "nodeflow": "nodeflow",
    "nodes/nodeflow_nodes": "nodeflow_nodes",
    "graphs": "nodeflow_nodes/graphs",
}
SMOKE_TEST_SCRIPT = """
import sys

import nodeflow
import nodeflow_nodes
from nodeflow.cli import main
from nodeflow.plugins.registry import get_installed_registry
from nodeflow.testing import check_graph

plugins = [
    plugin for plugin in get_installed_registry().plugins if plugin.package == "nodeflow-video"
]
graphs = [path for plugin in plugins for path in plugin.graphs.values()]
assert graphs and not any(plugin.errors for plugin in plugins)
for file in nodeflow.__file__, nodeflow_nodes.__file__, *graphs:
    assert str(file).startswith(sys.prefix), file
for graph in graphs:
    check_graph(graph)
nodeflow.run("convert", input="dot.ppm", output="dot.mp4")

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

application = QApplication([])
QTimer.singleShot(200, application.quit)
main(["edit", "convert"])
"""


@pytest.fixture(scope="module")
def wheel_build(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    environment = Environment(directory / "environment")
    environment.run_script(f"pip wheel --no-deps '{ROOT}'", directory)
    return environment, next(directory.glob("*.whl"))


def test_wheel_contains_exactly_the_source_files(wheel_build):
    with zipfile.ZipFile(wheel_build[1]) as wheel:
        archive_paths = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert archive_paths == {
        f"{wheel_directory}/{file.relative_to(ROOT / source_directory)}"
        for source_directory, wheel_directory in WHEEL_DIRECTORIES.items()
        for file in (ROOT / source_directory).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }


def test_installed_wheel_runs_graphs_and_editor(wheel_build, tmp_path):
    environment, wheel = wheel_build
    (tmp_path / "dot.ppm").write_bytes(b"P6 2 2 255 abcdefghijkl")
    (tmp_path / "smoke_test.py").write_text(SMOKE_TEST_SCRIPT)
    environment.run_script(f"pip install --no-deps --no-compile --ignore-installed '{wheel}'")
    environment.run_script("nodeflow new-plugin glow && python smoke_test.py", tmp_path)
    assert (tmp_path / "dot.mp4").exists()
    assert (tmp_path / "glow" / "nodeflow_glow" / "glow-effect.yaml").exists()
