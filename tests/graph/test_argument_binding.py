"""Parsing of setting values from graph files and command-line options."""

import pytest

from nodeflow import Colour, InputError, Point
from nodeflow.engine.session import Session
from nodeflow.graph.serialization import dumps
from nodeflow.sdk.settings import Setting
from support.stub_nodes import make_graph, make_stub_plan

SUBGRAPH = """
    graphs:
      more:
        parameters: {plus: {default: 1}}
        inputs: {a: {}}
        nodes: {sum: {node: add, a: $a, plus: $plus}}
        outputs: {sum: sum}
"""


def make_label_nodes(line):
    return f"n: {{node: number, value: 010}}\nout:\n  node: label\n  a: n\n  {line}"


def evaluate_plan(plan):
    plan.check_validity()
    return Session().get_value(plan.get_ref("out"))


@pytest.mark.parametrize("words", ["no", "on", "1e-3", "010", "16:9", "1:30", "2024-05-01", "a#b"])
def test_string_setting_preserves_literal_text(words):
    assert (
        evaluate_plan(make_stub_plan(make_label_nodes(f"words: {words}"))) == f"10 {words} False 1"
    )


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("flag: on", "10  True 1"),
        ("flag: No", "10  False 1"),
        ("scale: 1e-3", "10  False 0.001"),
        ("scale: 2 #twice", "10  False 2.0"),
        ("words: Clip # the second", "10 Clip False 1"),
        ("words: 'Clip #2'", "10 Clip #2 False 1"),
        ("words: $$5off", "10 $$5off False 1"),
        ("words: $$price", "10 $price False 1"),
    ],
)
def test_value_is_parsed_by_declared_type(line, expected):
    assert evaluate_plan(make_stub_plan(make_label_nodes(line))) == expected


@pytest.mark.parametrize("line", ["scale: 1:30", "scale: 0,5", "scale: .inf", "flag: maybe"])
def test_value_of_wrong_type_is_rejected(line):
    with pytest.raises(InputError, match=f"graph:7: '{line.partition(':')[0]}' cannot be"):
        evaluate_plan(make_stub_plan(make_label_nodes(line)))


@pytest.mark.parametrize("path", ["${clip}", "$clip.mp4", "out/$clip"])
def test_embedded_parameter_is_rejected_unless_it_can_be_literal_text(path):
    parameters = "parameters: {clip: {default: a}}"
    consumer = "consumer: {node: lines, path: $clip}"
    with pytest.raises(InputError, match=r"graph:3: .* write \$clip by itself"):
        make_stub_plan(
            f"n: {{node: lines, path: '{path}'}}\n{consumer}", parameters
        ).check_validity()
    with pytest.raises(InputError, match=r"graph:7: .* write \$clip by itself"):
        make_stub_plan(make_label_nodes(f"words: {path}"), parameters).check_validity()
    assert (
        evaluate_plan(make_stub_plan(make_label_nodes(f"words: {path}\n{consumer}"), parameters))
        == f"10 {path} False 1"
    )


@pytest.mark.parametrize(
    ("annotation", "raw", "expected_hint"),
    [
        (float, "0,3", "it should be a valid number."),
        (Point, "0.5, 0.2", "write it as [x, y]."),
        (Colour, "255, 0, 0", "'#00ff00' or [0, 255, 0]."),
        (Colour, ["1", "2"], "'#00ff00' or [0, 255, 0]."),
    ],
)
def test_parse_error_shows_expected_syntax(annotation, raw, expected_hint):
    with pytest.raises(InputError) as exception_info:
        Setting("a", annotation).parse_value(raw)
    assert str(exception_info.value).endswith(expected_hint)


def test_string_truncated_by_comment_is_rejected_and_saved_unchanged():
    with pytest.raises(InputError, match=r"graph:7: .* in quotes, 'Clip #2 of 3'"):
        evaluate_plan(make_stub_plan(make_label_nodes("words: Clip #2 of 3")))
    assert "words: Clip #2 of 3\n" in dumps(make_graph(make_label_nodes("words: Clip #2 of 3")))


def test_double_quoted_windows_path_is_rejected():
    with pytest.raises(InputError, match=r"graph:3: .*use single quotes"):
        make_stub_plan(r'n: {node: lines, path: "D:\new\test.mp4"}').check_validity()


@pytest.mark.parametrize("words", ["[draft]", "{a: b}", "[2020] trip [1]"])
def test_override_of_string_setting_preserves_brackets(words):
    plan = make_stub_plan(make_label_nodes("flag: no"), overrides={"out.words": words})
    assert evaluate_plan(plan) == f"10 {words} False 1"


def test_override_accepts_keyframes():
    nodes = "n: {node: count, length: 3}\nout: {node: add, a: n}"
    plan = make_stub_plan(nodes, overrides={"out.plus": "{keyframes: {0: 0, 2: 20}}"})
    assert list(evaluate_plan(plan)) == [0, 11, 22]


@pytest.mark.parametrize(
    ("value", "expected_message"),
    [
        ("plsu: 1", "Did you mean 'plus'"),
        ("plus: 5000", "from -1000 to 1000"),
        ("sun.plus: 1", "Did you mean 'sum'"),
    ],
)
def test_bypassed_subgraph_validates_arguments(value, expected_message):
    nodes = f"n: {{node: count}}\nout: {{node: more, a: n, bypass: yes, {value}}}"
    with pytest.raises(InputError, match=f"graph:4: .*{expected_message}"):
        make_stub_plan(nodes, SUBGRAPH).check_validity()


def test_parameters_with_same_option_name_are_rejected():
    with pytest.raises(InputError, match="same command-line option"):
        make_graph("n: {node: count}", "parameters: {a_b: , a-b: }")


def test_relative_path_resolves_against_graph_directory(tmp_path):
    (tmp_path / "numbers").write_text("4 5")
    plan = make_stub_plan("out: {node: lines, path: numbers}", path=tmp_path / "graph.yaml")
    assert list(evaluate_plan(plan)) == [4, 5]


def test_tilde_expands_only_before_slash(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for raw, expected_path in ("~/a", "home/a"), ("~draft.txt", "~draft.txt"):
        plan = make_stub_plan(f"out: {{node: lines, path: {raw}}}", path=tmp_path / "graph.yaml")
        assert plan.steps["out"].settings["path"] == str(tmp_path / expected_path)


def test_choice_may_equal_name_of_unused_parameter():
    nodes = "n: {node: count}\nout: {node: fail, a: n, at: 1, cause: user}"
    assert make_stub_plan(nodes, "parameters: {user: {optional: yes}}").diagnostics == []
