"""A capture thread with a one-frame buffer, between a camera or a stream and the engine."""

import contextvars
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction

from nodeflow.errors import Cancelled, InputError
from nodeflow.sdk import context
from nodeflow.sdk.live_audio import LiveAudio

_CLOSE_TIMEOUT_SECONDS = 2

type Capture[T] = Callable[[], Generator[tuple[Fraction, Callable[[], T]]]]
"""Opens a source and yields, per frame, its timestamp and a function that returns its pixels.

That function is never called for a dropped frame, so it should do any expensive conversion.
"""


@dataclass(frozen=True)
class CapturedFrame[T]:
    """A frame from a live source.

    Attributes:
        index: The sequence number, which counts dropped frames too.
        seconds: The source's timestamp.
        capture_time: The value of `time.perf_counter()` when the frame arrived.
        get_pixels: Returns the frame's pixels.
    """

    index: int
    seconds: Fraction
    capture_time: float
    get_pixels: Callable[[], T]


class LiveSource[T]:
    """Captures frames on a dedicated thread, and keeps only the latest one.

    The thread starts on the first request, so the editor can hold a live clip without opening the
    camera.

    Attributes:
        audio: The audio that writers mux with the frames. Set it before the first frame.
    """

    def __init__(self, capture: Capture[T]) -> None:
        self.audio: LiveAudio | None = None
        self._condition = threading.Condition()
        self._closed = threading.Event()
        self._latest_frame: CapturedFrame[T] | None = None
        self._has_ended = False
        self._error: BaseException | None = None
        run_in_context = contextvars.copy_context().run
        self._thread = threading.Thread(
            target=run_in_context, args=[self._capture_frames, capture], daemon=True
        )

    def start(self) -> None:
        """Starts the capture thread. An open source accumulates stale frames until this call."""
        with self._condition:
            if self._thread.ident is None:
                self._thread.start()

    def wait_for_frame(self, index: int) -> CapturedFrame[T] | None:
        """Waits for a frame after `index`. Returns None if the source ends before one arrives."""
        self.start()
        with self._condition:
            while self._latest_frame is None or self._latest_frame.index <= index:
                if self._error:
                    raise self._error
                if self._has_ended:
                    return None
                context.check_cancelled()
                self._condition.wait(context.POLL_SECONDS)
            return self._latest_frame

    def read_latest_frame(self) -> T:
        """Returns the pixels of the latest frame, and waits if there is none yet."""
        if frame := self.wait_for_frame(-1):
            return frame.get_pixels()
        raise InputError("The live source ended before its first frame.")

    def close(self) -> None:
        """Stops capturing. A thread that is blocked in a read is abandoned after a timeout."""
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join(timeout=_CLOSE_TIMEOUT_SECONDS)

    def _capture_frames(self, capture: Capture[T]) -> None:
        # The source outlives the request that started it, so only `close` cancels the capture.
        capture_context = replace(
            context.get_context(), cancel_events=(self._closed,), warnings=None
        )
        try:
            with context.use_context(capture_context), closing(capture()) as frames:
                for index, (seconds, get_pixels) in enumerate(frames):
                    context.check_cancelled()
                    with self._condition:
                        self._latest_frame = CapturedFrame(
                            index, seconds, time.perf_counter(), get_pixels
                        )
                        self._condition.notify_all()
        except Cancelled:
            pass
        except (Exception, SystemExit) as error:
            self._error = error
        finally:
            with self._condition:
                self._has_ended = True
                self._condition.notify_all()
