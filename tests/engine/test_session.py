import random
import threading
import weakref
from itertools import accumulate

import numpy as np
import pytest

from nodeflow import Cancelled, InputError, NodeError, Time
from nodeflow.engine.frame_evaluation import Frame, Operation
from nodeflow.engine.session import Session
from nodeflow.sdk.context import Listener
from support import stub_nodes

FEEDBACK_GRAPH = """
    n: {node: count}
    slow: {node: dawdle, a: n}
    loop: {node: add_previous, a: slow, earlier: out, lag: 2}
    sum: {node: running_sum, a: loop}
    out: {node: divide, a: sum, by: 4}
"""


def compute_expected_frames():
    total, outputs = 0, []
    for n in range(20):
        total += n + (outputs[n - 2] if n >= 2 else 0)
        outputs.append(total // 4)
    return outputs


def stream_values(plan, name="out", *span, threads=4, session=None, **options):
    plan.check_validity()
    session = session or Session(threads=threads)
    return [
        frame.values[0] for frame in session.stream_frames([plan.get_ref(name)], *span, **options)
    ]


def preview_values(session, plan, *span):
    return [frame.values[0] for frame in session.preview_frames([plan.get_ref("out")], *span)]


def get_call_counts(session):
    return {name: timing.call_count for name, timing in session.timings.items()}


@pytest.mark.parametrize("threads", [1, 4])
def test_state_and_feedback_match_sequential_reference(threads):
    assert (
        stream_values(stub_nodes.make_stub_plan(FEEDBACK_GRAPH), threads=threads)
        == compute_expected_frames()
    )


@pytest.mark.parametrize("memory", [1, 8000, 10**6])
def test_random_access_matches_sequential_reference(memory):
    clip = Session(memory=memory).get_value(
        stub_nodes.make_stub_plan(FEEDBACK_GRAPH).get_ref("out")
    )
    order = random.Random(0).sample(range(20), 20)
    assert [clip[n] for n in order] == [compute_expected_frames()[n] for n in order]


def test_warm_cache_preserves_frames_and_state_updates():
    session, plan = Session(threads=4), stub_nodes.make_stub_plan(FEEDBACK_GRAPH)
    assert preview_values(session, plan, 0, 10) == compute_expected_frames()[:10]
    assert preview_values(session, plan) == compute_expected_frames()
    assert (get_call_counts(session)["slow"], get_call_counts(session)["sum"]) == (20, 30)


def test_consecutive_previews_reuse_exact_state():
    session, plan = Session(threads=4), stub_nodes.make_stub_plan(FEEDBACK_GRAPH)
    assert [
        preview_values(session, plan, n, n + 1)[0] for n in range(20)
    ] == compute_expected_frames()
    assert get_call_counts(session)["sum"] == 20


def test_preview_reuses_approximate_upstream_results_but_render_recomputes():
    nodes = "n: {node: count}\nsum: {node: running_sum, a: n}\nout: {node: add, a: sum}"
    session = Session()
    assert preview_values(session, stub_nodes.make_stub_plan(nodes), 15, 16) == [12 + 13 + 14 + 15]
    assert preview_values(
        session, stub_nodes.make_stub_plan(nodes, overrides={"out.plus": 1}), 15, 16
    ) == [55]
    assert get_call_counts(session)["sum"] == 4
    assert session.get_value(stub_nodes.make_stub_plan(nodes).get_ref("out"))[15] == sum(range(16))


def test_setting_change_in_feedback_loop_changes_all_loop_keys():
    before, after = (
        stub_nodes.make_stub_plan(FEEDBACK_GRAPH),
        stub_nodes.make_stub_plan(FEEDBACK_GRAPH, overrides={"out.by": 5}),
    )
    changed = {name for name in before.steps if before.steps[name].key != after.steps[name].key}
    assert changed == {"loop", "sum", "out"}


def test_lazy_port_is_computed_on_demand():
    session = Session(threads=4)
    plan = stub_nodes.make_stub_plan("""
        n: {node: count, length: 7}
        expensive: {node: add, a: n, plus: 100}
        out: {node: rarely, a: n, other: expensive}
    """)
    assert stream_values(plan, session=session) == [100, 1, 2, 3, 4, 105, 6]
    assert get_call_counts(session)["expensive"] == 2


def test_secondary_clip_is_sampled_by_time_and_repeats_last_frame():
    plan = stub_nodes.make_stub_plan("""
        fast: {node: count, length: 8, rate: 30}
        slow: {node: count, length: 3, rate: 15}
        sum: {node: running_sum, a: slow}
        out: {node: add, a: fast, b: sum}
    """)
    assert stream_values(plan) == [0, 1, 3, 4, 7, 8, 9, 10]


def test_stateful_clip_can_be_read_in_reverse():
    plan = stub_nodes.make_stub_plan("""
        n: {node: count}
        sum: {node: running_sum, a: n}
        out: {node: reverse, clip: sum}
    """)
    assert stream_values(plan) == list(accumulate(range(20)))[::-1]


def test_keyframes_are_resolved_per_frame():
    plan = stub_nodes.make_stub_plan("""
        n: {node: count, length: 5}
        out: {node: add, a: n, plus: {keyframes: {1: 0, 3: 100}}}
    """)
    assert stream_values(plan) == [0, 1, 52, 103, 104]


def test_disk_cache_restores_value_and_warnings_until_input_changes(tmp_path):
    class WarningRecorder(Listener, list):
        report_warning = list.append

    def evaluate_graph():
        plan = stub_nodes.make_stub_plan(
            """
            n: {node: count}
            t: {node: total, clip: n, file: extra}
            out: {node: unwrap, total: t}
            """,
            path=tmp_path / "graph.yaml",
        )
        recorder = WarningRecorder([None])
        session = Session(listener=recorder)
        return (
            session.get_value(plan.get_ref("out")),
            sorted(get_call_counts(session)),
            recorder[1:],
        )

    (tmp_path / "extra").write_text("1")
    assert evaluate_graph() == (191, ["n", "out", "t"], ["summing the clip"])
    assert evaluate_graph() == (191, [], ["summing the clip"])
    (tmp_path / "extra").write_text("10")
    assert evaluate_graph()[0] == 200


def test_output_arrays_are_read_only():
    plan = stub_nodes.make_stub_plan("n: {node: count}\nt: {node: total, clip: n}")
    assert not Session().get_value(plan.get_ref("t")).values.flags.writeable


@pytest.mark.parametrize(("cause", "is_input_error"), [("node", False), ("user", True)])
def test_node_error_names_node_and_frame_and_leaks_no_threads(cause, is_input_error):
    initial_thread_count = threading.active_count()
    plan = stub_nodes.make_stub_plan(f"""
        n: {{node: count}}
        failure: {{node: fail, a: n, at: 7, cause: {cause}}}
        out: {{node: running_sum, a: failure}}
    """)
    with pytest.raises(NodeError, match=r"simulated failure \(node 'failure', frame 7\)") as raised:
        stream_values(plan)
    assert isinstance(raised.value, InputError) == is_input_error
    assert threading.active_count() == initial_thread_count


def test_cancel_event_stops_stream():
    cancel, plan = (
        threading.Event(),
        stub_nodes.make_stub_plan(FEEDBACK_GRAPH, overrides={"n.length": 10**9}),
    )
    stream = Session(threads=4).stream_frames([plan.get_ref("out")], cancel=cancel)
    next(stream)
    cancel.set()
    with pytest.raises(Cancelled):
        list(stream)


@pytest.mark.parametrize("source", ["camera", "count, length: 40, rate: 500"])
def test_live_run_drops_frames_and_preserves_order(source):
    plan = stub_nodes.make_stub_plan(
        f"n: {{node: {source}}}\nout: {{node: dawdle, a: n, seconds: 0.03}}"
    )
    with Session(threads=1) as session:
        values = stream_values(plan, session=session, live=True)
    assert values == sorted(set(values))
    assert len(values) < 40
    assert values[-1] == 39


def test_long_node_chain_does_not_overflow_stack():
    chain = "".join(f"a{n + 1}: {{node: add, a: a{n}, plus: 1}}\n" for n in range(3000))
    plan = stub_nodes.make_stub_plan("a0: {node: count, length: 2}\n" + chain)
    assert stream_values(plan, "a3000") == [3000, 3001]
    plan = stub_nodes.make_stub_plan("a0: {node: number, value: 0}\n" + chain)
    assert Session().get_value(plan.get_ref("a3000")) == 3000


def test_truncated_secondary_clip_repeats_last_frame(tmp_path):
    (tmp_path / "short").write_text("10 20")
    nodes = """
        n: {node: count, length: 4}
        short: {node: lines, path: short, claimed: 9}
        out: {node: add, a: n, b: short}
    """
    assert stream_values(stub_nodes.make_stub_plan(nodes, path=tmp_path / "graph.yaml")) == [
        10,
        21,
        22,
        23,
    ]


def test_frame_releases_value_after_last_use():
    live_arrays, live_counts = weakref.WeakValueDictionary(), []

    def allocate_array(*_):
        live_counts.append(len(live_arrays))
        return live_arrays.setdefault(len(live_counts), np.zeros(1))

    operation = Operation(allocate_array)
    for _ in range(10):
        operation = Operation(allocate_array, [operation])
    Frame(Time()).evaluate_operation(operation.retain_value())
    assert max(live_counts) == 1


def test_render_sums_prerolls_and_preview_uses_maximum():
    nodes = "n: {node: count}\nsum: {node: running_sum, a: n}\nout: {node: running_sum, a: sum}"
    session = Session()
    preview_values(session, stub_nodes.make_stub_plan(nodes), 15, 16)
    assert get_call_counts(session)["sum"] == 3 + 1
    stream_values(stub_nodes.make_stub_plan(nodes), "out", 15, 16, session=(session := Session()))
    assert get_call_counts(session)["sum"] == 3 + 3 + 1


def test_loop_inputs_are_computed_before_waiting_for_feedback():
    plan = stub_nodes.make_stub_plan("""
        n: {node: count, length: 1}
        first: {node: add_previous, a: n, earlier: out}
        loop_input: {node: add, a: n}
        out: {node: add, a: first, b: loop_input}
    """)
    stream_values(plan, session=(session := Session()))
    assert list(get_call_counts(session)) == ["n", "loop_input", "first", "out"]
