"""An ordered parallel map over frames, and the limit on OpenCV's internal threads."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from queue import SimpleQueue

import cv2

from nodeflow.engine import running_nodes
from nodeflow.sdk import context
from nodeflow.sdk.clip import EndOfClip

# The maximum number of frames per thread in flight or awaiting the consumer. It bounds memory use.
_MAX_PENDING_PER_THREAD = 2


@contextmanager
def limit_opencv_threads(thread_count: int) -> Iterator[None]:
    """Limits the threads of a single OpenCV call. The limit applies to the whole process."""
    previous_count = cv2.getNumThreads()
    cv2.setNumThreads(thread_count)
    try:
        yield
    finally:
        cv2.setNumThreads(previous_count)


def map_requests_in_order[T, R](
    function: Callable[[int, T], R],
    requests: Iterator[T],
    run_context: context.Context,
    cancel_waiters: Callable[[], None],
    threads_per_frame: int,
) -> Generator[R]:
    """Yields `function(sequence_number, request)` in order, until `requests` ends or a call raises.

    A thread fetches a request only when it is idle, so a live source drops the frames that are
    captured in between. The oldest frame never waits for another, so its exception or cancellation
    always propagates to the consumer. At that point, or when the generator is closed,
    `cancel_waiters` unblocks the later frames and all threads are joined. After Ctrl-C, a thread
    that does not finish in time is abandoned.
    """
    shutdown = threading.Event()
    # Queues serve as the semaphore and the futures, because `SimpleQueue` is implemented in C.
    permits: SimpleQueue[bool] = SimpleQueue()
    futures: SimpleQueue[SimpleQueue[R | BaseException]] = SimpleQueue()
    admission_lock = threading.Lock()
    sequence_numbers = count()
    worker_context = replace(
        run_context,
        thread_count=threads_per_frame,
        cancel_events=(*run_context.cancel_events, shutdown),
    )

    def process_requests() -> None:
        with context.use_context(worker_context):
            while permits.get() and not shutdown.is_set():
                future: SimpleQueue[R | BaseException] = SimpleQueue()
                try:
                    with admission_lock:
                        futures.put(future)
                        context.check_cancelled()
                        sequence_number, request = next(sequence_numbers), next(requests, None)
                    if request is None:
                        raise EndOfClip
                    future.put(function(sequence_number, request))
                except BaseException as error:
                    # A traceback forms a reference cycle that keeps the whole pass alive, so
                    # `EndOfClip` is forwarded without one.
                    future.put(EndOfClip() if isinstance(error, EndOfClip) else error)
                    return

    threads = [
        threading.Thread(target=process_requests, daemon=True)
        for _ in range(run_context.thread_count)
    ]
    is_interrupted = False
    try:
        for _ in range(_MAX_PENDING_PER_THREAD * run_context.thread_count):
            permits.put(True)
        for thread in threads:
            thread.start()
        while not isinstance(result := futures.get().get(), BaseException):
            yield result
            permits.put(True)
        if not isinstance(result, EndOfClip):
            raise result
    except KeyboardInterrupt:
        is_interrupted = True
        raise
    finally:
        shutdown.set()
        cancel_waiters()
        for _ in threads:
            permits.put(False)
        _join_threads(threads, run_context.listener, is_interrupted=is_interrupted)


def _join_threads(
    threads: list[threading.Thread], listener: context.Listener, *, is_interrupted: bool
) -> None:
    """Joins `threads`. After an interrupt, reports the nodes that exceed the stop timeout."""
    running_threads = [thread for thread in threads if thread.is_alive()]
    if not is_interrupted:
        try:
            for thread in running_threads:
                thread.join()
        except KeyboardInterrupt:
            _join_threads(running_threads, listener, is_interrupted=True)
            raise
        return
    deadline = time.monotonic() + running_nodes.STOP_TIMEOUT_SECONDS
    for thread in running_threads:
        thread.join(max(0, deadline - time.monotonic()))
    thread_ids = [thread.ident for thread in running_threads if thread.is_alive() and thread.ident]
    if calls := list(filter(None, map(running_nodes.calls_by_thread.get, thread_ids))):
        for call in calls:
            call.is_abandoned = True
        listener.report_warning(running_nodes.format_unresponsive_calls(calls))
