"""Plugin errors are reported with their cause, and do not affect other plugins."""

from pathlib import Path

import pytest

import nodeflow
from nodeflow.plugins.registry import get_installed_registry

NODE_SOURCE = "@node\ndef glow() -> int:\n    return 1\n"
GRAPH_YAML = "nodeflow: 1\nnodes:\n  a:\n    node: glow\n    package: nodeflow-bad\n    size: 010\n"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_library", "No module named 'no_such_library' ("),
        ("def (", "SyntaxError"),
        ("raise SystemExit('no licence')", "no licence"),
        ("from nodeflow import Hologram", "cannot import name 'Hologram'"),
        ("@node\ndef glow(image) -> Image: ...", "needs a type annotation on 'image'"),
        ("@node\ndef dim(a: Image, by: float = 1) -> Image: ...", "Put * before it"),
        ("@node\ndef dim(a: Image = None) -> Image: ...", "'| None = None'"),
        (
            "import numpy\n@node\ndef dim(*, k: numpy.ndarray) -> int: ...",
            "'k' of 'dim' is ndarray",
        ),
        (
            "@node\ndef blur() -> int: ...",
            "node 'blur' is ignored: nodeflow-video already defines that name",
        ),
        ("@node\ndef matte() -> int: ...", "node 'matte' is ignored"),
        ("@hookimpl\ndef nodeflow_grahps(): ...", "Did you mean 'nodeflow_graphs'?"),
        ("@hookimpl\ndef nodeflow_graphs(new): ...", "PluginValidationError"),
        ("@hookimpl\ndef nodeflow_nodes(): 1 / 0", "ZeroDivisionError"),
        ("@hookimpl\ndef nodeflow_views(): 1 / 0", "hook nodeflow_views failed: ZeroDivisionError"),
        ("@hookimpl\ndef nodeflow_outputs(): 1 / 0", "hook nodeflow_outputs failed"),
    ],
)
def test_plugin_error_is_reported_and_isolated(source, cause, installer, cli):
    installer("bad", source)
    installer("good", NODE_SOURCE)
    assert "window" in nodeflow.named_outputs()
    report = cli("plugins").out
    assert cause in report.partition("bad (nodeflow-bad 1.0)")[2].splitlines()[1]
    assert "good (nodeflow-good 1.0): 1 node," in report
    result = cli("check blur-background")
    assert (result.code, result.err.startswith("Plugin nodeflow-bad: ")) == (0, True)


def test_plugin_requiring_newer_nodeflow_is_not_imported(installer, cli):
    installer("bad", "Path('ran').touch()", requires="nodeflow_video>=99")
    assert "it requires nodeflow-video>=99, but the installed version is " in cli("plugins").out
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("source", "expected_hint"),
    [
        (None, "It is provided by the package 'nodeflow-bad', which is not installed."),
        ("1 / 0", "Its package 'nodeflow-bad' is installed, but failed to load: ZeroDivision"),
        ("", "is installed, but has no such node in version 1.0."),
    ],
)
def test_unknown_node_reports_its_package_and_round_trips(source, expected_hint, installer, cli):
    if source is not None:
        installer("bad", source)
    Path("graph.yaml").write_text(GRAPH_YAML)
    result = cli("check graph.yaml")
    assert (result.code, expected_hint in result.err.splitlines()[-1]) == (2, True)
    assert cli("show graph.yaml").out == GRAPH_YAML


def test_replacement_node_records_its_package(installer, cli):
    installer("good", NODE_SOURCE)
    Path("a.yaml").write_text("nodeflow: 1\nnodes: {m: {node: matte, matte.cut.solve.node: glow}}")
    saved = cli("show a.yaml").out
    assert "matte.cut.solve.package: nodeflow-good" in saved
    Path("a.yaml").write_text(saved.replace("glow", "shine").replace("-good", "-gone"))
    assert "provided by the package 'nodeflow-gone'" in cli("check a.yaml").err
    Path("a.yaml").write_text(saved.replace("glow", "graph_cut"))
    assert "package" not in cli("show a.yaml").out


def test_single_file_plugin_loads_and_reloads_only_on_request(cli):
    Path("glow.py").write_text(f"from nodeflow import node\n{NODE_SOURCE}")
    for node in "{node: glow, package: glow.py}", "{node: glow.py}":
        Path("graph.yaml").write_text(f"nodeflow: 1\nnodes: {{a: {node}}}")
        assert cli("check graph.yaml").code == 2
    Path("graph.yaml").write_text("nodeflow: 1\nnodes: {a: {node: glow}}")
    assert cli("--plugin glow.py check graph.yaml").code == 0
    initial_fingerprint = get_installed_registry().plugins[-1].fingerprint
    Path("glow.py").write_text(Path("glow.py").read_text().replace("1", "2"))
    nodeflow.load_plugin("glow.py")
    assert list(nodeflow.iterate("graph.yaml", "a")) == [2]
    assert get_installed_registry().plugins[-1].fingerprint != initial_fingerprint


@pytest.mark.parametrize(("source", "cause"), [(None, "No such file"), ("\n1 / 0", "line 2)")])
def test_failing_single_file_plugin_aborts_command(source, cause, cli):
    if source:
        Path("glow.py").write_text(source)
    result = cli("--plugin glow.py graphs")
    assert (result.code, result.out, cause in result.err) == (2, "", True)
