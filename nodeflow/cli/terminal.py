"""Prints progress, warnings and the final report to standard error."""

import statistics
import threading
from typing import Self

from rich import progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from nodeflow.engine.render import Report
from nodeflow.errors import escape_control_characters
from nodeflow.sdk.context import Listener

_REFRESHES_PER_SECOND = 4
_LATENCY_PERCENTILE = 95


class _FrameRateColumn(progress.ProgressColumn):
    def render(self, task: progress.Task) -> Text:
        return Text(f"{task.speed:.1f} fps" if task.speed else "", style="progress.data.speed")


class Terminal(Listener):
    """Shows a progress bar for the current task, unless standard error is not a terminal."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._progress = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            _FrameRateColumn(),
            progress.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
            refresh_per_second=_REFRESHES_PER_SECOND,
        )
        self._lock = threading.Lock()
        self._current_task: tuple[str, progress.TaskID] | None = None

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._progress.disable:
            self._progress.stop()

    def report_warning(self, message: str) -> None:
        self._console.print(escape_control_characters(message), style="yellow", soft_wrap=True)

    def report_info(self, message: str) -> None:
        self._console.print(escape_control_characters(message), soft_wrap=True)

    def report_exit(self, message: str) -> None:
        """Restores the terminal and prints `message`, before the process ends without cleanup."""
        self.__exit__()
        self.report_info(message)

    def report_progress(self, task: str, done: int, total: int | None) -> None:
        with self._lock:
            if not self._current_task or self._current_task[0] != task:
                if self._current_task:
                    self._progress.remove_task(self._current_task[1])
                self._current_task = task, self._progress.add_task(task or "frames", total=total)
            self._progress.update(self._current_task[1], completed=done, total=total)

    def print_summary(self, report: Report, *, profile: bool) -> None:
        if profile:
            self._console.print(_create_profile_table(report))
        if report.frames:
            frames = "1 frame" if report.frames == 1 else f"{report.frames} frames"
            line = f"{frames} in {report.seconds:.1f} s, {report.rate:.1f} fps"
            line += f", {report.dropped} dropped" if report.dropped else ""
            if profile and report.latencies:
                latencies = sorted(report.latencies)
                median_ms = 1000 * statistics.median(latencies)
                tail_ms = 1000 * latencies[int(_LATENCY_PERCENTILE / 100 * len(latencies))]
                line += f"; latency {median_ms:.1f} ms"
                line += f", {_LATENCY_PERCENTILE}th percentile {tail_ms:.1f} ms"
            self._console.print(line, soft_wrap=True)


def _create_profile_table(report: Report) -> Table:
    columns = (Column(title, justify="right") for title in ("calls", "ms per call", "total s"))
    table = Table("node", *columns, box=None)
    for name, timing in sorted(report.timings.items(), key=lambda item: -item[1].seconds):
        ms_per_call = 1000 * timing.seconds / timing.call_count
        table.add_row(
            Text(name), str(timing.call_count), f"{ms_per_call:.2f}", f"{timing.seconds:.2f}"
        )
    return table
