"""Shared benchmark support: cached demo footage, subprocess measurement and table output."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from nodeflow_nodes.demo import demo_chores, demo_sweep, demo_take
from nodeflow_nodes.media import save

NODEFLOW = (sys.executable, "-m", "nodeflow")
SIZES = {"480p": (640, 480), "720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
CACHE_DIRECTORY = Path(tempfile.gettempdir()) / "nodeflow-benchmarks"
_CLIP_RENDERERS = {
    "take": lambda **settings: demo_take(**settings).image,
    "sweep": lambda **settings: demo_sweep(**settings).image,
    "chores": demo_chores,
}


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    output: str


def get_footage(clip_name: str, size: str, frame_count: int) -> Path:
    """Returns the path of a demo clip, which is rendered on first use and then cached.

    Args:
        clip_name: "take" (an input clip), "sweep" (a background pan) or "chores" (for a synopsis).
        size: A key of `SIZES`.
        frame_count: The length of the clip.
    """
    path = CACHE_DIRECTORY / f"{clip_name}-{size}-{frame_count}.mp4"
    if not path.exists():
        # Render in a subprocess, because later child processes inherit this process's peak memory.
        measure_command(sys.executable, __file__, clip_name, size, frame_count, path)
    return path


def measure_command(*command: object, **environment: str) -> Measurement:
    """Runs `command` as a subprocess and returns its resource usage. Exits if it fails."""
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | environment,
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{output}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Measurement(time.perf_counter() - start, cpu_seconds, megabytes, output)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table. Floats below 100 have three significant digits."""
    table = Table(*header, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*map(_format_cell, row))
    Console(width=200, markup=False).print(table)


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
    return str(cell)


if __name__ == "__main__":
    clip_name, size, frame_count, path = sys.argv[1:]
    width, height = SIZES[size]
    save(path, _CLIP_RENDERERS[clip_name](width=width, height=height, frames=int(frame_count)))
