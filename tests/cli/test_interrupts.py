"""Sends one signal to the process group of a real `nodeflow run`, as a terminal does."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from support import faulty_nodes, stub_nodes

EXIT_TIMEOUT_SECONDS = 60  # Much shorter than the duration for which the stub nodes block.


@pytest.fixture
def interrupt_run(sum_command):
    """A function that interrupts a run when its node hangs. Returns the exit code and errors."""

    def run_graph_until_interrupt(options, signal_number=signal.SIGINT):
        plugins = "--plugin", stub_nodes.__file__, "--plugin", faulty_nodes.__file__
        arguments = f"run sums.yaml --input input.txt --output out.txt --threads 2 {options}"
        with subprocess.Popen(
            [sys.executable, "-m", "nodeflow", *plugins, *arguments.split()],
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A background job inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                while not faulty_nodes.HANG_MARKER.exists():
                    assert process.poll() is None, process.stderr.read()
                    time.sleep(0.05)
                time.sleep(0.2)  # The marker is created just before the blocking call.
                os.killpg(process.pid, signal_number)
                _, errors = process.communicate(timeout=EXIT_TIMEOUT_SECONDS)
            finally:
                process.kill()
        status_prefixes = "Reads", "Writes", "Completed chunks"
        lines = filter(None, errors.splitlines())
        return process.returncode, [line for line in lines if not line.startswith(status_prefixes)]

    return run_graph_until_interrupt


def test_sigterm_names_hung_node_and_cleans_up(interrupt_run):
    options = "--set failure.node=hang_at_value --set failure.at=3"
    assert interrupt_run(options, signal.SIGTERM) == (
        1,
        ["The node 'failure' (frame 3) did not return within 2 s of the interrupt.", "Stopped."],
    )
    assert not list(Path().glob("*out*"))


def test_live_recording_is_finalized_despite_hung_node(interrupt_run):
    exit_code, lines = interrupt_run("--set failure.node=hang_at_value --set failure.at=9 --live")
    assert (exit_code, "'failure' (frame 9) did not return" in lines[0]) == (0, True)
    assert Path("out.txt").read_text().startswith("0 0\n")


@pytest.mark.parametrize("mode", ["python", "parallel", "native"])
def test_sigint_names_hung_run_once_node(interrupt_run, mode):
    exit_code, (line,) = interrupt_run(f"--set source.node=hang_once --set source.mode={mode}")
    assert (exit_code, line.startswith("Stopped. The node 'source' ")) == (1, True)
    assert not list(Path().glob("*out*"))


def test_sigint_under_local_cluster_prints_one_line_and_terminates_workers(interrupt_run):
    options = "--set failure.node=hang_at_value --set failure.at=3 --chunk 3 --cluster local:1"
    assert interrupt_run(options) == (
        1,
        ["Stopped. The node 'failure' (frame 3) did not return within 2 s of the interrupt."],
    )
    assert not psutil.pid_exists(int(faulty_nodes.HANG_MARKER.read_text()))
