from nodeflow.engine.farm.job import Job
from nodeflow.engine.plan import make_plan
from nodeflow.graph.library import Library
from support import stub_nodes

NODES = """
    source: {node: lines, path: $input}
    other: {node: lines, path: other.txt}
    total: {node: total, clip: source}
"""
PARAMETERS = {"input": "input.txt"}


def make_trimmed_plan(spans):
    graph = stub_nodes.make_graph(NODES, "parameters: {input: {}}")
    return make_plan(graph, Library(stub_nodes.make_registry()), PARAMETERS, spans=spans)


def test_reader_spans_select_only_input_reader_without_mutating_plan():
    plan = make_trimmed_plan({})
    assert Job("graph", PARAMETERS, start=2, stop=5).find_reader_spans(plan) == {"source": (2, 5)}
    assert Job("graph", PARAMETERS).find_reader_spans(plan) == {}
    assert {step.span for step in plan.steps.values()} == {None}


def test_span_changes_cache_keys_of_reader_and_its_consumers():
    original, trimmed = make_trimmed_plan({}).steps, make_trimmed_plan({"source": (2, 5)}).steps
    changed = {name for name in original if original[name].key != trimmed[name].key}
    assert changed == {"source", "total"}
