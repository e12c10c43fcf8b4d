"""Writing on a background thread, so that a slow output does not block a live run."""

import contextvars
import threading
import time
from collections import deque
from contextlib import AbstractContextManager

import numpy as np

from nodeflow import Cancelled, Send, Time, check_cancelled, warn

_FILE_QUEUE_SIZE = 16  # Frames. Absorbs a disk or encoder stall of about half a second.
# Exceeds the timeout of a stream's connection, so that a failure to connect is always reported.
_CLOSE_TIMEOUT_SECONDS = 8
# The bounds of one wait: the minimum prevents busy-waiting; the maximum limits cancellation delay.
_MIN_WAIT_SECONDS, _MAX_WAIT_SECONDS = 0.001, 0.02


class AsyncWriter(AbstractContextManager[Send]):
    """Opens, writes to and closes `output` on a dedicated thread.

    In a live run, the oldest queued frame is dropped when the queue is full. Any other run is
    throttled to real time.
    """

    def __init__(self, output: AbstractContextManager[Send], name: str, *, is_file: bool) -> None:
        self._output, self._name, self._is_file = output, name, is_file
        self._condition = threading.Condition()
        self._queue: deque[tuple[np.ndarray, Time]] = deque(
            maxlen=_FILE_QUEUE_SIZE if is_file else 1
        )
        self._is_closing = self._is_aborted = False
        self._error: BaseException | None = None
        self._start_time: float | None = None
        run_in_context = contextvars.copy_context().run
        self._thread = threading.Thread(
            target=run_in_context, args=[self._write_queued_frames], daemon=True
        )

    def __enter__(self) -> Send:
        self._thread.start()
        return self._enqueue_frame

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        with self._condition:
            self._is_closing, self._is_aborted = True, error is not None
            self._condition.notify_all()
        self._thread.join(None if self._is_file else _CLOSE_TIMEOUT_SECONDS)
        if self._error and not error and not isinstance(self._error, Cancelled):
            raise self._error

    def _enqueue_frame(self, image: np.ndarray, frame_time: Time) -> None:
        with self._condition:
            if not frame_time.live:
                self._wait_for_presentation_time(frame_time)
            if self._error:
                raise self._error
            if self._is_file and len(self._queue) == self._queue.maxlen:
                warn(
                    f"{self._name}: dropping frames because writing is slower than real time. "
                    "H.264 is the fastest codec."
                )
            self._queue.append((image, frame_time))
            self._condition.notify_all()

    def _wait_for_presentation_time(self, frame_time: Time) -> None:
        """Blocks until the queue is empty and the wall clock has reached `frame_time`."""
        if self._start_time is None:
            self._start_time = time.monotonic() - float(frame_time.seconds)
        deadline = self._start_time + float(frame_time.seconds)
        while not self._error and (self._queue or time.monotonic() < deadline):
            check_cancelled()
            remaining_seconds = deadline - time.monotonic()
            self._condition.wait(min(_MAX_WAIT_SECONDS, max(_MIN_WAIT_SECONDS, remaining_seconds)))

    def _write_queued_frames(self) -> None:
        try:
            with self._output as write_frame:
                while queued_frame := self._dequeue_frame():
                    write_frame(*queued_frame)
        except BaseException as error:
            self._error = error

    def _dequeue_frame(self) -> tuple[np.ndarray, Time] | None:
        """Blocks for the next frame. At the end, returns None, or raises `Cancelled` if aborted."""
        with self._condition:
            self._condition.wait_for(lambda: self._queue or self._is_closing)
            if self._queue:
                self._condition.notify_all()
                return self._queue.popleft()
            if self._is_aborted:
                raise Cancelled
            return None
