"""The interface through which a job submits tasks to a cluster.

Workers run the same code as a local job, so that code depends on this interface and not on the
cluster client, which imports the worker functions.
"""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from nodeflow.engine.farm.chunks import ChunkStore
from nodeflow.engine.farm.job import Job
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.render import Report
from nodeflow.sdk.context import Listener


@dataclass
class TaskResult(Listener):
    """The report or exception of a remote task. As a listener, it collects the task's warnings."""

    report: Report = field(default_factory=Report)
    warnings: list[str] = field(default_factory=list)
    error: Exception | None = None

    def report_warning(self, message: str) -> None:
        self.warnings.append(message)

    def report_info(self, message: str) -> None:
        """Discards the message, because the client logs the job's inputs and outputs."""

    def unwrap_report(self, listener: Listener) -> Report:
        """Replays the warnings to `listener`, then raises the exception or returns the report."""
        for message in self.warnings:
            listener.report_warning(message)
        if self.error:
            raise self.error
        return self.report


class RemoteExecutor(Protocol):
    """Runs jobs and chunks on worker processes that have access to the client's files."""

    def check_workers(
        self, job: Job, plan: ExecutionPlan, other_plans: Sequence[ExecutionPlan] = ()
    ) -> None:
        """Raises `InputError`, listing the workers that are missing a required plugin or file."""

    def run_jobs(
        self, jobs: Mapping[Path, Job], cancel: threading.Event | None
    ) -> Iterator[tuple[Path, TaskResult]]:
        """Runs every job as a single task, and yields the results in order of completion."""

    def render_chunks(
        self,
        job: Job,
        store: ChunkStore,
        chunks: Iterable[range],
        deferred_keys: set[str],
        cancel: threading.Event | None,
    ) -> Iterator[tuple[range, TaskResult]]:
        """Renders `chunks` into `store`, and yields the results in order of completion."""
