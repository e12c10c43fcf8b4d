"""Declarative migrations, tested with a plugin whose nodes operate on integers."""

import sys
import textwrap
from types import ModuleType
from typing import NamedTuple

import pytest

from nodeflow import (
    InputRename,
    InstanceRename,
    NodeRename,
    OutputAddition,
    OutputRename,
    SettingRename,
    hookimpl,
    node,
)
from nodeflow.engine.plan import make_plan
from nodeflow.engine.session import Session
from nodeflow.graph.library import Library
from nodeflow.graph.serialization import dumps, loads
from nodeflow.plugins.registry import Plugin, Registry

MIGRATIONS = [
    NodeRename("times", "multiply"),
    NodeRename("multiply", "scale"),
    NodeRename("old-pipeline", "pipeline"),
    InputRename("scale", "a", "operand"),
    SettingRename("times", "by", "multiplier"),
    SettingRename("scale", "multiplier", "factor"),
    OutputRename("scale", "result", "product"),
    OutputAddition("scale", "sign"),
    InputRename("pipeline", "a", "source"),
    SettingRename("pipeline", "by", "gain"),
    OutputRename("pipeline", "result", "total"),
    InstanceRename("pipeline", "stage", "amplifier"),
]
PIPELINE = """
nodeflow: 1
parameters: {gain: {default: 2}}
inputs: {source: {}}
nodes:
  amplifier: {node: scale, operand: $source, factor: $gain}
  sum: {node: add, first: amplifier.product, second: amplifier.sign}
outputs: {total: sum}
"""
LEGACY_SUBGRAPH = """
graphs:
  times:
    parameters: {by: {default: 100}}
    inputs: {a: {}}
    nodes: {stage: {node: add, first: $a, offset: $by}}
    outputs: {result: stage}
"""


class ScaleResult(NamedTuple):
    product: int
    sign: int


@node
def constant(*, value: int = 10, label: str = "") -> int:
    return value


@node
def scale(operand: int, *, factor: int = 1) -> ScaleResult:
    return ScaleResult(operand * factor, 1 if operand * factor >= 0 else -1)


@node
def add(first: int, second: int | None, *, offset: int = 0) -> int:
    return first + (second or 0) + offset


@node(output="result")
def legacy_subtract(a: int, *, by: int = 1) -> int:
    """A third-party node with the old port names of `scale`."""
    return a - by


def register_plugin(registry, name, **hook_results):
    module = ModuleType(name)
    for hook, items in hook_results.items():
        setattr(module, f"nodeflow_{hook}", hookimpl(create_hook(items)))
    registry.add_plugin(plugin := Plugin(name, f"nodeflow-{name}", "1"), lambda: module)
    return plugin


def create_hook(items):
    return lambda: items


@pytest.fixture
def library(tmp_path):
    pipeline_path = tmp_path / "installed" / "pipeline.yaml"
    pipeline_path.parent.mkdir()
    pipeline_path.write_text(PIPELINE)
    registry = Registry()
    nodes = [constant, scale, add]
    register_plugin(registry, "math", nodes=nodes, graphs=[pipeline_path], migrations=MIGRATIONS)
    register_plugin(registry, "legacy", nodes=[legacy_subtract])
    assert [plugin.errors for plugin in registry.plugins] == [[], []]
    return Library(registry)


@pytest.fixture
def open_graph(library, tmp_path):
    """A function that opens a graph with node `n`, which outputs 10, and `nodes` from line 4."""

    def write_and_open_graph(nodes, sections=""):
        block = textwrap.indent(textwrap.dedent(nodes).strip(), "  ")
        path = tmp_path / "graph.yaml"
        path.write_text(f"nodeflow: 1\nnodes:\n  n: {{node: constant}}\n{block}\n{sections}")
        return library.open(path)

    return write_and_open_graph


def evaluate_output(graph, library, name="out", overrides=None, **parameters):
    plan = make_plan(graph, library, parameters, overrides)
    plan.check_validity()
    return Session().get_value(plan.get_ref(name))


def get_entry(graph, name):
    """Returns a node's entry in the saved file, without the `package` keys."""
    entry = {"node": graph.nodes[name].node_type, **graph.nodes[name].values}
    return {key: value for key, value in entry.items() if not key.endswith("package")}


def test_load_renames_node_type_keys_and_wires(open_graph, library):
    graph = open_graph(
        "x: {node: times, a: n, by: 3}\nout: {node: add, first: x.result}",
        "outputs: {result: x.result}",
    )
    assert get_entry(graph, "x") == {"node": "scale", "operand": "n", "factor": "3"}
    assert graph.nodes["out"].values["first"] == "x.product"
    assert graph.outputs == {"result": "x.product"}
    assert evaluate_output(graph, library) == 30


def test_load_renames_ports_and_instances_of_installed_graph(open_graph, library):
    graph = open_graph("""
        m: {node: scale, operand: n, factor: 2}
        x: {node: old-pipeline, a: n, by: 5, stage.a: m.result, stage.by: 3}
        out: {node: add, first: x.result}
    """)
    assert get_entry(graph, "x") == {
        "node": "pipeline",
        "source": "n",
        "gain": "5",
        "amplifier.operand": "m.product",
        "amplifier.factor": "3",
    }
    assert graph.nodes["out"].values["first"] == "x.total"
    assert evaluate_output(graph, library) == 61


def test_load_follows_dotted_keys_through_subgraphs_and_files(open_graph, library, tmp_path):
    (tmp_path / "inner.yaml").write_text(
        "nodeflow: 1\ninputs: {a: }\nnodes: {p: {node: pipeline, a: $a}}\n"
        "outputs: {result: p.result}"
    )
    graph = open_graph(
        "out: {node: outer, a: n, file.p.stage.by: 7}",
        "graphs: {outer: {inputs: {a: }, nodes: {file: {node: inner.yaml, a: $a}}, "
        "outputs: {result: file.result}}}",
    )
    assert get_entry(graph, "out") == {"node": "outer", "a": "n", "file.p.amplifier.factor": "7"}
    assert library.open(tmp_path / "inner.yaml").outputs == {"result": "p.total"}
    assert evaluate_output(graph, library) == 71


def test_load_resolves_dotted_keys_against_replacement_type(open_graph):
    graph = open_graph("""
        x: {node: pipeline, source: n, sum.by: 2, sum.node: times, sum.a: n}
        y: {node: pipeline, source: n, stage.node: legacy_subtract, stage.by: 4}
    """)
    assert list(get_entry(graph, "x").items())[2:] == [
        ("sum.factor", "2"),
        ("sum.node", "scale"),
        ("sum.operand", "n"),
    ]
    assert graph.nodes["y"].values["amplifier.by"] == "4"


def test_migration_preserves_comments_keyframes_and_layout(library, tmp_path):
    template = """\
nodeflow: 1
nodes:
  n:
    node: constant
    package: nodeflow-math
graphs:
  inner:
    nodes:
      # Above the node.
      times:
        node: {node_type}  # After the type.
        # Above the setting.
        {setting}:
          keyframes:
            0: 1  # After a keyframe.
        package: nodeflow-math
    layout:
      nodes:
        times: [1, 2]
"""
    (path := tmp_path / "graph.yaml").write_text(template.format(node_type="times", setting="by"))
    expected = template.format(node_type="scale", setting="factor")
    assert dumps(library.open(path)) == expected
    library.migrate_document(graph := loads(expected))
    assert dumps(graph) == expected


def test_diagnostic_of_renamed_key_has_original_line(open_graph, library):
    graph = open_graph("x:\n  node: pipeline\n  a: n\n  stage.by: many")
    assert [item.location.line for item in make_plan(graph, library).diagnostics] == [7]


def test_old_and_new_key_together_are_kept_and_reported(open_graph, library):
    graph = open_graph("x: {node: scale, operand: n, by: 2, factor: 3}")
    assert get_entry(graph, "x") == {"node": "scale", "operand": "n", "by": "2", "factor": "3"}
    (diagnostic,) = make_plan(graph, library).diagnostics
    assert diagnostic.message.startswith("'scale' has no input or setting 'by'.")


def test_string_setting_that_resembles_wire_is_unchanged(open_graph):
    graph = open_graph("x: {node: scale, operand: n}\ny: {node: constant, label: x.result}")
    assert graph.nodes["y"].values["label"] == "x.result"


def test_user_subgraph_with_old_names_is_unchanged(open_graph, library):
    graph = open_graph(
        "x: {node: times, a: n, by: 5}\nout: {node: add, first: x.result}", LEGACY_SUBGRAPH
    )
    assert get_entry(graph, "x") == {"node": "times", "a": "n", "by": "5"}
    assert graph.nodes["out"].values["first"] == "x.result"
    assert evaluate_output(graph, library) == 15


def test_user_file_with_name_of_installed_graph_is_unchanged(open_graph, library, tmp_path):
    (tmp_path / "pipeline.yaml").write_text(PIPELINE)
    graph = open_graph("x: {node: pipeline.yaml, source: n, by: 2}")
    assert get_entry(graph, "x") == {"node": "pipeline.yaml", "source": "n", "by": "2"}


def test_user_subgraph_with_new_name_does_not_capture_renamed_node(open_graph, library):
    graph = open_graph(
        "out: {node: scale, a: n}",
        "graphs: {scale: {inputs: {a: }, nodes: {x: {node: times, a: $a, by: 4}}, "
        "outputs: {result: x.result}}}",
    )
    assert evaluate_output(loads(dumps(graph)), library) == 40


def test_plugin_node_with_old_type_name_is_unchanged(open_graph, library):
    @node(name="times", output="result")
    def repeat_digits(a: int, *, by: int = 1) -> int:
        return int(str(a) * by)

    register_plugin(library.registry, "digits", nodes=[repeat_digits])
    graph = open_graph("out: {node: times, a: n, by: 2}")
    assert get_entry(graph, "out") == {"node": "times", "a": "n", "by": "2"}
    assert evaluate_output(graph, library, "out.result") == 1010


def test_node_of_missing_package_keeps_its_names_and_follows_renamed_output(open_graph, library):
    graph = open_graph("""
        x: {node: scale, operand: n}
        y: {node: times, package: nodeflow-digits, a: x.result, by: 2}
    """)
    assert get_entry(graph, "y") == {"node": "times", "a": "x.product", "by": "2"}
    (diagnostic,) = make_plan(graph, library).diagnostics
    assert "'nodeflow-digits', which is not installed" in diagnostic.message


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"out.stage.by": "4"}, 41),
        ({"out.amplifier.multiplier": "4"}, 41),
        ({"out.sum.first": "stage.result", "out.sum.second": "stage.result"}, 60),
        ({"out.stage.node": "times"}, 31),
        ({"out.stage.node": "legacy_subtract"}, 7),
    ],
)
def test_override_with_old_names_takes_precedence_over_file(
    overrides, expected, open_graph, library
):
    graph = open_graph("out: {node: pipeline, source: n, amplifier.factor: 3}")
    assert evaluate_output(graph, library, overrides=overrides) == expected


def test_installed_graph_accepts_old_parameter_and_output_names(library):
    overrides = {"stage.node": "constant", "sum.first": "stage", "sum.offset": "5"}
    assert evaluate_output(library.open("pipeline"), library, "result", overrides, by="3") == 15


def test_required_input_reports_output_that_replacement_omits(open_graph, library):
    graph = open_graph("x: {node: scale, operand: n}\nout: {node: add, first: x.sign}")
    (diagnostic,) = make_plan(graph, library, {}, {"x.node": "legacy_subtract"}).diagnostics
    assert diagnostic.message.startswith("'x' has no output 'sign'.")


@pytest.mark.parametrize(("parameters", "expected"), [({}, 30), ({"op": "legacy_subtract"}, 7)])
def test_node_type_from_parameter_is_migrated_at_run_time(
    parameters, expected, open_graph, library
):
    graph = open_graph(
        "x: {node: $op, a: n, by: 3}\nout: {node: add, first: x.result}",
        "parameters: {op: {default: times}}",
    )
    assert evaluate_output(graph, library, **parameters) == expected


def test_long_chain_of_files_does_not_exhaust_stack(library, tmp_path):
    for index in range(sys.getrecursionlimit() // 4):
        text = f"nodeflow: 1\nnodes: {{x: {{node: {index + 1}.yaml, by: 1}}}}"
        (tmp_path / f"{index}.yaml").write_text(text)
    assert library.open(tmp_path / "0.yaml").nodes["x"].values == {"by": "1"}


def test_upgrade_function_runs_after_type_rename_and_before_key_renames(open_graph, library):
    @node(version=2)
    def percentage(*, percent: int = 0) -> int:
        return percent

    def convert_to_percent(entry):
        return entry | {"amount": round(100 * float(entry["amount"]))}

    register_plugin(
        library.registry,
        "units",
        nodes=[percentage],
        upgrades=[("percentage", 1, convert_to_percent)],
        migrations=[NodeRename("ratio", "percentage"), SettingRename("ratio", "amount", "percent")],
    )
    graph = open_graph("out: {node: ratio, amount: 0.25}")
    assert get_entry(graph, "out") == {"node": "percentage", "percent": "25", "version": "2"}


def test_rename_that_was_reverted_terminates(open_graph, library):
    @node
    def zero(*, size: int = 0) -> int:
        return size

    renames = [("size", "length"), ("length", "size"), ("left", "right"), ("right", "left")]
    migrations = [SettingRename("zero", *names) for names in renames]
    register_plugin(library.registry, "cycle", nodes=[zero], migrations=migrations)
    graph = open_graph("x: {node: zero, length: 1, left: 2}")
    assert get_entry(graph, "x") == {"node": "zero", "size": "1", "left": "2"}


@pytest.mark.parametrize(
    ("migration", "expected_message"),
    [
        (("old", "new"), "failed to load: nodeflow_migrations returned ('old', 'new'), expected"),
        (NodeRename("old", "new"), "its NodeRename is ignored: the plugin has no node or graph"),
        (SettingRename("scale", "x", "factor"), "its SettingRename is ignored"),
    ],
)
def test_invalid_declaration_is_plugin_error(migration, expected_message, library):
    (error,) = register_plugin(library.registry, "invalid", migrations=[migration]).errors
    assert error.startswith(expected_message)
