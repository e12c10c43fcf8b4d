"""Tests that concurrent runs, failed renames and faulty nodes lose no work and never exit 0."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import nodeflow
from nodeflow import Clip
from nodeflow_nodes.media import read, save
from support import faulty_nodes

SUM_OPTIONS = "--input input.txt --output out.txt"


@pytest.fixture(autouse=True)
def faulty_plugin(sum_command):
    nodeflow.load_plugin(faulty_nodes.__file__)


def deny_rename(monkeypatch, *names):
    """Simulates Windows, where a file that a player has opened cannot be replaced."""
    original_replace = Path.replace

    def replace_file_unless_open(source, target):
        if Path(target).name in names:
            raise PermissionError(errno.EACCES, "Access is denied")
        return original_replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_file_unless_open)


@pytest.mark.parametrize("second_options", ["", "--resume", "--overwrite"])
def test_second_run_to_same_output_is_rejected(sum_command, monkeypatch, second_options):
    has_started, may_finish = threading.Event(), threading.Event()

    def block_first_run(*_):
        has_started.set()
        may_finish.wait()

    monkeypatch.setattr("nodeflow.sdk.context.Listener.report_progress", block_first_run)
    with ThreadPoolExecutor() as pool:
        first_run = pool.submit(nodeflow.run, "sums.yaml", input="input.txt", output="out.txt")
        has_started.wait()
        try:
            result = sum_command(f"{SUM_OPTIONS} --plus 1 {second_options}")
        finally:
            may_finish.set()
    assert (result.code, "Another run is writing" in result.err) == (2, True)
    assert first_run.result().frames == 10
    assert Path("out.txt").read_text().startswith("0 0\n")
    assert sorted(path.name for path in Path().iterdir()) == ["input.txt", "out.txt", "sums.yaml"]


def test_failed_run_leaves_no_output_directory(sum_command):
    assert sum_command("--input input.txt --output a/b/out.txt --set failure.at=2").code == 1
    assert not Path("a").exists()


def test_file_created_during_run_is_not_replaced(sum_command):
    options = "--set failure.node=create_file --set failure.name=out.txt"
    result = sum_command(f"{SUM_OPTIONS} {options} --set log.node=write_staged")
    assert (result.code, "out.partial.txt" in result.err) == (1, True)
    assert (Path("out.txt").read_text(), Path("out.partial.txt").read_text()) == ("unrelated", "9")


@pytest.mark.parametrize("denied_names", [["a.mkv"], ["b.mkv"], ["a.mkv", "b.mkv"]])
def test_failed_rename_keeps_and_names_every_finished_video(cli, monkeypatch, denied_names):
    save("input.mkv", Clip.of([np.zeros((8, 8, 3), np.uint8)] * 3))
    deny_rename(monkeypatch, *denied_names)
    result = cli("run convert --input input.mkv --output a.mkv --output b.mkv")
    assert result.code == 2
    for name in "a.mkv", "b.mkv":
        kept_name = name.replace(".", ".partial.") if name in denied_names else name
        assert len(read(path=kept_name)) == 3
        assert kept_name in result.err


def test_failed_rename_keeps_and_names_finished_sequence(cli, monkeypatch):
    save("input.mkv", Clip.of([np.zeros((8, 8, 3), np.uint8)] * 3))
    deny_rename(monkeypatch, "0.png")
    result = cli("run convert --input input.mkv --output out/%d.png")
    (directory,) = Path("out").iterdir()
    assert (result.code, directory.name in result.err) == (2, True)
    assert len(list(directory.iterdir())) == 3


@pytest.mark.parametrize("options", ["", "--chunk 2"])
def test_sequence_is_not_staged_in_owner_only_directory(cli, monkeypatch, options):
    """On Windows, mode 0o700 sets an access control list that the directory's files inherit."""
    save("input.mkv", Clip.of([np.zeros((8, 8, 3), np.uint8)] * 3))
    modes, original_mkdir = set(), os.mkdir

    def record_mode(path, mode=0o777, **keywords):
        if Path.cwd() in Path(path).absolute().parents:
            modes.add(mode)
        original_mkdir(path, mode, **keywords)

    monkeypatch.setattr("os.mkdir", record_mode)
    assert cli(f"run convert --input input.mkv --output out/%d.png {options}").code == 0
    assert modes == {0o777}


@pytest.mark.parametrize("method", ["__init__", "__enter__", "__exit__", "function"])
def test_sys_exit_in_node_is_error_that_names_node(sum_command, monkeypatch, method):
    monkeypatch.setenv("EXITING_METHOD", method)
    node_type = "exit_process" if method == "function" else "exit_in_method"
    result = sum_command(f"{SUM_OPTIONS} --set failure.node={node_type}")
    assert result.code == 1
    assert "called sys.exit(0)" in result.err.splitlines()[-1]
    assert "node 'failure'" in result.err.splitlines()[-1]


def test_sys_exit_in_live_source_is_error_that_names_source(sum_command):
    result = sum_command("--output out.txt --set source.node=exit_during_capture")
    assert (result.code, result.err.endswith("(node 'source')\n")) == (1, True)


def test_exception_in_join_names_sink(sum_command):
    Path("joins.py").write_text(
        "from nodeflow import Destination, node\n"
        "@node\n"
        "class BrokenJoin:\n"
        "    def __call__(self, a: int, *, path: Destination) -> None: ...\n"
        "    join = staticmethod(lambda *arguments, **settings: 1 / 0)\n"
    )
    result = sum_command(f"{SUM_OPTIONS} --plugin joins.py --set log.node=broken_join --chunk 5")
    assert (result.code, result.err.endswith("division by zero (node 'log')\n")) == (1, True)
