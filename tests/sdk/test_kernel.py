"""Tests the `kernel` decorator."""

import os
import subprocess
import sys

import numpy as np

from nodeflow import kernel

# The callee is too large for LLVM to inline by default, and fast-math can reorder its sum.
NESTED_KERNEL_SCRIPT = """
import zlib
import numpy as np
from nodeflow import kernel

@kernel
def upsample_rows(rows, step, output):
    offset = np.float32(step // 2 + 0.5) / np.float32(step) - np.float32(0.5)
    for y in range(len(rows)):
        left = np.float32(0)
        for x in range(rows.shape[1]):
            right = np.float32(256) * min(max(rows[y, x], np.float32(-1e6)), np.float32(1e6))
            slope = (right - left) / np.float32(step)
            for n in range(step):
                output[y, x * step + n] = left + (right - left) * offset + slope * np.float32(n)
            left = right

@kernel
def upsample_planes(planes, step, output):
    upsample_rows(planes[0], step, output[0])
    upsample_rows(planes[1], step, output[1])

output = np.empty((2, 40, 400), np.float32)
upsample_planes(np.random.default_rng(0).random((2, 40, 40), np.float32), 10, output)
print(zlib.crc32(output))
"""


@kernel
def compute_square(value):
    return value * value


@kernel
def sum_squares(values):
    total = 0
    for value in values:
        total += compute_square(value)
    return total


def test_kernel_can_call_another_kernel():
    assert sum_squares(np.arange(4)) == 14


def run_script(directory, script, **environment):
    """Runs `script` in a new process whose kernel cache is in `directory`."""
    (directory / "script.py").write_text(script)
    result = subprocess.run(
        [sys.executable, "-B", "script.py"],
        cwd=directory,
        env=os.environ | {"NUMBA_CACHE_DIR": str(directory / "cache"), **environment},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result


def test_kernel_compiles_without_writable_cache(tmp_path):
    (blocking_file := tmp_path / "__pycache__").touch()  # No directory can be created under it.
    script = "import nodeflow\nprint(nodeflow.kernel(lambda value: 2 * value)(4))"
    directories = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocking_file))
    result = run_script(tmp_path, script, **directories)
    assert (result.stdout, "NUMBA_CACHE_DIR" in result.stderr) == ("8\n", True)


def test_cache_detects_change_to_callee_in_another_file(tmp_path):
    script = "import nodeflow\nfrom callee import scale\nprint(nodeflow.kernel(lambda: scale(4))())"
    for factor in 2, 3:
        callee = f"import nodeflow\nscale = nodeflow.kernel(lambda value: {factor} * value)"
        (tmp_path / "callee.py").write_text(callee)
        assert run_script(tmp_path, script).stdout == f"{4 * factor}\n"


def test_compiled_and_cached_kernels_return_identical_values(tmp_path):
    compiled, cached = (run_script(tmp_path, NESTED_KERNEL_SCRIPT) for _ in range(2))
    assert ("Compiling" in compiled.stderr, "Compiling" in cached.stderr) == (True, False)
    assert compiled.stdout == cached.stdout
