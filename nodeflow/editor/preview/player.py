"""The viewer's state: the displayed output, the current frame and playback."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

from psygnal import Signal

from nodeflow.editor.document.graph_scope import OUTPUTS, PortRef
from nodeflow.editor.document.workspace import Workspace
from nodeflow.editor.preview.audio_output import AudioOutput
from nodeflow.editor.preview.evaluator import PreviewBlockedError
from nodeflow.editor.preview.messages import (
    Content,
    MainThreadDispatcher,
    Pacing,
    PreviewRequest,
    PreviewResponse,
    Progress,
)
from nodeflow.editor.preview.planner import Planner
from nodeflow.editor.preview.point_mapping import PointMapping, find_point_mapping
from nodeflow.editor.preview.statistics import NodeTimings, PlaybackStats
from nodeflow.editor.preview.worker import PreviewWorker
from nodeflow.editor.views import collect_views
from nodeflow.engine.plan_queries import (
    CONFIDENCE_PORT,
    find_confidence,
    find_displayed_result,
    find_nearest_output,
    find_source_clip,
)
from nodeflow.engine.steps import OutputRef
from nodeflow.errors import NodeError
from nodeflow.sdk.clip import Timeline
from nodeflow.sdk.views import Jump

RESULT_KEY = "result"
"""The key of the graph's result in `extra_values`, if `Player.is_result_required` is set."""


class Player:
    """Converts user actions to preview requests, and stores the responses.

    The `on_*` methods implement `PreviewListener`. They run on worker threads and dispatch to the
    main thread.

    Attributes:
        output: The dotted name of the displayed output. It is empty for the graph's result.
        comparison_output: The dotted name of the output on the right of the wipe, or empty.
        frame_range: The in point, and the frame after the out point.
        message: The reason that the requested frame is unavailable, or empty.
        progress: The progress of the run-once node that is being computed, if any.
        errors: The messages of exceptions raised by nodes, by dotted node name.
        jump_origin: The output and frame that `restore_jump_origin` restores.
        confidences: The matte's confidence for the frames displayed with the current settings.
    """

    position_changed = Signal()  # The frame, frame range, outputs or playback state changed.
    frame_ready = Signal()
    thumbnail_changed = Signal(str)
    progress_changed = Signal()
    response_received = Signal(PreviewResponse)  # This signal is emitted on the preview thread.

    def __init__(
        self, workspace: Workspace, planner: Planner, dispatch: MainThreadDispatcher
    ) -> None:
        self._workspace, self._planner, self._dispatch = workspace, planner, dispatch
        self._worker = PreviewWorker(self)
        self._library: object = None
        self._result: tuple[object, OutputRef | None] = None, None  # A plan and its cached result.
        self._request: PreviewRequest | None = None
        self._latest_response: PreviewResponse | None = None
        self.node_timings = NodeTimings(self._worker.session.timings)
        self.pacing: Pacing = "Real time"
        self.is_muted, self._audio = False, AudioOutput(self.handle_message)
        self.position_changed.connect(self._stop_inaudible_audio)
        self.is_result_required = False
        self._reset_state()
        workspace.opened.connect(self._reset_state)
        workspace.selection_changed.connect(self._update_request)
        planner.plan_changed.connect(self._update_request)

    def close(self) -> None:
        self._audio.close()
        self._worker.close()

    def _reset_state(self) -> None:
        self.output = self.comparison_output = self.view_name = self.message = ""
        self.frame, self.is_playing, self.playback_stats = 0, False, PlaybackStats()
        self.frame_range: tuple[int, int | None] = 0, None
        self.displayed_response: PreviewResponse | None = None
        self.timeline: Timeline | None = None
        self.thumbnails: dict[str, Content] = {}
        self.errors: dict[str, str] = {}
        self.progress: Progress | None = None
        self.jump_origin: tuple[str, int] | None = None
        self._extra_query: tuple[str, tuple[Any, ...]] = "", ()
        self._request_key: object = None
        self.confidences: dict[int, float] = {}
        self._confidence_key = ""

    @property
    def ref(self) -> OutputRef | None:
        """The displayed output.

        If the plan has no result, this is the first output of the current subgraph that depends on
        the selected node, or else the last output downstream of that node.
        """
        planner, scope = self._planner, self._workspace.scope
        if self.output or planner.is_generating_samples:
            return planner.plan.refs.get(self.output)
        if result_ref := self._result_ref:
            return result_ref
        selection = self._workspace.selected_nodes
        sources = [source for target, source in scope.wires.items() if target.node == OUTPUTS]
        sources += [PortRef(node, "") for node in scope.list_nodes_terminal_first()]
        downstream_sources = (
            source
            for source in sources
            if selection and selection[0] in scope.find_upstream_nodes(source.node)
        )
        refs = (planner.get_output_ref(scope, *port) for port in chain(downstream_sources, sources))
        return next(filter(None, refs), None)

    @property
    def _result_ref(self) -> OutputRef | None:
        if self._result[0] is not (plan := self._planner.plan):
            self._result = plan, find_displayed_result(plan)
        return self._result[1]

    @property
    def preview_warning(self) -> str:
        """The reason that the displayed output differs from the result of a render, or empty."""
        plan, ref = self._planner.plan, self.ref
        has_missing_parameter = not all(plan.missing_parameters.values())
        if self.output or not ref:
            return ""
        if not plan.results and (plan.diagnostics or has_missing_parameter):
            node = ref.step.name.partition(".")[0]
            return f"Showing '{node}'. {self._planner.get_unavailable_reason()}"
        return self._planner.get_unavailable_reason() if has_missing_parameter else ""

    @property
    def is_busy(self) -> bool:
        """Whether the latest request has not yet produced a frame or an error."""
        response = self.displayed_response
        is_current = response and response.request is self._request and not response.is_placeholder
        return not (self.message or is_current)

    def set_output(self, output: str) -> None:
        self.output, self.jump_origin = output, None
        self._update_request()

    def set_comparison(self, output: str) -> None:
        self.comparison_output = output
        self._update_request()

    def set_view(self, name: str) -> None:
        self.view_name = name
        self._update_request()

    def request_extra_values(self, node: str, value_types: tuple[Any, ...]) -> None:
        """Adds the outputs of `value_types` that are nearest to `node` to every response."""
        self._extra_query = node, value_types
        self._update_request()

    def seek(self, frame: int) -> None:
        frame_count = self.timeline and self.timeline.length
        self.frame = max(0, min(frame, frame_count - 1) if frame_count else frame)
        self._audio.stop()
        self._update_request(force=self.is_playing)

    def set_playing(self, is_playing: bool) -> None:
        self.is_playing, self.playback_stats = is_playing, PlaybackStats()
        self._update_request()

    def set_pacing(self, pacing: Pacing) -> None:
        self.pacing, self.playback_stats = pacing, PlaybackStats()
        self._update_request()

    def set_muted(self, is_muted: bool) -> None:
        self.is_muted = is_muted
        self._audio.clear_failure()  # Toggling mute retries playback, e.g. on a new device.
        self.position_changed.emit()

    @property
    def _is_audible(self) -> bool:
        """Whether to play audio. Only real-time pacing preserves the clip's frame rate."""
        return self.is_playing and self.pacing == "Real time" and not self.is_muted

    def _stop_inaudible_audio(self) -> None:
        if not self._is_audible:
            self._audio.stop()

    def set_range(self, start: int, stop: int | None) -> None:
        self.frame_range = start, stop if stop is None or stop > start else None
        self._update_request()

    def handle_click(self, callback: Callable[[], Jump | None]) -> None:
        """Runs a view's click `callback` on the preview thread, and applies the returned `Jump`."""
        if self.displayed_response and (ref := self.displayed_response.request.ref):
            self.set_playing(False)
            assert self._request
            self._worker.submit_callback(
                lambda: self._dispatch(partial(self._apply_jump, ref, callback())), self._request
            )

    def _apply_jump(self, ref: OutputRef, jump: Jump | None) -> None:
        if jump:
            target = ref.step.inputs.get(jump.input) or find_source_clip(ref)
            self.jump_origin = self.output, self.frame
            self.output, self.frame = f"{target.step.name}.{target.output}", jump.frame
            self._workspace.message_posted.emit(
                f"Showing frame {jump.frame} of '{target.step.name}'. Press Esc to return."
            )
            self._update_request()

    def restore_jump_origin(self) -> None:
        if self.jump_origin:
            output, self.frame = self.jump_origin
            self.set_output(output)

    def _update_request(self, *, force: bool = False) -> None:
        """Submits a new request if the plan or the viewer's state changed, or if `force` is set."""
        scope = self._workspace.scope
        if scope.library is not self._library:
            self._library, self.views = scope.library, collect_views(scope.library.registry)
        self.output = self.output if scope.root.has_output(self.output) else ""
        self.comparison_output = (
            self.comparison_output if scope.root.has_output(self.comparison_output) else ""
        )
        ref = self.ref
        self.is_playing &= ref is not None
        position = self.frame_range if self.is_playing else self.frame
        key = (
            ref,
            scope.path,
            position,
            self.comparison_output,
            self.view_name,
            self._extra_query,
            self.pacing,
            self.is_result_required,
        )
        if ref is None:
            self.message = self._planner.get_unavailable_reason()
            self.frame_ready.emit()
        is_new_plan = not self._request or self._request.plan is not self._planner.plan
        if is_new_plan:
            self.errors = {}
        if force or is_new_plan or key != self._request_key:
            self._request_key, self.message = key, "" if ref else self.message
            self._request = self._create_request(ref)
            self.playback_stats.record_seek()
            self._worker.submit_request(self._request)
        self.position_changed.emit()

    def _create_request(self, ref: OutputRef | None) -> PreviewRequest:
        plan, scope, (start, stop) = self._planner.plan, self._workspace.scope, self.frame_range
        is_in_range = start <= self.frame < (stop or self.frame + 1)
        thumbnail_refs = {
            scope.qualify_name(node): node_ref
            for node in scope.graph.nodes
            if (node_ref := self._planner.get_output_ref(scope, node))
        }
        return PreviewRequest(
            plan,
            self.views,
            ref,
            frame=start if self.is_playing and not is_in_range else self.frame,
            comparison_ref=plan.refs.get(self.comparison_output),
            loop_range=self.frame_range if self.is_playing else None,
            pacing=self.pacing,
            view_name=self.view_name,
            extra_refs=self._resolve_extra_refs(ref) if ref else {},
            thumbnail_refs=thumbnail_refs,
            is_viewer_empty=self.displayed_response is None,
        )

    def _resolve_extra_refs(self, ref: OutputRef) -> dict[Any, OutputRef]:
        """Finds the extra outputs for `ref`. Clears `confidences` if their source changed."""
        plan, (node, value_types) = self._planner.plan, self._extra_query
        step = plan.steps.get(node, ref.step)
        refs = {
            value_type: find_point_mapping(step, ref)
            if value_type is PointMapping
            else find_nearest_output(plan, step, value_type, ref.timeline)
            for value_type in value_types
        }
        if self.is_result_required and self.is_playing:
            refs[RESULT_KEY] = self._result_ref
        refs[CONFIDENCE_PORT] = confidence_ref = find_confidence(ref)
        if (key := confidence_ref.key if confidence_ref else "") != self._confidence_key:
            self.confidences, self._confidence_key = {}, key
        return {value_type: extra_ref for value_type, extra_ref in refs.items() if extra_ref}

    def handle_response(self, response: PreviewResponse) -> None:
        self.response_received.emit(response)
        self._latest_response = response
        self._dispatch(self._display_latest_response)

    def _display_latest_response(self) -> None:
        response = self._latest_response
        if (
            response is None
            or response is self.displayed_response
            or not self._is_same_output(response.request)
        ):
            return
        self.displayed_response, self.message = response, ""
        if response.is_placeholder:
            self.thumbnails = {}  # The old thumbnails were computed from different footage.
        self.timeline = response.time.timeline if response.time else None
        if response.time and response.request is self._request and not response.is_placeholder:
            self.frame = response.time.index
            if CONFIDENCE_PORT in response.extra_values and not response.time.timeline.live:
                self.confidences[self.frame] = response.extra_values[CONFIDENCE_PORT]
            if self.is_playing:
                self.playback_stats.record_frame(self.frame, response.latency)
            if self._is_audible:
                self._audio.synchronize_audio_to_frame(response.time, self.frame_range[1])
        self._set_progress(self.progress if response.is_placeholder else None)
        self.frame_ready.emit()

    def _is_same_output(self, request: PreviewRequest) -> bool:
        """Whether `request`, which may be superseded, has the same output as the latest request."""
        latest_ref, ref = self._request and self._request.ref, request.ref
        if not (latest_ref and ref):
            return False
        return (latest_ref.step.name, latest_ref.output) == (ref.step.name, ref.output)

    def handle_playback_finished(self, request: PreviewRequest) -> None:
        self._dispatch(partial(self._finish_playback, request))

    def _finish_playback(self, request: PreviewRequest) -> None:
        if request is self._request:
            self.set_playing(False)

    def handle_error(self, request: PreviewRequest, error: Exception) -> None:
        self._dispatch(partial(self._display_error, request, error))

    def _display_error(self, request: PreviewRequest, error: Exception) -> None:
        if request is self._request:
            self.message, self.is_playing = str(error), False
            self._record_node_error(error)
            self._set_progress(None)
            self.frame_ready.emit()
            self.position_changed.emit()

    def handle_thumbnail(
        self, request: PreviewRequest, node: str, result: Content | Exception
    ) -> None:
        self._dispatch(partial(self._store_thumbnail, request, node, result))

    def _store_thumbnail(
        self, request: PreviewRequest, node: str, result: Content | Exception
    ) -> None:
        if request is self._request:
            if isinstance(result, Exception):
                self._record_node_error(result)
                result = str(result) if isinstance(result, PreviewBlockedError) else ""
            self.thumbnails[node] = result
            self.thumbnail_changed.emit(node)

    def _record_node_error(self, error: Exception) -> None:
        if isinstance(error, NodeError):
            self.errors[error.node] = error.reason
            self.thumbnail_changed.emit(error.node)

    def handle_progress(self, node: str, done: int, total: int | None) -> None:
        progress = Progress(node, done, total or 0) if node else None
        self._dispatch(partial(self._set_progress, progress))

    def _set_progress(self, progress: Progress | None) -> None:
        if progress != self.progress:
            self.progress = progress
            self.progress_changed.emit()

    def handle_message(self, message: str) -> None:
        self._dispatch(partial(self._workspace.message_posted.emit, message))
