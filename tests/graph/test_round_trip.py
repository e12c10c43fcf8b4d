import contextlib
from pathlib import Path

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from nodeflow import InputError
from nodeflow.engine.plan import make_plan, validate_graph
from nodeflow.engine.session import Session
from nodeflow.graph.library import Library
from nodeflow.graph.model import Comment, Declaration, Graph, Node
from nodeflow.graph.serialization import dumps, load, loads
from support.stub_nodes import make_registry

FORMAT_1_PATH = Path(__file__).with_name("format-1.yaml")
YAML_TOKENS = [
    *"#:-?&*!|>%@`'\"[]{},\\\t\n\r $~=.0a\x85\xa0\u2028\ufeff\x00é",
    "<<",
    "---",
    ": ",
    " #",
    "no",
]

texts = st.lists(st.sampled_from(YAML_TOKENS), max_size=5).map("".join) | st.text(max_size=200)
names = st.sampled_from(["a", "no", "null", "é-1", "_b"])
values = st.recursive(
    texts, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3)
)
declarations = st.builds(Declaration, texts, st.none() | values, st.booleans())
nodes = st.builds(
    Node, texts.filter(bool), st.dictionaries(texts.filter("node".__ne__), values, max_size=3)
)
graphs = st.builds(
    Graph,
    description=texts,
    parameters=st.dictionaries(names, declarations, max_size=2),
    nodes=st.dictionaries(names, nodes, max_size=2),
    outputs=st.dictionaries(names, texts, max_size=2),
)


@given(graphs, graphs, st.sampled_from(["# a: b", "#x", "#"]))
def test_round_trip_preserves_arbitrary_graph(graph, subgraph, comment_text):
    graph.graphs["inner"] = subgraph
    graph.comments = {
        ("nodes", name, "node"): Comment([comment_text], comment_text) for name in graph.nodes
    }
    text = dumps(graph)
    assert loads(text) == graph
    assert yaml.load(text, yaml.BaseLoader).get("description", "") == graph.description


def test_format_1_graph_runs_and_round_trips():
    graph = load(FORMAT_1_PATH)
    plan = make_plan(graph, Library(make_registry()))
    assert plan.diagnostics == []
    assert list(Session().get_value(plan.get_ref("result"))) == [1001, 1052, 2104, 2156]
    assert dumps(graph) == FORMAT_1_PATH.read_text()


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(st.integers(0, 950), st.integers(0, 12), st.sampled_from(YAML_TOKENS)), max_size=3
    )
)
def test_corrupted_graph_is_rejected_or_round_trips(edits):
    text = FORMAT_1_PATH.read_text()
    for start, length, token in edits:
        text = text[:start] + token + text[start + length :]
    graph = None
    with contextlib.suppress(InputError):
        graph = loads(text)
        validate_graph(graph, Library(make_registry()))
    assert graph is None or loads(dumps(graph)).nodes == graph.nodes
