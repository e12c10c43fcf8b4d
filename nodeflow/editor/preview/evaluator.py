"""Computes the frames of an output and converts them with a view, on the preview thread."""

import threading
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nodeflow.editor.preview.messages import Content, PreviewRequest, PreviewResponse
from nodeflow.editor.preview.preview_pass import FrameStream, PreviewPass
from nodeflow.editor.preview.view_context import GraphViewContext
from nodeflow.editor.views import find_matching_views
from nodeflow.engine.passes import FrameResult
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.session import Session
from nodeflow.engine.steps import OutputRef, find_upstream_steps
from nodeflow.errors import Cancelled, InputError, NodeError
from nodeflow.sdk.clip import Time
from nodeflow.sdk.locations import Access, is_path, redacted
from nodeflow.sdk.views import Drawing, Plot

type ResponseStream = Generator[tuple[PreviewResponse, dict[OutputRef, Any]]]
"""Yields the response for every frame, with all output values computed for that frame."""


class PreviewBlockedError(InputError):
    """Evaluation would write an output, or would open a live source outside playback."""


class PreviewEvaluator:
    """Evaluates requests. It never writes outputs, and opens live sources only during playback."""

    def __init__(self, session: Session, cancel: threading.Event) -> None:
        self._session, self._cancel = session, cancel
        self._has_live_source = False

    def release_unused_sources(self, request: PreviewRequest) -> None:
        """Closes the sources that `request` does not use. Call it before evaluating a request."""
        should_disconnect = self._has_live_source and not request.loop_range
        self._session.release_unused_sources(ExecutionPlan() if should_disconnect else request.plan)
        self._has_live_source &= not should_disconnect

    def stream_responses(
        self, request: PreviewRequest, ref: OutputRef, thumbnail_refs: Sequence[OutputRef]
    ) -> ResponseStream:
        """Yields the requested frame of `ref`, or repeats the request's loop range indefinitely."""
        comparison_refs = filter(None, [request.comparison_ref])
        refs = [ref, *comparison_refs, *request.extra_refs.values(), *thumbnail_refs]
        yield from self._evaluate_pass(request, refs, request.frame)
        while request.loop_range and self._can_loop(refs):
            yield from self._evaluate_pass(request, refs, request.loop_range[0])

    def evaluate_thumbnail(self, request: PreviewRequest, ref: OutputRef) -> PreviewResponse:
        """Evaluates `ref` at the request's frame with its default view, at full resolution."""
        single_frame_request = PreviewRequest(request.plan, request.views, ref, request.frame)
        ((response, _),) = self._evaluate_pass(single_frame_request, [ref], request.frame)
        return response

    def _evaluate_pass(
        self, request: PreviewRequest, refs: list[OutputRef], start: int
    ) -> ResponseStream:
        """Yields responses for `refs[0]`, and appends the outputs that its view reads to `refs`."""
        get_static_value = partial(self._get_static_value, request)
        preview_pass = PreviewPass(partial(self._compute_frames, request), refs, start)
        with closing(preview_pass):
            for frame in preview_pass:
                values = dict(zip(refs, frame.values, strict=True))
                context = GraphViewContext(
                    request.plan,
                    refs[0],
                    frame.time,
                    values,
                    get_static_value,
                    preview_pass.add_output,
                )
                response = self._create_response(request, context, frame.latency)
                # After a restart the view runs again, so that all its values are from one frame.
                if not preview_pass.is_frame_stale:
                    yield response, values

    def _compute_frames(
        self, request: PreviewRequest, refs: list[OutputRef], start: int
    ) -> FrameStream:
        self._check_side_effects(request, refs)
        clip_ref = _find_timeline_ref(refs)
        if clip_ref is None:
            values = tuple(self._get_static_value(request, ref) for ref in refs)
            yield FrameResult(Time(start), values)
            return
        timeline = self._get_static_value(request, clip_ref).timeline
        loop_range = request.loop_range
        start = 0 if timeline.live else min(start, (timeline.length or start + 1) - 1)
        stop = (None if timeline.live else loop_range[1]) if loop_range else start + 1
        is_real_time = loop_range is not None and request.pacing == "Real time"
        yield from self._session.preview_frames(
            refs, start, stop, live=is_real_time, cancel=self._cancel
        )

    def _create_response(
        self, request: PreviewRequest, context: GraphViewContext, latency: float
    ) -> PreviewResponse:
        content, comparison = self._apply_view(request, context), None
        if request.comparison_ref:
            comparison = self._apply_view(request, replace(context, ref=request.comparison_ref))
        context.is_pass_finished = True
        return PreviewResponse(
            request,
            content,
            context.time if any(ref.timeline for ref in context.frame_values) else None,
            comparison if isinstance(comparison, Drawing) else None,
            {key: context.frame_values[ref] for key, ref in request.extra_refs.items()},
            latency,
        )

    def _apply_view(self, request: PreviewRequest, context: GraphViewContext) -> Content:
        """Converts the value of `context.ref`. Returns an error message if the view fails."""
        views = find_matching_views(context.ref, request.views)
        view = next((view for view in views if view.name == request.view_name), views[0])
        value = context.frame_values[context.ref]
        if value is None:
            return "The output has no value at this frame."
        try:
            with self._session.activate_context(self._cancel):
                content = view.show(value, context)
        except Cancelled, InputError, NodeError:
            raise
        except Exception as error:
            return f"The view '{view.name}' failed. {type(error).__name__}: {error}"
        if not isinstance(content, Drawing | Plot | str):
            return (
                f"The view '{view.name}' returned {type(content).__name__}: "
                "expected Drawing, Plot or str."
            )
        if isinstance(content, Drawing) and not _is_displayable_image(content.image):
            return (
                f"The view '{view.name}' returned an invalid Drawing.image: "
                "expected a non-empty uint8 greyscale, RGB or RGBA array."
            )
        return content

    def _get_static_value(self, request: PreviewRequest, ref: OutputRef) -> Any:
        """Returns the value of a run-once output, or the `Clip` of a per-frame output."""
        self._check_side_effects(request, [ref])
        return self._session.get_value(ref, cancel=self._cancel)

    def _can_loop(self, refs: list[OutputRef]) -> bool:
        clip_ref = _find_timeline_ref(refs)
        timeline = clip_ref and self._session.get_value(clip_ref, cancel=self._cancel).timeline
        return bool(timeline and not timeline.live and timeline.length != 1)

    def _check_side_effects(self, request: PreviewRequest, refs: Sequence[OutputRef]) -> None:
        """Raises `PreviewBlockedError` if `request` is not allowed to evaluate `refs`."""
        steps = find_upstream_steps(ref.step for ref in refs)
        for step in steps:
            for location in step.get_locations(Access.WRITE):
                raise PreviewBlockedError(
                    f"Node '{step.name}' writes to {redacted(location)}, "
                    "so it runs only during a render."
                )
            for location in step.get_locations(Access.READ):
                if not is_path(location):
                    self._register_live_source(request, redacted(location))
        # A plugin's camera node may have no location setting, but its timeline is marked as live.
        for step in steps:
            for key, port in step.spec.outputs.items() if not step.inputs else ():
                if self._is_live(OutputRef(step, key, port.type)):
                    self._register_live_source(request, f"'{step.name}'")

    def _is_live(self, ref: OutputRef) -> bool:
        # Errors are ignored because the source may feed only a lazy port that is never evaluated,
        # as the reader of a .pano file does.
        with suppress(InputError, NodeError):
            if ref.timeline:
                return bool(self._session.get_value(ref, cancel=self._cancel).timeline.live)
        return False

    def _register_live_source(self, request: PreviewRequest, source_label: str) -> None:
        """Records that a live source is open. Raises `PreviewBlockedError` outside playback."""
        if not request.loop_range:
            raise PreviewBlockedError(f"Press Play to open {source_label}.")
        self._has_live_source = True


def _find_timeline_ref(refs: Sequence[OutputRef]) -> OutputRef | None:
    """Returns the clip that defines the timeline of the first per-frame output in `refs`."""
    return next(filter(None, (ref.timeline for ref in refs)), None)


def _is_displayable_image(image: object) -> bool:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or not image.size:
        return False
    return image.ndim == 2 or image.shape[2:] in ((3,), (4,))
