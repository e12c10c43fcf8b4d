"""Runs a job, with a single input or a batch, locally or on a cluster."""

import gc
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from os.path import realpath
from pathlib import Path

from nodeflow.engine.farm import completion_markers
from nodeflow.engine.farm.batch import expand_batch
from nodeflow.engine.farm.executor import RemoteExecutor
from nodeflow.engine.farm.job import Job
from nodeflow.engine.farm.single_input import run_single_input
from nodeflow.engine.path_validation import describe_locations
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.render import Report
from nodeflow.errors import BatchError, Cancelled, InputError
from nodeflow.graph.flatten import format_option_name
from nodeflow.graph.library import Library
from nodeflow.sdk.context import Listener
from nodeflow.sdk.locations import Access, redacted

type PlannedJobs = dict[Path, tuple[Job, ExecutionPlan]]
"""Jobs and their plans, by input file."""

_SINGLE_INPUT_KEY = Path()  # The key in `PlannedJobs` of a job that is not a batch.


def run_job(
    job: Job,
    library: Library,
    listener: Listener,
    cancel: threading.Event | None = None,
    cluster_address: str | None = None,
) -> Report:
    """Runs `job` locally, or on the cluster at `cluster_address`.

    A batch raises `BatchError` only after all of its files have been processed.
    """
    if job.live and (job.resume or job.chunk or cluster_address):
        raise InputError("--live cannot be combined with --resume, --chunk or --cluster.")
    batch = expand_batch(job, library)
    planned_jobs, planning_errors = _plan_jobs(batch or {_SINGLE_INPUT_KEY: job}, library)
    _warn_about_unused_parameters(job, library, listener)
    if batch:
        _check_output_collisions(planned_jobs)
    if job.resume:
        _check_resumable_inputs(planned_jobs)
    if batch or job.resume:
        completion_markers.delete_expired_markers()
    completed = {
        file: stored_report
        for file, planned_job in planned_jobs.items()
        if job.resume and (stored_report := completion_markers.load_report(*planned_job))
    }
    if not batch and completed:
        listener.report_info("The output is already complete.")
        for message in completed[_SINGLE_INPUT_KEY].unreliable_frames.format_messages():
            listener.report_warning(message)
        return completed[_SINGLE_INPUT_KEY]
    with ExitStack() as exit_stack:
        cluster = None
        if cluster_address and len(completed) < len(planned_jobs):
            # Dask is an optional dependency, and only a cluster run may import it.
            from nodeflow.engine.farm.cluster import connect_to_cluster

            cluster = exit_stack.enter_context(connect_to_cluster(cluster_address, job.threads))
        if batch:
            return _run_batch(planned_jobs, planning_errors, completed, listener, cancel, cluster)
        report = run_single_input(*planned_jobs[_SINGLE_INPUT_KEY], listener, cancel, cluster)
    if job.resume:
        completion_markers.write_marker(*planned_jobs[_SINGLE_INPUT_KEY], report)
    return report


def _plan_jobs(
    jobs: dict[Path, Job], library: Library
) -> tuple[PlannedJobs, dict[Path, InputError]]:
    """Returns the valid jobs, and the errors of those whose input file makes them invalid.

    If no job is valid, the first error is raised, because the graph or an option is then invalid.
    """
    planned_jobs: PlannedJobs = {}
    errors: dict[Path, InputError] = {}
    for file, job in jobs.items():
        try:
            planned_jobs[file] = job, job.create_plan(library)
        except InputError as error:
            errors[file] = error
    if not planned_jobs:
        raise next(iter(errors.values()))
    return planned_jobs, errors


def _warn_about_unused_parameters(job: Job, library: Library, listener: Listener) -> None:
    for name in library.open(job.graph).find_unused_parameters():
        if job.parameters.get(name) is not None:
            listener.report_warning(
                f"{format_option_name(name)} has no effect, because no node uses ${name}."
            )


def _check_resumable_inputs(planned_jobs: PlannedJobs) -> None:
    for _, plan in planned_jobs.values():
        for step in plan.steps.values():
            if locations := step.get_non_file_inputs():
                raise InputError(
                    f"--resume requires local files, because changes to {redacted(locations[0])} "
                    "cannot be detected."
                )


def _check_output_collisions(planned_jobs: PlannedJobs) -> None:
    """Rejects a batch in which one job would overwrite the input or output of another."""
    input_paths = {
        realpath(path) for _, plan in planned_jobs.values() for path in plan.get_paths(Access.READ)
    }
    input_by_output: dict[str, Path] = {}
    for file, (_, plan) in planned_jobs.items():
        for target in plan.get_paths(Access.WRITE):
            # Many file systems are case-insensitive.
            other_file = input_by_output.setdefault(realpath(target).casefold(), file)
            if other_file != file:
                raise InputError(
                    f"{other_file} and {file} would both be written to {target}. Use {{name}} in "
                    "--output to keep the extension, or select the inputs with a pattern."
                )
            if realpath(target) in input_paths:
                raise InputError(f"{target} is also an input. Use a different output directory.")


def _run_batch(
    planned_jobs: PlannedJobs,
    planning_errors: dict[Path, InputError],
    completed: dict[Path, Report],
    listener: Listener,
    cancel: threading.Event | None,
    cluster: RemoteExecutor | None,
) -> Report:
    batch_report, start_time = Report(), time.perf_counter()
    file_count = len(planned_jobs) + len(planning_errors)
    failures: dict[Path, Exception] = {}
    for file, stored_report in completed.items():
        batch_report.add(stored_report)
        if not stored_report.is_reliable:
            listener.report_info(f"{file.name}: done before this run, but unreliable")
    pending = {file: entry for file, entry in planned_jobs.items() if file not in completed}
    results = chain(planning_errors.items(), _process_files(pending, listener, cancel, cluster))
    for file_number, (file, result) in enumerate(results, len(completed) + 1):
        if isinstance(result, Report):
            completion_markers.write_marker(*planned_jobs[file], result)
            batch_report.add(result)
            status = "done" if result.is_reliable else "done, but unreliable"
        else:
            failures[file], status = result, "failed"
        listener.report_info(f"[{file_number}/{file_count}] {file.name}: {status}")
    batch_report.seconds = time.perf_counter() - start_time
    summary = f"{file_count - len(failures)} of {file_count} files are done"
    summary += f", {len(completed)} of them before this run." if completed else "."
    if unreliable_count := batch_report.unreliable_output_count:
        summary += f" The result of {unreliable_count} of them is unreliable."
    if failures:
        raise BatchError(summary, failures)
    listener.report_info(summary)
    return batch_report


def _process_files(
    planned_jobs: PlannedJobs,
    listener: Listener,
    cancel: threading.Event | None,
    cluster: RemoteExecutor | None,
) -> Iterator[tuple[Path, Report | Exception]]:
    """Yields the report or exception of every file, in order of completion.

    A cluster distributes whole files, or the chunks of one file at a time if `--chunk` is set.
    """
    if cluster and not any(job.chunk for job, _ in planned_jobs.values()):
        plans = [plan for _, plan in planned_jobs.values()]
        for line in dict.fromkeys(line for plan in plans for line in describe_locations(plan)):
            listener.report_info(line)
        cluster.check_workers(*next(iter(planned_jobs.values())), plans)
        jobs = {file: job for file, (job, _) in planned_jobs.items()}
        for file, result in cluster.run_jobs(jobs, cancel):
            yield file, result.error or result.unwrap_report(listener)
        return
    for file, (job, plan) in planned_jobs.items():
        try:
            yield file, run_single_input(job, plan, listener, cancel, cluster)
        except Cancelled:
            raise
        except Exception as error:
            yield file, _strip_tracebacks(error)
            gc.collect()


def _strip_tracebacks(error: Exception) -> Exception:
    """Removes tracebacks, which would keep decoders and images alive until the batch ends."""
    chained_error: BaseException | None = error
    while chained_error:
        chained_error = chained_error.with_traceback(None).__cause__ or chained_error.__context__
    return error
