import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from nodeflow.cli import main


def get_imported_packages(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "nodeflow", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ)
    return {line.split("|")[-1].strip().partition(".")[0] for line in result.stderr.splitlines()}


def test_help_imports_no_large_dependencies():
    assert not get_imported_packages("--help") & {"numpy", "pydantic", "rich", "yaml", "PySide6"}


def test_headless_run_imports_no_qt_or_unused_dependencies(tmp_path):
    (image_path := tmp_path / "dot.ppm").write_bytes(b"P6 1 1 255 abc")
    modules = get_imported_packages(
        "run", "convert", "--input", image_path, "--output", tmp_path / "dot.png"
    )
    assert "numpy" in modules
    assert not modules & {"PySide6", "NodeGraphQt", "numba", "scipy", "distributed", "onnxruntime"}


def test_control_characters_in_graph_are_escaped(sum_command, cli):
    Path("escape.yaml").write_text(
        'nodeflow: 1\ndescription: "\\e[2J"\nnodes: {a: {node: "\\e[2J"}}'
    )
    assert r"\x1b[2J" in cli("run escape.yaml --help").out
    assert r"unknown node '\x1b[2J'" in cli("check escape.yaml").err


@pytest.mark.parametrize(
    "command_line",
    [
        "--plugin one.py run one.yaml",
        "run --plugin one.py one.yaml",
        "run one.yaml --plugin one.py --frames :",
        "check one.yaml --plugin=one.py",
    ],
)
def test_plugin_option_is_accepted_at_any_position(cli, command_line):
    Path("one.py").write_text("from nodeflow import node\n@node\ndef one() -> None: ...")
    Path("one.yaml").write_text("nodeflow: 1\nnodes: {a: {node: one}}")
    assert cli(command_line).code == 0


@pytest.mark.parametrize(
    ("command_line", "expected_hint"),
    [
        ("convert --input a.mp4", "nodeflow run convert"),
        ("sums.yaml", "nodeflow run sums.yaml"),
        ("run --input input.txt sums.yaml", "GRAPH must precede"),
        ("run sums", "Did you mean 'sums.yaml'?"),
        ("run sums.yml", "Did you mean 'sums.yaml'?"),
        ("run sums.yaml input.txt", "(input.txt). See 'nodeflow run sums.yaml --help'."),
        ("run sums.yaml --plugin", "--plugin"),
        ("run convert --input . --output all.mp4", "--output 'out/{stem}.mp4'"),
        ("run convert --input input.txt --output .", "{stem}.mp4"),
        ("run convert --input input.txt --output out/", "{stem}.mp4"),
    ],
)
def test_usage_error_includes_hint(sum_command, cli, command_line, expected_hint):
    result = cli(command_line)
    assert (result.code, expected_hint in result.err.splitlines()[-1]) == (2, True)


def test_arguments_are_not_expanded_on_windows(sum_command, monkeypatch):
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setenv("PRICE", "5")
    arguments = ["run", "sums.yaml", "--input", "input.txt", "--output", "$PRICE.txt"]
    monkeypatch.setattr(sys, "argv", ["nodeflow", *arguments])
    with pytest.raises(SystemExit):
        main()
    assert Path("$PRICE.txt").exists()
