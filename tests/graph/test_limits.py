"""Graphs that exceed a size limit are rejected, and smaller ones are planned in linear time."""

import contextlib
import cProfile
import os
import pstats

import pytest

from nodeflow import InputError
from nodeflow.graph import flatten
from nodeflow.graph.serialization import MAX_FILE_BYTES, load, loads
from support.stub_nodes import make_stub_plan


def make_doubling_subgraphs(depth, leaf):
    """Returns a `graphs` section in which every subgraph instantiates the next one twice."""
    rows = [
        f"  g{i}: {{nodes: {{a: {{node: g{i + 1}}}, b: {{node: g{i + 1}}}}}}}" for i in range(depth)
    ]
    return "\n".join(["graphs:", *rows, f"  g{depth}: {{nodes: {{a: {leaf}}}}}"])


def test_load_rejects_oversized_file(tmp_path):
    (tmp_path / "big.yaml").touch()
    os.truncate(tmp_path / "big.yaml", MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 8 MB"):
        load(tmp_path / "big.yaml")


def test_value_limit_counts_expanded_aliases():
    with pytest.raises(InputError, match="limit of 1,000,000 values"):
        loads(f"nodeflow: 1\nlayout:\n  a: &a {'x' * 100_000}\n  b: [{'*a, ' * 200}]")
    nested_aliases = "".join(f"  a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 30}]\n" for i in range(9))
    with pytest.raises(InputError, match="limit of 1,000,000 values"):
        loads(f"nodeflow: 1\nlayout:\n  a0: &a0 x\n{nested_aliases}")


def test_loads_rejects_recursive_alias():
    with pytest.raises(InputError, match="no anchor is named 'a'"):
        loads("nodeflow: 1\nlayout: &a {b: *a}")


@pytest.mark.parametrize("leaf", ["{node: count}", "{node: unknown}"])
@pytest.mark.parametrize("instance", ["{node: g0}", "{node: g0, bypass: yes}"])
def test_node_limit_counts_expanded_subgraphs(instance, leaf, monkeypatch):
    monkeypatch.setattr(flatten, "MAX_NODES", 500)
    with pytest.raises(InputError, match="limit of 500 nodes"):
        make_stub_plan(f"top: {instance}", make_doubling_subgraphs(30, leaf))


def test_value_limit_counts_long_string_per_instance():
    with pytest.raises(InputError, match="limit of 1,000,000 values"):
        make_stub_plan(
            "top: {node: g0}",
            make_doubling_subgraphs(10, f"{{node: label, words: {'x' * 100_000}}}"),
        )


def test_plan_rejects_excessive_nesting_depth():
    rows = "".join(f"  g{i}: {{nodes: {{a: {{node: g{i + 1}}}}}}}\n" for i in range(40))
    with pytest.raises(InputError, match="deeper than the limit of 32"):
        make_stub_plan("top: {node: g0}", f"graphs:\n{rows}").check_validity()


@pytest.mark.parametrize("name", ["pipe.yaml", "loop.yaml", "x" * 300 + ".yaml", "\\0.yaml"])
def test_plan_rejects_subgraph_path_that_is_not_regular_file(name, tmp_path):
    os.mkfifo(tmp_path / "pipe.yaml")
    (tmp_path / "loop.yaml").symlink_to("loop.yaml")
    assert make_stub_plan(f'a: {{node: "{name}"}}', path=tmp_path / "graph.yaml").diagnostics


TOPOLOGIES = {
    "chain": ("a{next}: {{node: add, a: a{i}}}", ""),
    "feedback": ("a{next}: {{node: add_previous, a: a{i}, earlier: a{next}}}", ""),
    "unknown_sources": ("a{next}: {{node: add, a: b{i}}}", ""),
    "cycles": ("a{next}: {{node: add, a: a{next}}}", ""),
    "subgraphs": ("a{next}: {{node: g{i}}}", "  g{i}: {{nodes: {{n: {{node: count}}}}}}"),
}


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_planning_call_count_is_linear_in_node_count(topology):
    def count_calls(node_count):
        nodes, graphs = (
            "\n".join(row.format(i=i, next=i + 1) for i in range(node_count))
            for row in TOPOLOGIES[topology]
        )
        with cProfile.Profile() as profile, contextlib.suppress(InputError):
            make_stub_plan(f"a0: {{node: count}}\n{nodes}", f"graphs:\n{graphs}")
        return pstats.Stats(profile).total_calls

    assert count_calls(400) < 5 * count_calls(100)
