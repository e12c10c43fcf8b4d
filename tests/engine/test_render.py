import pytest

from nodeflow import InputError, NodeError
from nodeflow.engine.render import render_plan
from nodeflow.engine.session import Session
from nodeflow.sdk.context import Listener
from support import stub_nodes

NODES = """
    n: {node: count}
    failure: {node: fail, a: n, at: -1}
    sum: {node: running_sum, a: failure}
    log: {node: log, a: sum, path: out.txt}
"""


def render_graph(directory, *span, nodes=NODES, overrides=None, **options):
    plan = stub_nodes.make_stub_plan(nodes, path=directory / "graph.yaml", overrides=overrides)
    return render_plan(Session(threads=4), plan, *span, **options)


def test_render_prerolls_but_writes_only_requested_range(tmp_path):
    assert render_graph(tmp_path, 10, 12).frames == 2
    assert (tmp_path / "out.txt").read_text() == "10 34\n11 45\n"


def test_sink_exit_receives_node_error(tmp_path):
    with pytest.raises(NodeError):
        render_graph(tmp_path, overrides={"failure.at": 5})
    assert stub_nodes.LogSink.exit_exception_types[-1] is NodeError
    assert not (tmp_path / "out.txt").exists()


def test_sink_with_single_value_input_runs_once(tmp_path):
    render_graph(
        tmp_path, nodes="n: {node: number, value: 3}\nlog: {node: log, a: n, path: out.txt}"
    )
    assert (tmp_path / "out.txt").read_text() == "0 3\n"


def test_existing_output_requires_overwrite(tmp_path):
    (tmp_path / "out.txt").write_text("old")
    with pytest.raises(InputError, match="--overwrite"):
        render_graph(tmp_path)
    assert render_graph(tmp_path, overwrite=True).frames == 20


def test_output_hard_linked_to_input_is_rejected(tmp_path):
    (tmp_path / "out.txt").write_text("1")
    (tmp_path / "link").hardlink_to(tmp_path / "out.txt")
    with pytest.raises(InputError, match="also an input"):
        render_graph(
            tmp_path, nodes=NODES + "    t: {node: total, clip: n, file: link}", overwrite=True
        )


def test_start_frame_past_end_is_rejected(tmp_path):
    with pytest.raises(InputError, match="no frame 20: the clip has 20"):
        render_graph(tmp_path, 20)


def test_destination_list_creates_one_sink_per_destination(tmp_path):
    render_graph(tmp_path, 0, 2, nodes=NODES.replace("out.txt", "[a.txt, b.txt]"))
    assert (tmp_path / "a.txt").read_text() == (tmp_path / "b.txt").read_text() == "0 0\n1 1\n"


@pytest.mark.parametrize("source", ["count", "camera"])
def test_ctrl_c_finalizes_live_run_and_aborts_file_run(tmp_path, source):
    class InterruptingListener(Listener):
        def report_progress(self, task, done, total):
            if not task:
                raise KeyboardInterrupt

    plan = stub_nodes.make_stub_plan(NODES.replace("count", source), path=tmp_path / "graph.yaml")
    with Session(listener=InterruptingListener()) as session:
        if source == "camera":
            assert render_plan(session, plan).frames == 1
        else:
            with pytest.raises(KeyboardInterrupt):
                render_plan(session, plan)
    assert (tmp_path / "out.txt").exists() == (source == "camera")
