"""The client side of a dask.distributed cluster."""

import re
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from nodeflow.engine.farm import worker
from nodeflow.engine.farm.chunks import ChunkStore
from nodeflow.engine.farm.executor import RemoteExecutor, TaskResult
from nodeflow.engine.farm.job import Job
from nodeflow.engine.farm.local_cluster import start_local_cluster
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.errors import Cancelled, InputError
from nodeflow.plugins.registry import get_installed_registry
from nodeflow.sdk.context import POLL_SECONDS, count_usable_cores
from nodeflow.sdk.locations import Access, redacted

try:
    import distributed
except ImportError:
    raise InputError(
        "--cluster requires the 'farm' extra: pip install 'nodeflow-video[farm]'"
    ) from None


# The timeout for connecting to the scheduler, and then for waiting for the first worker.
_CONNECT_TIMEOUT_SECONDS = 20
_MAX_LOCAL_WORKERS = 256


@contextmanager
def connect_to_cluster(address: str, thread_count: int | None) -> Iterator[DaskExecutor]:
    """Connects to the scheduler at `address`. `local:N` starts one with N worker processes."""
    with ExitStack() as exit_stack:
        scheduler, security = address, None
        if address.partition(":")[0] == "local":
            local_cluster = start_local_cluster(_parse_worker_count(address))
            scheduler, security = exit_stack.enter_context(local_cluster)
        try:
            client = distributed.Client(
                scheduler, security=security, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot connect to a Dask scheduler at {address}: {error}") from None
        exit_stack.callback(client.close)
        try:
            client.wait_for_workers(1, timeout=_CONNECT_TIMEOUT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The cluster at {redacted(address)} has no workers after "
                f"{_CONNECT_TIMEOUT_SECONDS} seconds: expected at least 1."
            ) from None
        try:
            yield DaskExecutor(client, thread_count)
        except KeyboardInterrupt as interrupt:
            with suppress(OSError):
                messages = client.run(worker.interrupt_tasks, client.id, on_error="ignore")
                if message := next(filter(None, messages.values()), None):
                    interrupt.add_note(message)
            raise
        finally:
            with suppress(OSError):
                client.run(worker.release_client, client.id, on_error="ignore")


def _parse_worker_count(address: str) -> int:
    match = re.fullmatch(r"local:([0-9]{1,3})", address)
    if not match or not 1 <= int(match[1]) <= _MAX_LOCAL_WORKERS:
        raise InputError(
            f"--cluster '{address}' is invalid: expected local:N with N from 1 to "
            f"{_MAX_LOCAL_WORKERS}."
        )
    return int(match[1])


class DaskExecutor(RemoteExecutor):
    """Submits files and chunks as tasks. The scheduler reassigns the tasks of a dead worker."""

    def __init__(self, client: Any, thread_count: int | None) -> None:
        self._client, self._thread_count = client, thread_count

    def check_workers(
        self, job: Job, plan: ExecutionPlan, other_plans: Sequence[ExecutionPlan] = ()
    ) -> None:
        plugins = {get_installed_registry().get_owner(step.spec) for step in plan.steps.values()}
        input_paths: set[Path] = set()
        output_paths: set[Path] = set()
        for file_plan in (plan, *other_plans):
            input_paths.update(file_plan.get_paths(Access.READ))
            output_paths.update(file_plan.get_paths(Access.WRITE))
        directories = {next(filter(Path.is_dir, path.parents)) for path in output_paths}
        with ExitStack() as exit_stack:
            probe_files = [
                exit_stack.enter_context(_create_probe_file(directory)) for directory in directories
            ]
            requirements = worker.WorkerRequirements(
                job.make_portable_copy(),
                {plugin.origin: plugin.fingerprint for plugin in plugins},
                [*filter(worker.is_accessible, sorted(input_paths)), *probe_files],
            )
            responses = self._client.run(
                worker.find_unmet_requirements, requirements, on_error="return"
            )
        workers = self._get_worker_info()
        messages = [
            f"The worker {_format_worker_name(workers, address)} {error}."
            for address, response in responses.items()
            for error in (response if isinstance(response, list) else [f"failed: {response!r}"])
        ]
        if messages:
            raise InputError("\n".join(messages))

    def run_jobs(
        self, jobs: Mapping[Path, Job], cancel: threading.Event | None
    ) -> Iterator[tuple[Path, TaskResult]]:
        thread_count = self._get_threads_per_task()
        tasks = {
            file: (replace(job.make_portable_copy(), threads=thread_count),)
            for file, job in jobs.items()
        }
        return self._run_tasks(worker.render_file, tasks, cancel)

    def render_chunks(
        self,
        job: Job,
        store: ChunkStore,
        chunks: Iterable[range],
        deferred_keys: set[str],
        cancel: threading.Event | None,
    ) -> Iterator[tuple[range, TaskResult]]:
        job = replace(job.make_portable_copy(), threads=self._get_threads_per_task())
        tasks = {frames: (job, store, frames, deferred_keys) for frames in chunks}
        return self._run_tasks(worker.render_chunk, tasks, cancel)

    def _run_tasks[K](
        self,
        function: Callable[..., TaskResult],
        tasks: Mapping[K, tuple[Any, ...]],
        cancel: threading.Event | None,
    ) -> Iterator[tuple[K, TaskResult]]:
        completed: SimpleQueue[Any] = SimpleQueue()
        pending = {}
        try:
            for index, (key, arguments) in enumerate(tasks.items()):
                task = partial(function, self._client.id, *arguments)
                future = self._client.submit(task, pure=False, priority=-index)
                pending[future] = key
                future.add_done_callback(completed.put)
            while pending:
                if cancel and cancel.is_set():
                    raise Cancelled
                with suppress(Empty):
                    future = completed.get(timeout=POLL_SECONDS)
                    key, result = pending.pop(future), _get_task_result(future)
                    future.release()  # Otherwise Dask reruns the task if its worker dies later.
                    yield key, result
        finally:
            with suppress(OSError):
                self._client.cancel(list(pending))

    def _get_threads_per_task(self) -> int:
        """Returns the requested thread count, or the largest one that oversubscribes no host."""
        if self._thread_count:
            return self._thread_count
        workers = self._get_worker_info()
        core_counts = self._client.run(count_usable_cores, on_error="ignore")
        task_slots_by_host: Counter[str] = Counter()
        for info in workers.values():
            task_slots_by_host[info["host"]] += info["nthreads"]
        thread_counts = (
            core_counts[address] // task_slots_by_host[info["host"]]
            for address, info in workers.items()
            if address in core_counts
        )
        return max(1, min(thread_counts, default=1))

    def _get_worker_info(self) -> dict[str, Any]:
        return dict(self._client.scheduler_info(n_workers=-1)["workers"])


def _get_task_result(future: Any) -> TaskResult:
    try:
        result: TaskResult = future.result()
    except distributed.KilledWorker as error:
        message = (
            f"The render task failed, because {error.allowed_failures + 1} worker processes "
            f"crashed while running it, most recently {redacted(error.last_worker.address)}. "
            "Check the workers' logs and memory limits."
        )
        return TaskResult(error=ChildProcessError(message))
    except CancelledError:
        raise ConnectionError(
            "The connection to the Dask scheduler of --cluster was lost, so the render task was "
            "cancelled."
        ) from None
    return result


def _format_worker_name(workers: Mapping[str, Any], address: str) -> str:
    name = workers.get(address, {}).get("name", address)
    return address if name == address else f"'{name}' at {address}"


@contextmanager
def _create_probe_file(directory: Path) -> Iterator[Path]:
    """Creates a temporary file, which a worker can access only if `directory` is shared."""
    try:
        file = tempfile.NamedTemporaryFile(prefix=".nodeflow-", dir=directory)  # noqa: SIM115
    except OSError as error:
        raise InputError(f"The directory {directory} is not writable: {error.strerror}.") from None
    with file:
        yield Path(file.name)
