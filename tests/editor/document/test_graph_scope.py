"""The editor must display and edit the values and types that the engine uses."""

from types import ModuleType

import pytest

from nodeflow import InputRename, NodeRename, OutputRename, SettingRename, hookimpl, node
from nodeflow.editor.document import clipboard
from nodeflow.editor.document.document import Document
from nodeflow.editor.document.graph_scope import GraphScope, PortRef
from nodeflow.editor.document.setting_binding import SettingBinding
from nodeflow.editor.document.workspace import Workspace
from nodeflow.editor.qt.files.autosave import AutosaveRecord
from nodeflow.engine.plan import make_plan
from nodeflow.graph.library import Library
from nodeflow.graph.serialization import load, loads
from nodeflow.graph.signature import is_template
from nodeflow.plugins.registry import Plugin, Registry

SUBGRAPHS = """
graphs:
  outer:
    parameters: {size: {optional: true}}
    inputs: {image: {}}
    nodes: {inner: {node: soft, image: $image, radius: $size}}
    outputs: {image: inner}
  soft:
    parameters: {radius: {default: 0.03}}
    inputs: {image: {}}
    nodes: {blur: {node: blur, picture: $image, radius: $radius}}
    outputs: {image: blur}
"""


def create_scope(registry, nodes, sections=""):
    text = f"nodeflow: 1\nnodes:\n  source: {{node: read, path: a.mkv}}\n  {nodes}\n{sections}"
    return GraphScope(loads(text), Library(registry))


def get_binding(scope, dotted_key):
    *path, name, key = dotted_key.split(".")
    scope = scope.get_inner_scope(*path)
    return SettingBinding(scope, name, scope.nodes[name].signature.settings[key])


def get_planned_value(scope, dotted_key):
    name, _, key = dotted_key.rpartition(".")
    return make_plan(scope.graph, scope.library).steps[name].settings[key]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("", 0.03),
        ("size: 0.04", 0.04),
        ("size: $amount", 0.07),
        ("size: $unset", 0.03),
        ("size: 0.04, inner.radius: 0.05", 0.05),
        ("inner.radius: 0.05, inner.blur.radius: $amount", 0.07),
    ],
)
def test_binding_reads_and_writes_value_that_engine_uses(registry, keys, expected):
    parameters = "parameters: {amount: {default: 0.07}, unset: {optional: true}}"
    nodes = f"look: {{node: outer, image: source, {keys}}}"
    scope, key = create_scope(registry, nodes, parameters + SUBGRAPHS), "look.inner.blur.radius"
    binding = get_binding(scope, key)
    assert binding.get_value(0) == get_planned_value(scope, key) == expected
    binding.set_value("0.09", 0)
    assert binding.get_value(0) == get_planned_value(scope, key) == 0.09


def test_dollar_sign_in_parameter_default_is_passed_to_engine_unchanged(registry):
    nodes = "title: {node: text, image: source, text: $text}"
    scope = create_scope(registry, nodes, "parameters: {text: {default: Title}}")
    binding = get_binding(scope, "title.text")
    binding.set_value(binding.serialize_value("$price"), 0)
    assert binding.get_value(0) == get_planned_value(scope, "title.text") == "$price"


def test_type_variable_is_bound_by_same_input_as_in_engine(registry):
    nodes = """mask: {node: chroma_key, image: source}
  choice: {node: either, otherwise: mask.matte, first: source}"""
    scope = create_scope(registry, nodes)
    port = next(iter(scope.nodes["choice"].outputs))
    planned_type = make_plan(scope.graph, scope.library).refs[f"choice.{port}"].type
    assert scope.get_output_type(PortRef("choice", port)) == planned_type


def test_graph_file_in_dotted_key_is_resolved_and_rebased_from_document(registry, tmp_path):
    (tmp_path / "other.yaml").write_text("nodeflow: 1\ninputs: {picture: {}}\nnodes: {}")
    (path := tmp_path / "graph.yaml").write_text(
        "nodeflow: 1\nnodes: {look: {node: diffuse, blur.node: other.yaml}}"
    )
    document = Document.open(path, Library(registry))
    assert (
        GraphScope(document.graph, document.library).get_inner_scope("look").nodes["blur"].is_graph
    )
    (tmp_path / "copies").mkdir()
    document.save(tmp_path / "copies" / "graph.yaml")
    assert load(document.path).nodes["look"].values["blur.node"] == "../other.yaml"


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        ("parameters: {output: {}}\noutputs: {image: source}", True),
        ("", True),
        ("outputs: {image: source}", False),
        ("parameters: {output: {}}\ninputs: {image: {}}", False),
    ],
)
def test_template_has_no_inputs_and_writes_its_result(registry, sections, expected):
    scope = create_scope(registry, "sink: {node: write, picture: source, path: $output}", sections)
    assert is_template(scope.library.infer_signature(scope.graph_stack)) is expected


OLD_GRAPH = """
nodeflow: 1
nodes:
  first: {node: times, by: 2}
  second: {node: times, a: first.result}
"""


MIGRATIONS = [
    NodeRename("times", "scale"),
    InputRename("scale", "a", "operand"),
    SettingRename("scale", "by", "factor"),
    OutputRename("scale", "result", "product"),
]


@node(output="product")
def scale(operand: int | None, *, factor: int = 1) -> int:
    return (operand or 1) * factor


@pytest.fixture
def workspace():
    registry, module = Registry(), ModuleType("arithmetic")
    module.nodeflow_nodes = hookimpl(lambda: [scale])
    module.nodeflow_migrations = hookimpl(lambda: MIGRATIONS)
    registry.add_plugin(Plugin("arithmetic", "nodeflow-arithmetic", "1"), lambda: module)
    return Workspace(registry)


def assert_graph_is_migrated(graph):
    first, second = graph.nodes.values()
    assert (first.node_type, first.values["factor"]) == ("scale", "2")
    assert second.values["operand"] == "first.product"


def test_pasted_nodes_are_migrated(workspace):
    workspace.edit_structure("Paste", clipboard.paste_nodes, OLD_GRAPH, (0, 0))
    assert_graph_is_migrated(workspace.document.graph)


def test_recovered_autosave_is_migrated(workspace, tmp_path):
    AutosaveRecord(tmp_path / "record.json", "old", "", OLD_GRAPH).restore_document(workspace)
    assert_graph_is_migrated(workspace.document.graph)
