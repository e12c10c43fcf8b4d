"""The functions that run on cluster workers. They require nodeflow, but do not import Dask."""

import asyncio
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nodeflow.engine import running_nodes
from nodeflow.engine.farm.chunks import ChunkStore
from nodeflow.engine.farm.executor import TaskResult
from nodeflow.engine.farm.job import Job
from nodeflow.engine.farm.single_input import run_single_input
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.session import Session
from nodeflow.errors import InputError
from nodeflow.graph.library import Library
from nodeflow.plugins.registry import get_installed_registry
from nodeflow.sdk.context import POLL_SECONDS
from nodeflow.sdk.locations import files_at


@dataclass(frozen=True)
class WorkerRequirements:
    """The plugins and files that a worker must have in common with the client.

    Attributes:
        plugin_fingerprints: The fingerprints of the graph's plugins, by package or file.
        files: The input files, and a probe file of the client in every output directory.
    """

    job: Job
    plugin_fingerprints: Mapping[str, str]
    files: list[Path]


class _ThreadState(NamedTuple):
    """The open clips and loaded values that a worker thread reuses for the chunks of a job."""

    store: ChunkStore
    plan: ExecutionPlan
    session: Session
    listener: TaskResult


@dataclass
class _ClientState:
    """The state that the tasks of one client share on this worker."""

    cancel: threading.Event = field(default_factory=threading.Event)
    thread_states: dict[int, _ThreadState] = field(default_factory=dict)
    busy_thread_ids: set[int] = field(default_factory=set)


_client_states: dict[str, _ClientState] = {}
_plugin_lock = threading.Lock()


def find_unmet_requirements(requirements: WorkerRequirements) -> list[str]:
    """Returns the reasons why this worker cannot run the job, without the worker's name."""
    _load_plugins(requirements.job, force_reload=True)
    plugins = get_installed_registry().plugins
    installed = {(plugin.origin, plugin.fingerprint) for plugin in plugins if plugin.nodes}
    installed_origins = {origin for origin, _ in installed}
    errors = [
        f"has a different version of {origin}"
        if origin in installed_origins
        else f"is missing the plugin {origin}"
        for origin, fingerprint in requirements.plugin_fingerprints.items()
        if (origin, fingerprint) not in installed
    ]
    errors += [f"cannot access {file}" for file in requirements.files if not is_accessible(file)]
    if not errors:
        try:
            requirements.job.create_plan(Library())
        except InputError as error:
            errors.append(f"cannot load the graph: {error}".removesuffix("."))
    return errors


def is_accessible(path: Path) -> bool:
    """Returns whether `path` exists or, as a pattern, matches any file."""
    with suppress(OSError):
        return path.exists() or bool(files_at(path))
    return False


def render_file(client_id: str, job: Job) -> TaskResult:
    """Runs the job of one file of a batch."""

    def run_task(client_state: _ClientState, result: TaskResult) -> None:
        plan = job.create_plan(Library())
        result.report = run_single_input(job, plan, result, client_state.cancel)

    return _capture_result(client_id, job, run_task)


def render_chunk(
    client_id: str, job: Job, store: ChunkStore, frames: range, deferred_keys: set[str]
) -> TaskResult:
    """Renders the chunk `frames` into `store`. Only the client computes `deferred_keys`."""

    def run_task(client_state: _ClientState, result: TaskResult) -> None:
        thread_states, thread_id = client_state.thread_states, threading.get_ident()
        if thread_id not in thread_states or thread_states[thread_id].store != store:
            thread_states[thread_id] = _create_thread_state(job, store)
        _, plan, session, listener = thread_states[thread_id]
        session.set_deferred_keys(deferred_keys)
        store.render_chunk(session, plan, frames, client_state.cancel, lambda: None)
        result.warnings, result.report.timings = list(listener.warnings), dict(session.timings)
        session.timings.clear()

    return _capture_result(client_id, job, run_task)


async def interrupt_tasks(client_id: str) -> str:
    """Cancels the client's tasks and waits for their cleanup. Names the nodes that do not stop."""
    client_state = _client_states.setdefault(client_id, _ClientState())
    client_state.cancel.set()
    deadline = time.monotonic() + running_nodes.STOP_TIMEOUT_SECONDS
    while client_state.busy_thread_ids:
        if time.monotonic() > deadline:
            return running_nodes.format_unresponsive_calls(running_nodes.list_running_calls())
        await asyncio.sleep(POLL_SECONDS)
    return ""


def release_client(client_id: str) -> None:
    """Cancels the client's tasks, and releases its open files."""
    if client_state := _client_states.pop(client_id, None):
        client_state.cancel.set()


def _create_thread_state(job: Job, store: ChunkStore) -> _ThreadState:
    plan, listener = job.create_plan(Library()), TaskResult()
    if ChunkStore.from_job(job, plan) != store:
        raise InputError(
            "The job's graph, plugins or input files differ between a --cluster worker and the "
            "client. Use the same versions and input files on every machine."
        )
    session = Session(threads=job.threads, listener=listener, disk_cache=store.value_cache)
    return _ThreadState(store, plan, session, listener)


def _capture_result(
    client_id: str, job: Job, run_task: Callable[[_ClientState, TaskResult], None]
) -> TaskResult:
    """Runs a task and stores any exception in the result, so that Dask logs no traceback."""
    result, client_state = TaskResult(), _client_states.setdefault(client_id, _ClientState())
    client_state.busy_thread_ids.add(threading.get_ident())
    try:
        _load_plugins(job, force_reload=False)
        run_task(client_state, result)
    except Exception as error:
        result.error = error
    finally:
        client_state.busy_thread_ids.discard(threading.get_ident())
    return result


def _load_plugins(job: Job, *, force_reload: bool) -> None:
    """Loads the job's single-file plugins, replacing earlier ones whose names could conflict."""
    with _plugin_lock:
        registry = get_installed_registry()
        loaded_files = [plugin.file for plugin in registry.plugins if plugin.file]
        if force_reload or loaded_files != list(job.plugin_files):
            registry.unload_files(loaded_files)
            for file in job.plugin_files:
                registry.load_file(file)
