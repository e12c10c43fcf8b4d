"""Sends the result of live playback to the virtual camera, which stays open across edits."""

import threading
import time
from fractions import Fraction
from functools import partial
from itertools import count

import numpy as np
from psygnal import Signal

from nodeflow.editor.document.graph_scope import GraphScope
from nodeflow.editor.document.workspace import Workspace
from nodeflow.editor.preview.messages import MainThreadDispatcher, PreviewResponse
from nodeflow.editor.preview.planner import Planner
from nodeflow.editor.preview.player import RESULT_KEY, Player
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.steps import OutputRef, find_upstream_steps
from nodeflow.plugins.registry import named_outputs
from nodeflow.sdk import context
from nodeflow.sdk.clip import Time, Timeline

_DESTINATION = "virtual-camera"
# The first frame sets the size of the device, which cannot change while a call uses it.
_BLANK_FRAME = np.zeros((720, 1280, 3), np.uint8)
_TIMELINE = Timeline(None, Fraction(30))
# The maximum time for which the last frame is repeated. It exceeds the delay after most edits.
_MAX_FREEZE_SECONDS = 1
_CLOSE_TIMEOUT_SECONDS = 2
_SOURCE_PARAMETERS = ("input", "background")  # The camera and the background panorama.


class CallOutput(context.Listener):
    """Outputs the graph's result, regardless of the viewed port, or else a blank frame."""

    active_changed = Signal(bool)

    def __init__(
        self, workspace: Workspace, planner: Planner, player: Player, dispatch: MainThreadDispatcher
    ) -> None:
        self._workspace, self._player, self._dispatch = workspace, player, dispatch
        self._planner, self._should_resume = planner, False
        self._thread: threading.Thread | None = None
        self._stopped, self._frame_ready = threading.Event(), threading.Event()
        self._latest_frame = _BLANK_FRAME, 0.0  # The image, and the time at which it expires.
        self._result_ref: OutputRef | None = None
        self._is_result_allowed = self._requires_matte = False
        self._result_name: tuple[str, str] | None = None  # The node and port in a valid graph.
        self._source_values: dict[str, str] = {}
        player.response_received.connect(self._receive_response)
        planner.plan_changed.connect(self._resume_playback)
        workspace.opened.connect(lambda: dispatch(self._continue_call))

    @property
    def is_active(self) -> bool:
        return self._thread is not None

    def set_active(self, is_active: bool) -> None:
        """Opens the virtual camera and starts playback, or closes the virtual camera."""
        if is_active == self.is_active:
            return
        if is_active:
            self._stopped, self._latest_frame = threading.Event(), (_BLANK_FRAME, 0.0)
            self._result_ref, self._requires_matte, self._source_values = None, False, {}
            self._result_name = None
            self._thread = threading.Thread(
                target=self._send_frames, args=[self._stopped], daemon=True
            )
            self._thread.start()
        else:
            self.close()
        self._player.is_result_required = is_active
        self._player.set_playing(is_active or self._player.is_playing)
        self.active_changed.emit(is_active)

    def close(self) -> None:
        thread, self._thread = self._thread, None
        self._stopped.set()
        if thread:
            thread.join(_CLOSE_TIMEOUT_SECONDS)

    def report_info(self, message: str) -> None:
        self._player.handle_message(message)

    def _receive_response(self, response: PreviewResponse) -> None:
        """Stores the result image of `response`. It is called on the preview thread."""
        image = response.extra_values.get(RESULT_KEY)
        is_live = response.time and response.time.timeline.live
        if not (is_live and isinstance(image, np.ndarray) and image.dtype == np.uint8):
            return
        if (ref := response.request.extra_refs[RESULT_KEY]) is not self._result_ref:
            reason = self._update_result(ref, response.request.plan)
            self._result_ref, self._is_result_allowed = ref, reason is None
            self._dispatch(partial(self._store_source_values, response))
            if reason:
                self.report_info(reason)
        if self._is_result_allowed:
            self._latest_frame = image, time.monotonic() + _MAX_FREEZE_SECONDS
            self._frame_ready.set()

    def _update_result(self, ref: OutputRef, plan: ExecutionPlan) -> str | None:
        """Records a new result. Returns the reason why it must not be sent, or None."""
        name, has_matte = (ref.step.name, ref.output), _depends_on_matte(ref)
        if not plan.diagnostics and all(plan.missing_parameters.values()):
            self._result_name = name
        elif name != self._result_name:  # The plan omits invalid nodes, so `ref` may be a fallback.
            return "The graph has an error or an unset parameter, so the virtual camera is blank."
        self._requires_matte |= has_matte
        if self._requires_matte and not has_matte:
            return (
                "The result no longer uses a matte, so the virtual camera is blank. "
                "To send this result, turn the virtual camera off and on."
            )
        return None

    def _store_source_values(self, response: PreviewResponse) -> None:
        if response.request.plan is self._planner.plan:
            parameters = self._workspace.document.graph.parameters
            self._source_values = {
                name: str(parameters[name].default)
                for name in _SOURCE_PARAMETERS
                if name in parameters and parameters[name].default
            }

    def _continue_call(self) -> None:
        """Copies the call's source parameters to a newly opened template, and resumes playback."""

        def set_source_values(scope: GraphScope) -> None:
            for name, value in self._source_values.items():
                if (parameter := scope.root.graph.parameters.get(name)) and not parameter.default:
                    parameter.default = value

        parameter = self._workspace.document.graph.parameters.get("input")
        if (
            self.is_active
            and "input" in self._source_values
            and parameter
            and not parameter.default
        ):
            self._should_resume = True
            self._workspace.apply_graph_edit("Continue the call", set_source_values)

    def _resume_playback(self) -> None:
        """Starts the playback that `_continue_call` requested, once the graph has a result."""
        if self._should_resume and self._player.ref:
            self._should_resume = False
            self._player.set_playing(self.is_active)

    def _send_frames(self, stopped: threading.Event) -> None:
        try:
            with (
                context.use_context(context.Context(listener=self)),
                named_outputs()[_DESTINATION].open(_DESTINATION) as send_frame,
            ):
                for index in count():
                    image, expiry_time = self._latest_frame
                    is_current = index and time.monotonic() < expiry_time
                    frame_time = Time(index, _TIMELINE.seconds(index), _TIMELINE, live=True)
                    send_frame(image if is_current else _BLANK_FRAME, frame_time)
                    # A new frame ends the wait. A timeout of two frame intervals avoids sending
                    # duplicate frames.
                    self._frame_ready.wait(float(2 / _TIMELINE.rate))
                    self._frame_ready.clear()
                    if stopped.is_set():
                        return
        except Exception as error:
            self._dispatch(partial(self._handle_error, str(error)))

    def _handle_error(self, message: str) -> None:
        self.set_active(False)
        self._workspace.error_posted.emit(message)


def _depends_on_matte(ref: OutputRef) -> bool:
    steps = find_upstream_steps([ref.step])
    return any("Matte" in source.type.names for step in steps for source in step.inputs.values())
