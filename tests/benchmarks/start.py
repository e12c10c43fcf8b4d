"""Measures start-up time: for `--help`, for a cached run, and for first-run kernel compilation."""

import tempfile
from pathlib import Path

from bench import NODEFLOW, get_footage, measure_command, print_table


def measure_min_seconds(*command, **environment):
    return min(measure_command(*command, **environment).seconds for _ in range(3))


def measure_start_up_times(directory):
    """Yields a label, the measured seconds and the limit in seconds."""
    yield "nodeflow --help", measure_min_seconds(*NODEFLOW, "--help"), 0.3
    input_path, background_path = get_footage("take", "480p", 150), get_footage("sweep", "480p", 60)
    files = "--input", input_path, "--background", background_path, "--output", "null"
    command = *NODEFLOW, "run", "matte", *files, "--frames", "0:1"
    # The first two runs share only the kernel cache, so their difference is the compilation time.
    environment = {"NUMBA_CACHE_DIR": str(directory / "kernels")}
    first_run = measure_command(*command, **environment, XDG_CACHE_HOME=str(directory / "first"))
    assert "Compiling" in first_run.output
    environment["XDG_CACHE_HOME"] = str(directory / "second")
    second_run = measure_command(*command, **environment)
    yield "cached run of one frame", measure_min_seconds(*command, **environment), 2.0
    yield "kernel compilation in the first run", first_run.seconds - second_run.seconds, 20.0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        rows = [
            (label, seconds, limit, seconds / limit)
            for label, seconds, limit in measure_start_up_times(Path(directory))
        ]
    print_table(["", "seconds", "limit", "ratio"], rows)
