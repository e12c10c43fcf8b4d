"""Plugin sinks implement the protocols structurally, without importing them."""

from pathlib import Path

import pytest

PLUGIN = """
from pathlib import Path
from nodeflow import Clip, Destination, InputError, node

@node
def count_frames() -> Clip[int]:
    return Clip.of([0, 1, 2, 3])

@node
def append_value(value: int, *, path: Destination) -> None:
    with open(path, "a") as file:
        file.write(str(value))

class BaseSink:
    @staticmethod
    def check(*, path):
        if not path.endswith(".txt"):
            raise InputError("'path' must end with .txt.")

@node
class ChunkedSink(BaseSink):
    def __call__(self, value: int, *, path: Destination) -> None:
        append_value(value, path=path)

    @staticmethod
    def chunk_name(name):
        return name + ".chunk"

    @classmethod
    def join(cls, chunks, timeline, *, path):
        files = map(Path, chunks.values())
        Path(path).write_text(" ".join(f"{file.name}={file.read_text()}" for file in files))
"""
GRAPH = """
nodeflow: 1
parameters: {output: {}}
nodes:
  source: {node: count_frames}
  sink: {node: chunked_sink, value: source, path: $output}
"""


@pytest.fixture
def sink_command(cli):
    Path("sinks.py").write_text(PLUGIN)
    Path("graph.yaml").write_text(GRAPH)
    return lambda options: cli(f"--plugin sinks.py run graph.yaml --threads 1 --chunk 2 {options}")


def test_inherited_check_rejects_settings_before_rendering(sink_command):
    result = sink_command("--output out.csv")
    assert (result.code, result.err) == (2, "'path' must end with .txt.\n")
    assert not list(Path().glob("out*"))


def test_join_receives_files_named_by_chunk_name(sink_command):
    assert sink_command("--output out.txt").code == 0
    assert Path("out.txt").read_text() == "out.txt.chunk=01 out.txt.chunk=23"


def test_sink_without_join_runs_in_single_pass(sink_command):
    result = sink_command("--output out.txt --set sink.node=append_value")
    assert "the node 'sink' cannot join chunks" in result.err
    assert Path("out.txt").read_text() == "0123"
