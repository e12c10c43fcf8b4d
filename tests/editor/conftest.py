import sys
import textwrap
from types import ModuleType

import pytest

from nodeflow import Example, Sample, hookimpl
from nodeflow.editor.qt.application import create_application
from nodeflow.plugins.importing import PACKAGE
from nodeflow.plugins.registry import Plugin, Registry
from nodeflow_nodes import flow, image, media
from support.block_video import write_test_video
from support.gui_driver import EditorDriver

INSTALLED_GRAPHS = {
    "soften": """
        description: Softens a clip.
        parameters: {input: {}, output: {}}
        nodes:
          source: {node: read, path: $input}
          look: {node: diffuse, image: source.image}
          write: {node: write, picture: look.image, path: $output}
        """,
    "diffuse": """
        inputs: {image: {}}
        nodes:
          blur: {node: blur, picture: $image}
          grade: {node: colour_grade, image: blur}
        outputs: {image: grade.image}
        """,
}


def write_graph(path, text):
    path.write_text(f"nodeflow: 1\n{textwrap.dedent(text)}")
    return path


@pytest.fixture(scope="session")
def input_video(tmp_path_factory):
    path = tmp_path_factory.mktemp("footage") / "input.mkv"
    return write_test_video(path, background_intensity=90)


@pytest.fixture
def registry(tmp_path_factory, monkeypatch):
    """The flow, image and media nodes, one template, one subgraph, and a small demo video."""
    directory, module = tmp_path_factory.mktemp("installed"), ModuleType("basic_nodes")
    graph_paths = [
        write_graph(directory / f"{name}.yaml", text) for name, text in INSTALLED_GRAPHS.items()
    ]
    example = Example(None, {"input": Sample("demo.mkv", write_test_video)})
    module.nodeflow_nodes = hookimpl(lambda: [flow, image, media])
    module.nodeflow_graphs = hookimpl(lambda: graph_paths)
    module.nodeflow_examples = hookimpl(lambda: [example])
    monkeypatch.setitem(sys.modules, "basic_nodes", module)
    result = Registry()
    result.add_plugin(Plugin("basic_nodes", PACKAGE, "1"), lambda: module)
    return result


@pytest.fixture(scope="session")
def themed_application(qapp):
    return create_application()


@pytest.fixture
def start_editor(qtbot, themed_application, registry, tmp_path, monkeypatch):
    """A factory that opens a new editor window and returns its driver."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_config_path", lambda _: tmp_path / ".config")
    monkeypatch.setattr("platformdirs.user_state_path", lambda _: tmp_path / ".state")
    drivers = []

    def create_driver():
        drivers.append(EditorDriver(registry))
        return drivers[-1]

    yield create_driver
    for driver in drivers:
        driver.close_editor()


@pytest.fixture
def driver(start_editor):
    return start_editor()


@pytest.fixture
def open_graph(driver, tmp_path, input_video):
    """A factory that writes graph.yaml, opens it in the editor and returns the driver.

    The graph has a `source` node that reads `input_video`, then the YAML of `nodes`, then the
    top-level YAML of `extra_sections`.
    """

    def write_and_open_graph(nodes="", extra_sections=""):
        source = f"  source: {{node: read, path: {input_video}}}"
        node_lines = textwrap.indent(textwrap.dedent(nodes), "  ")
        text = f"nodes:\n{source}\n{node_lines}\n{textwrap.dedent(extra_sections)}"
        driver.workspace.open(write_graph(tmp_path / "graph.yaml", text))
        return driver

    return write_and_open_graph
