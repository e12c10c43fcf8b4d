import pytest

from nodeflow import InputError
from nodeflow.engine.session import Session
from support import stub_nodes

ADD_TWICE_SUBGRAPH = """
    graphs:
      twice:
        parameters: {plus: {default: 1}}
        inputs: {a: {}}
        nodes:
          first: {node: add, a: $a, plus: $plus}
          second: {node: add, a: first, plus: $plus}
        outputs: {sum: second}
"""


def evaluate_output(plan, name="out"):
    plan.check_validity()
    return Session().get_value(plan.get_ref(name))


def test_plan_reports_all_diagnostics_with_line_numbers():
    plan = stub_nodes.make_stub_plan("""
        n: {node: count}
        a: {node: ad}
        b: {node: add, a: n, plsu: 1}
        s: {node: spell, a: n}
        c: {node: add, a: s}
        d: {node: add}
        e: {node: add, a: f}
        f: {node: add, a: e}
        g: {node: add, a: n, plus: 5000}
        h: {node: add, a: nn}
        i: {node: add, a: n.nope}
        j: {node: add, a: n, plus: $what}
    """)
    assert list(map(str, plan.diagnostics)) == [
        "graph:4: unknown node 'ad'. Did you mean 'add'?",
        "graph:5: 'add' has no input or setting 'plsu'. Did you mean 'plus'?",
        "graph:7: 's' outputs str, but the input 'a' expects int.",
        "graph:8: 'd' needs a wire to its input 'a'.",
        "graph:10: these nodes form a cycle: e -> f -> e. Only a Previous input may close one.",
        "graph:11: 'plus' cannot be '5000': it must be from -1000 to 1000.",
        "graph:12: no node is named 'nn'. Did you mean 'n'?",
        "graph:13: 'n' has no output 'nope'. Choose from: int.",
        "graph:14: no parameter or input is named 'what'.",
    ]
    assert set(plan.steps) >= {"n", "s"}


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("x: {node: add, a: one, plus: {keyframes: {0: 1}}}", "runs once"),
        ("x: {node: total, clip: one}", "requires a clip"),
        ("x: {node: rarely, a: n, other: sum}", "stateful node 'sum'"),
        ("x: {node: add_previous, a: n, earlier: one}", "same clip"),
        ("x: {node: glow, package: nodeflow-glow}", "package 'nodeflow-glow'"),
    ],
)
def test_plan_rejects_invalid_timeline_usage(line, expected_message):
    plan = stub_nodes.make_stub_plan(f"""
        one: {{node: number, value: 1}}
        n: {{node: count}}
        sum: {{node: running_sum, a: n}}
        {line}
    """)
    with pytest.raises(InputError, match=f"graph:6: .*{expected_message}"):
        plan.check_validity()


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, 12),
        ({"out.plus": "5"}, 20),
        ({"out.second.plus": "5"}, 16),
        ({"out.second.node": "divide"}, 3),
        ({"out.second.bypass": "yes"}, 11),
        ({"out.bypass": "yes"}, 10),
    ],
)
def test_overrides_apply_inside_subgraph(overrides, expected):
    nodes = "n: {node: number, value: 10}\nout: {node: twice, a: n}"
    assert (
        evaluate_output(stub_nodes.make_stub_plan(nodes, ADD_TWICE_SUBGRAPH, overrides=overrides))
        == expected
    )


def test_type_mismatch_is_reported_at_subgraph_input():
    nodes = "n: {node: count}\ns: {node: spell, a: n}\nout: {node: twice, a: s}"
    assert [
        diagnostic.location.line
        for diagnostic in stub_nodes.make_stub_plan(nodes, ADD_TWICE_SUBGRAPH).diagnostics
    ] == [5]


def test_cycle_through_subgraph_is_reported_in_outer_graph():
    (diagnostic,) = stub_nodes.make_stub_plan(
        "n: {node: add, a: out}\nout: {node: twice, a: n}", ADD_TWICE_SUBGRAPH
    ).diagnostics
    assert str(diagnostic).startswith("graph:4: these nodes form a cycle: n -> out -> n.")


def test_subgraph_file_resolves_relative_to_graph_and_rejects_recursion(tmp_path):
    inner = tmp_path / "inner.yaml"
    inner.write_text("nodeflow: 1\nnodes: {n: {node: number, value: 4}}\noutputs: {four: n}")
    assert (
        evaluate_output(
            stub_nodes.make_stub_plan("out: {node: inner.yaml}", path=tmp_path / "outer.yaml")
        )
        == 4
    )
    inner.write_text("nodeflow: 1\nnodes: {n: {node: inner.yaml}}")
    with pytest.raises(InputError, match="includes itself"):
        stub_nodes.make_stub_plan(
            "out: {node: inner.yaml}", path=tmp_path / "outer.yaml"
        ).check_validity()


@pytest.mark.parametrize(("parameters", "expected"), [({}, 1), ({"custom": "7"}, 8)])
def test_branch_with_unset_parameter_is_pruned(parameters, expected):
    nodes = """
        custom: {node: number, value: $custom}
        sum: {node: add, a: custom, plus: 1}
        fallback: {node: number, value: 1}
        out: {node: either, first: sum, otherwise: fallback}
    """
    plan = stub_nodes.make_stub_plan(nodes, "parameters: {custom: {optional: yes}}", **parameters)
    assert evaluate_output(plan) == expected


def test_missing_parameter_error_uses_option_name():
    with pytest.raises(InputError, match="requires --my-value"):
        stub_nodes.make_stub_plan(
            "n: {node: number, value: $my_value}", "parameters: {my_value: }"
        ).check_validity()


@pytest.mark.parametrize(
    ("original", "replacement", "expected_message"),
    [
        ("a: $a,", "a: a,", "no node is named 'a'. For the graph's input, write $a."),
        ("a: $a,", "a: n,", "no node is named 'n'. Choose from: first, second."),
        ("a: first", "a: $first", "named 'first'. A wire to a node has no $."),
        ("a: first", "a: beach.jpg", "Load it with a 'read' node and connect that."),
        ("a: first", "a: ", "the wire is empty. Write NODE or NODE.OUTPUT."),
        ("a: first", "a: first, 000", "quote any value that contains a comma."),
        ("plus: $plus", "plus: plus", "so write $plus by itself."),
        (
            "outputs: {sum: second}",
            "",
            "'out' has no outputs. Its graph needs an 'outputs' section.",
        ),
    ],
)
def test_subgraph_diagnostic_includes_hint(original, replacement, expected_message):
    nodes = "n: {node: count}\nout: {node: twice, a: n}\nlast: {node: add, a: out}"
    diagnostics = stub_nodes.make_stub_plan(
        nodes, ADD_TWICE_SUBGRAPH.replace(original, replacement)
    ).diagnostics
    assert {diagnostic.message[-len(expected_message) :] for diagnostic in diagnostics} == {
        expected_message
    }


def test_override_of_nested_node_suggests_dotted_name():
    nodes = "n: {node: count}\nout: {node: twice, a: n}"
    (diagnostic,) = stub_nodes.make_stub_plan(
        nodes, ADD_TWICE_SUBGRAPH, overrides={"second.plus": "1"}
    ).diagnostics
    assert diagnostic.message == "the graph has no node 'second'. Did you mean 'out.second'?"


def test_unset_optional_parameter_is_required_when_all_sinks_are_pruned():
    nodes = """
        addend: {node: number, value: $addend}
        custom: {node: number, value: $custom}
        sum: {node: add, b: addend, a: custom}
        log: {node: log, a: sum, path: out.txt}
    """
    with pytest.raises(InputError, match=r"requires --custom\.$"):
        stub_nodes.make_stub_plan(
            nodes, "parameters: {addend: {optional: yes}, custom: {optional: yes}}"
        ).check_validity()
