from pathlib import Path

import pytest

import nodeflow


def test_frame_range_trims_input_of_single_result_graph(sum_command):
    Path("total.yaml").write_text("""
        nodeflow: 1
        parameters: {input: {}, output: {}}
        nodes:
          source: {node: lines, path: $input}
          total: {node: total, clip: source}
          sum: {node: unwrap, total: total}
          log: {node: log, a: sum, path: $output}
    """)
    for frames, expected in (None, 45), (range(2, 5), 9), (slice(8, None), 17):
        nodeflow.run("total.yaml", input="input.txt", output="t", frames=frames, overwrite=True)
        assert Path("t").read_text() == f"0 {expected}\n"
        assert list(nodeflow.iterate("total.yaml", input="input.txt", frames=frames)) == [expected]


def test_missing_input_is_reported_before_any_node_runs(sum_command):
    Path("two.yaml").write_text("""
        nodeflow: 1
        nodes:
          unused: {node: lines, path: unused.txt}
          source: {node: lines, path: input.txt}
          failure: {node: fail, a: source, at: 0}
          total: {node: total, clip: failure, file: missing.txt}
          sum: {node: unwrap, total: total}
          log: {node: log, a: sum, path: out.txt}
    """)
    with pytest.raises(nodeflow.InputError, match=r"no file at .*missing\.txt"):
        nodeflow.run("two.yaml")


def test_run_returns_report_and_iterate_yields_frames(sum_command):
    report = nodeflow.run("sums.yaml", input=Path("input.txt"), output="out.txt", frames=range(3))
    assert (report.frames, report.timings["sum"].call_count) == (3, 3)
    last_frames = slice(8, None)
    assert list(nodeflow.iterate("sums.yaml", input="input.txt", plus=1, frames=last_frames)) == [
        9,
        10,
    ]
    assert list(
        nodeflow.iterate("sums.yaml", "source", input="input.txt", plus=1, frames=last_frames)
    ) == [
        8,
        9,
    ]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"plsu": 1}, "Did you mean 'plus'"),
        ({"frames": range(0, 9, 2)}, "a step of 1"),
        ({"frames": "0:5"}, "must be a range"),
        ({"threads": 0}, "at least 1"),
    ],
)
def test_run_raises_input_error_for_invalid_arguments(sum_command, options, expected_message):
    with pytest.raises(nodeflow.InputError, match=expected_message):
        nodeflow.run("sums.yaml", input="input.txt", output="out.txt", **options)
