import signal
import subprocess
import sys
from pathlib import Path

import pytest

import nodeflow
from nodeflow.engine.cache import StaticResult
from nodeflow.engine.farm.chunks import ChunkStore
from support import stub_nodes

JOB_OPTIONS = "--input input.txt --output out.txt --chunk 3"


def format_expected_output(indices, offset=0):
    return "".join(f"{index} {index + offset}\n" for index in indices)


@pytest.fixture
def interrupted_run(sum_command, monkeypatch):
    """Simulates Ctrl-C during the third of four chunks."""
    render_chunk = ChunkStore.render_chunk

    def raise_interrupt():
        raise KeyboardInterrupt

    def render_chunk_until_interrupt(store, session, plan, frames, cancel, on_frame):
        callback = raise_interrupt if 7 in frames else on_frame
        render_chunk(store, session, plan, frames, cancel, callback)

    with monkeypatch.context() as patch:
        patch.setattr(ChunkStore, "render_chunk", render_chunk_until_interrupt)
        result = sum_command(JOB_OPTIONS)
    assert (result.code, "for --resume" in result.err, Path("out.txt").exists()) == (1, True, False)


def test_resume_renders_only_missing_chunks_and_deletes_chunk_directory(
    interrupted_run, sum_command
):
    result = sum_command(f"{JOB_OPTIONS} --resume --profile")
    assert "2 of 4 chunks are done" in result.err
    assert "\n4 frames" in result.err
    assert Path("out.txt").read_text() == format_expected_output(range(10))
    assert sorted(path.name for path in Path().iterdir()) == ["input.txt", "out.txt", "sums.yaml"]
    assert sum_command(f"{JOB_OPTIONS} --resume").err == "The output is already complete.\n"


def test_resume_ignores_chunks_with_different_settings(interrupted_run, sum_command):
    assert "\n10 frames" in sum_command(f"{JOB_OPTIONS} --resume --plus 1").err
    assert Path("out.txt").read_text() == format_expected_output(range(10), 1)
    assert not Path("out.txt.chunks").exists()


def test_resume_ignores_chunks_of_modified_input(interrupted_run, sum_command):
    Path("input.txt").write_text(" ".join(map(str, range(2, 12))))
    sum_command(f"{JOB_OPTIONS} --resume")
    assert Path("out.txt").read_text() == format_expected_output(range(10), 2)


@pytest.mark.parametrize(
    ("options", "expected_indices"),
    [("--frames 2:9", range(2, 9)), ("--set source.claimed=20", range(10)), ("--frames 9:", [9])],
)
def test_chunked_output_matches_single_pass(sum_command, options, expected_indices):
    assert sum_command(f"{JOB_OPTIONS} {options}").code == 0
    assert Path("out.txt").read_text() == format_expected_output(expected_indices)


def test_chunks_preroll_state_and_compute_static_value_once(sum_command):
    Path("state.yaml").write_text("""
        nodeflow: 1
        nodes:
          n: {node: count, length: 12}
          total: {node: total, clip: n}
          base: {node: unwrap, total: total}
          sum: {node: running_sum, a: n}
          result: {node: add, a: sum, b: base}
          log: {node: log, a: result, path: out.txt}
    """)
    assert nodeflow.run("state.yaml", chunk=6).timings["total"].call_count == 1
    assert Path("out.txt").read_text().splitlines()[6] == f"6 {3 + 4 + 5 + 6 + 66}"


@pytest.mark.parametrize(
    ("chunk", "expected_message"), [(3, "2 of 4 chunks are done"), (600, "10 frames")]
)
def test_resume_completes_after_sigkill_and_deletes_partial_files(
    sum_command, chunk, expected_message
):
    Path("crash-trigger").touch()
    options = (
        f"{JOB_OPTIONS} --chunk {chunk} --resume --set failure.node=die_once --set failure.at=7"
    )
    command = [sys.executable, "-m", "nodeflow", "--plugin", stub_nodes.__file__]
    assert subprocess.call([*command, "run", "sums.yaml", *options.split()]) == -signal.SIGKILL
    assert not Path("out.txt").exists()
    assert expected_message in sum_command(options).err
    assert Path("out.txt").read_text() == format_expected_output(range(10))
    assert [path.name for path in Path().glob("out*")] == ["out.txt"]


@pytest.mark.parametrize("name", ["0/out.txt", "unreliable.json", "frames"])
@pytest.mark.parametrize("damage", ["truncate", "zero", "delete"])
def test_resume_renders_damaged_chunk_again(interrupted_run, sum_command, name, damage):
    (path,) = Path("out.txt.chunks").glob(f"*/00000003-*/{name}")
    content = path.read_bytes()
    path.unlink()
    if damage != "delete":
        path.write_bytes(
            content[: len(content) // 2] if damage == "truncate" else bytes(len(content))
        )
    result = sum_command(f"{JOB_OPTIONS} --resume")
    assert (result.code, "1 of 4 chunks are done" in result.err) == (0, True)
    assert Path("out.txt").read_text() == format_expected_output(range(10))


def test_shared_values_have_the_permissions_of_the_chunks(tmp_path):
    store = ChunkStore(tmp_path / "out.txt.chunks" / "key")
    store.create_directories()
    store.value_cache.put("key", StaticResult(1))
    assert (store.directory / "values").stat().st_mode == store.directory.stat().st_mode
