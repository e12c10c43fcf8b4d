"""Tests every plugin hook through an installed package."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import nodeflow
from nodeflow.editor.views import collect_views, find_matching_views
from nodeflow.engine.plan import make_plan
from nodeflow.graph.library import Library
from nodeflow.plugins.examples import collect_demos, get_sample_files
from nodeflow.plugins.registry import get_installed_registry

NODE_SOURCE = '''
    import numpy as np

    @node(version=3)
    def grey(*, intensity: int = 0) -> Clip[Image]:
        """Returns three grey frames."""
        return Clip.of([np.full((2, 2, 3), intensity, np.uint8)] * 3)

    @hookimpl
    def nodeflow_graphs():
        return Path(__file__).parent.glob("*.yaml")
'''
GRAPH_YAML = """
    nodeflow: 1
    description: Writes grey frames.
    parameters: {output: {}, notes: {optional: true}}
    nodes:
      fog: {node: grey, intensity: 7, version: 3}
      write: {node: write, picture: fog, path: $output}
    outputs: {image: fog}
"""


def render_intensities(node):
    Path("graph.yaml").write_text(f"nodeflow: 1\nnodes:\n  a: {node}\n")
    return [int(frame.max()) for frame in nodeflow.iterate("graph.yaml", "a")]


def test_module_nodes_are_discovered_without_hook(installer, cli):
    installer("mist", NODE_SOURCE)
    (record,) = json.loads(cli("nodes grey --json").out)
    assert (record["plugin"], record["package"]) == ("mist", "nodeflow-mist")
    assert render_intensities("{node: grey, intensity: 5}") == [5, 5, 5]


def test_nodes_hook_registers_generated_nodes(installer, cli):
    source = """
        @hookimpl
        def nodeflow_nodes():
            for name in "one", "two":
                @node(name=name)
                def constant() -> int:
                    return 1
                yield constant
    """
    installer("many", source)
    assert "many (nodeflow-many 1.0): 2 nodes" in cli("plugins").out


def test_imported_node_belongs_to_defining_plugin(installer):
    installer("mist", NODE_SOURCE)
    installer("importer", "from nodeflow_mist import grey")
    assert get_installed_registry().get_owner(get_installed_registry().nodes["grey"]).name == "mist"


def test_graphs_hook_registers_graph_as_command_and_node_type(installer, cli):
    installer("mist", NODE_SOURCE, fog=GRAPH_YAML)
    assert "Writes grey frames." in cli("graphs").out
    assert cli("run fog --output out/%d.png").code == 0
    assert len(list(Path("out").iterdir())) == 3
    assert render_intensities("{node: fog}") == [7, 7, 7]
    assert "    node: fog\n    package: nodeflow-mist\n" in cli("show graph.yaml").out


UPGRADE_SOURCE = """
    def convert_fraction(entry):
        entry["intensity"] = round(255 * float(entry.pop("fraction")))
        return entry

    @hookimpl
    def nodeflow_upgrades():
        yield "gray", 1, lambda entry: entry | {"node": "grey"}
        yield "grey", 2, convert_fraction
"""


@pytest.mark.parametrize("old_entry", ["gray, fraction: 0.2", "grey, fraction: 0.2, version: 2"])
def test_upgrades_hook_applies_versions_in_sequence(old_entry, installer, cli):
    installer("mist", NODE_SOURCE + UPGRADE_SOURCE)
    assert render_intensities(f"{{node: {old_entry}}}") == [51, 51, 51]
    saved_text = cli("show graph.yaml").out
    assert all(line in saved_text for line in ("node: grey\n", "intensity: 51\n", "version: 3\n"))


@pytest.mark.parametrize(
    ("node", "expected_message"),
    [
        ("grey, version: 4", "version 4 of 'grey', but version 3 .* Upgrade nodeflow-mist"),
        ("grey, version: 2", "cannot be upgraded from version 2: KeyError: 'fraction'"),
    ],
)
def test_node_that_cannot_be_upgraded_is_rejected(node, expected_message, installer, cli):
    installer("mist", NODE_SOURCE + UPGRADE_SOURCE)
    with pytest.raises(nodeflow.InputError, match=f"graph.yaml:3: .*{expected_message}"):
        render_intensities(f"{{node: {node}}}")


def test_custom_port_type_has_view_and_is_type_checked(installer, cli):
    source = """
        from typing import Annotated
        import numpy as np

        Depth = Annotated[np.ndarray, Named("Depth")]

        @node
        def flat_depth() -> Depth:
            return np.ones((2, 2))

        @hookimpl
        def nodeflow_views():
            yield View("Metres", Depth, lambda depth, context: f"{depth.mean()} m")
    """
    installer("depth", source)
    Path("graph.yaml").write_text(
        "nodeflow: 1\nnodes: {a: {node: flat_depth}, b: {node: blur, picture: a}}"
    )
    library = Library()
    plan = make_plan(library.open("graph.yaml"), library)
    view = find_matching_views(plan.get_ref("a.depth"), collect_views(get_installed_registry()))[0]
    assert view.show(np.ones(2), None) == "1.0 m"
    assert "outputs Depth, but" in cli("check graph.yaml").err


def test_outputs_hook_registers_url_scheme(installer, cli):
    source = """
    from contextlib import contextmanager

    received = []

    @contextmanager
    def open_output(location):
        yield lambda image, time: received.append((location, time.index))

    @hookimpl
    def nodeflow_outputs():
        yield Output("memory", open_output)
    """
    installer("mist", NODE_SOURCE + source, fog=GRAPH_YAML)
    assert cli("run fog --output memory://buffer").code == 0
    assert sys.modules["nodeflow_mist"].received == [
        ("memory://buffer", index) for index in range(3)
    ]


def test_examples_hook_generates_sample_file_once(installer):
    source = """
    writes = []

    @hookimpl
    def nodeflow_examples():
        sample = Sample("notes.txt", lambda path: writes.append(path.write_text("sample text")))
        yield Example("fog", {"notes": sample}, demo=True)
    """
    installer("mist", NODE_SOURCE + source, fog=GRAPH_YAML)
    files = [
        get_sample_files(get_installed_registry(), "fog", ["notes"])["notes"] for _ in range(2)
    ]
    assert (Path(files[1]).read_text(), len(sys.modules["nodeflow_mist"].writes)) == (
        "sample text",
        1,
    )
    assert "fog" in collect_demos(get_installed_registry())


def test_cameras_hook_lists_camera(installer, cli):
    installer(
        "capture", "@hookimpl\ndef nodeflow_cameras():\n    yield 'camera:/dev/test', 'Test camera'"
    )
    assert "camera:/dev/test  Test camera" in cli("cameras").out
