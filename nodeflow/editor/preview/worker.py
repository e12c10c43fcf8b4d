"""The thread that evaluates viewer frames and thumbnails. A new request supersedes older ones."""

import atexit
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from typing import Protocol

from nodeflow.editor.preview.cancellation import CancellationToken
from nodeflow.editor.preview.evaluator import PreviewEvaluator
from nodeflow.editor.preview.messages import (
    Content,
    PreviewRequest,
    PreviewResponse,
    create_thumbnail,
)
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.plan_queries import find_per_frame_steps, find_reader_clip
from nodeflow.engine.session import Session
from nodeflow.engine.steps import OutputRef, find_upstream_steps
from nodeflow.errors import Cancelled, InputError
from nodeflow.sdk.context import Listener
from nodeflow.sdk.views import Drawing

_MEMORY_CACHE_BYTES = 2**30
# The grace period before a request can be cancelled, so that the viewer updates during a drag.
_GRACE_PERIOD_SECONDS = 0.25
_THUMBNAIL_DELAY_SECONDS = 0.25  # The idle time before thumbnails are computed.
_THUMBNAIL_INTERVAL_SECONDS = 0.5  # The time between thumbnail updates during playback.
_CLOSE_TIMEOUT_SECONDS = 3  # The maximum time that `close` blocks the main thread.


class PreviewListener(Protocol):
    """Receives the worker's results. The methods are called on worker threads."""

    def handle_response(self, response: PreviewResponse) -> None: ...
    def handle_playback_finished(self, request: PreviewRequest) -> None: ...
    def handle_error(self, request: PreviewRequest, error: Exception) -> None: ...
    def handle_progress(self, node: str, done: int, total: int | None) -> None: ...
    def handle_message(self, message: str) -> None: ...
    def handle_thumbnail(
        self, request: PreviewRequest, node: str, result: Content | Exception
    ) -> None: ...


class PreviewWorker(Listener):
    """Owns the preview thread. `submit_request`, `submit_callback` and `close` are thread-safe."""

    def __init__(self, listener: PreviewListener) -> None:
        self._listener = listener
        self.session = Session(memory=_MEMORY_CACHE_BYTES, listener=self)
        self._condition = threading.Condition()
        self._pending_request: PreviewRequest | None = None
        self._pending_callbacks: list[Callable[[], object]] = []
        self._is_closed = False
        self._plan = ExecutionPlan()
        self._footage_key = ""  # The cache key of the input clip of the last displayed output.
        self._token = CancellationToken()
        self._evaluator = PreviewEvaluator(self.session, self._token)
        self._thread = threading.Thread(target=self._serve_requests, name="preview", daemon=True)
        self._thread.start()

    def submit_request(self, request: PreviewRequest) -> None:
        """Queues `request`, replacing any request that has not started."""
        with self._condition:
            self._pending_request = request
            self._token.supersede_request(request)
            self._condition.notify()

    def submit_callback(self, callback: Callable[[], object], request: PreviewRequest) -> None:
        """Runs `callback` in a context in which it can read clips, and then evaluates `request`."""
        with self._condition:
            self._pending_callbacks.append(callback)
            self.submit_request(request)

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._token.set()
            self._condition.notify()
        self._thread.join(timeout=_CLOSE_TIMEOUT_SECONDS)
        # The process aborts if the interpreter exits while a thread is inside OpenCV or LLVM.
        if self._thread.is_alive():
            atexit.register(self._thread.join)

    def report_warning(self, message: str) -> None:
        self._listener.handle_message(message)

    report_info = report_warning

    def report_progress(self, task: str, done: int, total: int | None) -> None:
        self._token.running_step = self._plan.steps.get(task)
        self._listener.handle_progress(task, done, total)

    def _wait_for_request(self, timeout: float | None = None) -> bool:
        """Waits for a pending request or `close`. Returns False after `timeout` seconds."""
        with self._condition:
            return self._condition.wait_for(
                lambda: self._pending_request is not None or self._is_closed, timeout
            )

    def _serve_requests(self) -> None:
        with self.session:
            while self._wait_for_request() and not self._is_closed:
                with self._condition:
                    request, self._pending_request = self._pending_request, None
                    callbacks, self._pending_callbacks = self._pending_callbacks, []
                    self._token.begin_request(_GRACE_PERIOD_SECONDS)
                assert request
                self._plan = request.plan
                with suppress(Cancelled):
                    self._process_request(request, callbacks)

    def _process_request(
        self, request: PreviewRequest, callbacks: list[Callable[[], object]]
    ) -> None:
        try:
            self._evaluator.release_unused_sources(request)
            with self.session.activate_context(self._token):
                for callback in callbacks:
                    callback()
            if request.ref:
                self._send_placeholder(request, request.ref)
                self._send_frames(request, request.ref)
        except Cancelled:
            raise
        except Exception as error:
            self._listener.handle_error(request, error)
        self._token.end_grace_period()
        if not self._wait_for_request(_THUMBNAIL_DELAY_SECONDS):
            self._send_thumbnails(request)

    def _send_placeholder(self, request: PreviewRequest, ref: OutputRef) -> None:
        """Sends a placeholder frame for new footage if `ref` depends on a slow run-once step."""
        clip_ref = find_reader_clip(ref)
        is_new_footage = request.is_viewer_empty or clip_ref.key != self._footage_key
        self._footage_key = clip_ref.key
        if is_new_footage and any(
            step.is_disk_cache_candidate for step in find_upstream_steps([ref.step])
        ):
            with suppress(InputError):  # Evaluating `ref` reports the same error.
                response = self._evaluator.evaluate_thumbnail(request, clip_ref)
                self._listener.handle_response(
                    replace(response, request=request, is_placeholder=True)
                )
                thumbnail = create_thumbnail(response.content)
                self._listener.handle_thumbnail(request, clip_ref.step.name, thumbnail)

    def _send_frames(self, request: PreviewRequest, ref: OutputRef) -> None:
        thumbnail_refs = _find_playback_thumbnail_refs(ref, request) if request.loop_range else {}
        last_thumbnail_time, next_frame_time, last_index = 0.0, 0.0, -1
        responses = self._evaluator.stream_responses(request, ref, list(thumbnail_refs.values()))
        with closing(responses):
            for response, values in responses:
                self._token.running_step = None
                frame_time = response.time
                if request.loop_range and frame_time and not frame_time.timeline.live:
                    # The engine paces real-time playback, except where the loop restarts.
                    if request.pacing == "Every frame" or frame_time.index <= last_index:
                        self._wait_for_request(next_frame_time - time.monotonic())
                    next_frame_time = time.monotonic() + 1 / frame_time.timeline.rate
                    last_index = frame_time.index
                self._listener.handle_response(response)
                if self._pending_request:
                    return
                if time.monotonic() > last_thumbnail_time + _THUMBNAIL_INTERVAL_SECONDS:
                    last_thumbnail_time = time.monotonic()
                    for node, thumbnail_ref in thumbnail_refs.items():
                        thumbnail = create_thumbnail(Drawing(values[thumbnail_ref]))
                        self._listener.handle_thumbnail(request, node, thumbnail)
        if request.loop_range:
            self._listener.handle_playback_finished(request)

    def _send_thumbnails(self, request: PreviewRequest) -> None:
        # Evaluating the last node first caches the values of the nodes upstream of it.
        for node, ref in reversed(list(request.thumbnail_refs.items())):
            try:
                response = self._evaluator.evaluate_thumbnail(request, ref)
                self._listener.handle_thumbnail(request, node, create_thumbnail(response.content))
            except Cancelled:
                raise
            except Exception as error:
                self._listener.handle_thumbnail(request, node, error)
            if self._token.is_set():
                break
        self._listener.handle_progress("", 0, 0)


def _find_playback_thumbnail_refs(ref: OutputRef, request: PreviewRequest) -> dict[str, OutputRef]:
    """Returns the image and matte thumbnails that playback of `ref` computes at no extra cost."""
    steps = set(find_per_frame_steps([ref]))
    return {
        node: candidate
        for node, candidate in request.thumbnail_refs.items()
        if candidate.step in steps and candidate.timeline and candidate.timeline == ref.timeline
        if candidate.type.names in (("Image",), ("Matte",))
    }
