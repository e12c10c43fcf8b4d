"""The execution context of a node: its thread budget, cancellation, logging and progress.

Every function here also works outside a run, when a node is called as a plain function.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from nodeflow.errors import Cancelled

POLL_SECONDS = 0.02  # The interval at which a blocking wait checks for cancellation.


class Listener:
    """Receives a run's events, on any thread. The base class handles only messages, by logging."""

    def report_warning(self, message: str) -> None:
        logging.getLogger("nodeflow").warning("%s", message)

    def report_info(self, message: str) -> None:
        """Receives an informational message for the user."""
        logging.getLogger("nodeflow").info("%s", message)

    def flag_frame(self, index: int, cause: str) -> None:
        """Receives the `index` of an unreliable frame. The engine reports once per `cause`."""

    def report_progress(self, task: str, done: int, total: int | None) -> None:
        """Receives progress. `task` names a run-once node, and is empty for the output frames."""


def count_usable_cores() -> int:
    return os.process_cpu_count() or 1


@dataclass
class ResultFlags:
    """Mutable flags that a run-once node sets on the result that it is computing."""

    is_cacheable: bool = True


@dataclass(frozen=True)
class Context:
    """The state of a run that is available to the code on one thread.

    Attributes:
        thread_count: The maximum number of threads that this code may use.
        cancel_events: Setting any of these events cancels the run.
        listener: The receiver of messages and progress.
        task: The name of the node for which progress is reported.
        warnings: Collects warnings, so that they can be replayed when a cached result is used.
        result_flags: The flags of the run-once node that is being computed.
        new_outputs: The output paths that have not been written yet and must not be overwritten.
    """

    thread_count: int = field(default_factory=count_usable_cores)
    cancel_events: tuple[threading.Event, ...] = ()
    listener: Listener = field(default_factory=Listener)
    task: str = ""
    warnings: list[str] | None = None
    result_flags: ResultFlags = field(default_factory=ResultFlags)
    new_outputs: set[Path] = field(default_factory=set)


_current_context = ContextVar("nodeflow", default=Context())  # noqa: B039 (it is immutable)


def get_context() -> Context:
    return _current_context.get()


@contextmanager
def use_context(context: Context) -> Iterator[None]:
    token = _current_context.set(context)
    try:
        yield
    finally:
        _current_context.reset(token)


def check_cancelled() -> None:
    """Raises `Cancelled` if cancellation of the run was requested."""
    for event in _current_context.get().cancel_events:
        if event.is_set():
            raise Cancelled


def threads() -> int:
    """Returns the thread count that the calling node may use."""
    return get_context().thread_count


def warn(message: str) -> None:
    """Logs a warning once per run, and again in every run that uses the node's cached result."""
    context = get_context()
    if context.warnings is not None and message not in context.warnings:
        context.warnings.append(message)
    context.listener.report_warning(message)


def inform(message: str) -> None:
    """Logs an informational message, such as a camera's reconnection, without deduplication."""
    get_context().listener.report_info(message)


def flag_frame(index: int, cause: str) -> None:
    """Marks a frame's result as unreliable. `cause` states the reason and a remedy.

    The run lists such frames when it ends, and the command exits with code 3 if there are many.
    """
    get_context().listener.flag_frame(index, cause)


def progress(done: int, total: int | None = None) -> None:
    """Reports the progress of a run-once node, and raises `Cancelled` if the run was cancelled."""
    check_cancelled()
    context = get_context()
    if context.task:
        context.listener.report_progress(context.task, done, total)


def parallel_map[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Maps `function` over `items` on the run's threads, and returns the results in order."""
    worker_context = replace(get_context(), thread_count=1)

    def process_item_in_context(item: T) -> R:
        with use_context(worker_context):
            check_cancelled()
            return function(item)

    if threads() == 1:
        return list(map(process_item_in_context, items))
    pool, is_interrupted = ThreadPoolExecutor(threads()), False
    try:
        return list(pool.map(process_item_in_context, items))
    except KeyboardInterrupt:
        is_interrupted = True  # A call may never return, so do not wait for it.
        raise
    finally:
        pool.shutdown(wait=not is_interrupted, cancel_futures=True)
