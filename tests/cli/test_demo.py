import pytest

from nodeflow_nodes import demo
from nodeflow_nodes.demo import examples
from nodeflow_nodes.media import read
from support import stub_nodes


@pytest.fixture(autouse=True)
def small_footage(monkeypatch):
    def override_sizes(generate_footage, **sizes):
        return lambda **_: generate_footage(**sizes)

    size = {"width": 256, "height": 144}
    monkeypatch.setattr(examples, "demo_take", override_sizes(demo.demo_take, **size, frames=6))
    monkeypatch.setattr(examples, "demo_sweep", override_sizes(demo.demo_sweep, **size, frames=8))
    monkeypatch.setattr(examples, "demo_chores", override_sizes(demo.demo_chores, **size))
    monkeypatch.setattr(examples, "sunset_lake", override_sizes(demo.sunset_lake, width=256))


def test_demo_renders_examples_without_overwriting_files(cli, tmp_path):
    directory = tmp_path / "results"
    directory.mkdir()
    for name in "stylize.mp4", "take.mp4":
        (directory / name).write_text("existing")
    result = cli("demo --output results")
    assert result.code == 0
    assert f"The results are in {directory}" in result.out
    assert {(directory / name).read_text() for name in ("stylize.mp4", "take.mp4")} == {"existing"}
    for name in "replace-background", "insert-object", "stylize-2", "take-2":
        assert len(read(path=directory / f"{name}.mp4")) == 6
    input_length, synopsis_length = (
        len(read(path=directory / f"{name}.mp4")) for name in ("chores", "synopsis")
    )
    assert synopsis_length < input_length / 2


def test_demo_rejects_uncreatable_output_directory(cli, tmp_path):
    (tmp_path / "file").touch()
    result = cli("demo --output file/inside")
    assert result.code == 2
    assert "Use a different --output" in result.err


def test_demo_reports_unused_parameter_like_run_command(cli, tmp_path, monkeypatch):
    (tmp_path / "stub.yaml").write_text("""
        nodeflow: 1
        parameters: {output: {}, unused: {default: 0}}
        nodes:
          source: {node: count, length: 2}
          log: {node: log, a: source, path: $output}
    """)
    demos = {"stub.yaml": {"unused": "1"}}
    monkeypatch.setattr("nodeflow.plugins.examples.collect_demos", lambda _: demos)
    result = cli(f"--plugin '{stub_nodes.__file__}' demo --output results")
    assert result.code == 0
    assert "--unused has no effect" in result.err
    assert (tmp_path / "results" / "stub.yaml.mp4").read_text() == "0 0\n1 1\n"
