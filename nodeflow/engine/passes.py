"""Evaluates a program's frames: as a sequential pass on the thread pool, or individually."""

import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from nodeflow.engine import admission
from nodeflow.engine.cache import MemoryCache
from nodeflow.engine.frame_evaluation import Frame, StateRequiredError
from nodeflow.engine.node_invocation import iterate_node_items
from nodeflow.engine.program import Program
from nodeflow.engine.state import PREVIEW_ORIGIN, PassState
from nodeflow.engine.steps import Step
from nodeflow.engine.thread_pool import limit_opencv_threads, map_requests_in_order
from nodeflow.sdk import context
from nodeflow.sdk.clip import Time


@dataclass(frozen=True)
class FrameResult:
    """The output values of one frame.

    Attributes:
        latency: The seconds from the frame's capture or admission to its completion.
    """

    time: Time
    values: tuple[Any, ...]
    latency: float = 0.0


def run_pass(
    program: Program,
    state: PassState,
    start: int,
    stop: int | None,
    run_context: context.Context,
    cache: MemoryCache | None = None,
    *,
    live: bool = False,
    source_step: Step | None = None,
) -> Generator[FrameResult]:
    """Yields frames `start` to `stop`, after a pre-roll from `state.next_index`.

    The caller must close `state.exit_stack`. A live source's exceptions are attributed to
    `source_step`.
    """
    timeline = program.timeline
    stop = timeline.end(stop)
    preroll = range(0) if timeline.live else range(state.next_index, start)
    live |= timeline.live
    warmup_done = threading.Event()
    if timeline.live:
        output_requests = admission.admit_captured_frames(timeline, start, stop, warmup_done)
        if source_step:
            output_requests = iterate_node_items(source_step, output_requests)
    elif live:
        output_requests = admission.admit_real_time_frames(timeline, start, stop, warmup_done)
    else:
        output_requests = admission.admit_all_frames(timeline, start, stop)
    preroll_requests = admission.admit_all_frames(timeline, preroll.start, preroll.stop)
    origins = [PREVIEW_ORIGIN if live else state.origin]
    cache = None if timeline.live else cache

    def compute_frame(sequence_number: int, request: admission.FrameRequest) -> FrameResult:
        frame = Frame(request.time, cache, origins, state, sequence_number, request.captured_frame)
        values = program.compute_outputs(frame, is_preroll=sequence_number < len(preroll))
        frame.values.clear()  # Lazy ports form a reference cycle, which would delay deallocation.
        return FrameResult(request.time, values, time.perf_counter() - request.start_time)

    with context.use_context(run_context):
        state.begin_pass(program.ordered_steps, preroll_length=len(preroll))
    # Until the pass completes, nodes may be at different frames, so the state is not exact.
    state.origin = PREVIEW_ORIGIN
    threads_per_frame, pool_context = 1, run_context
    if live:  # To minimize latency, few frames are in flight and any of them may use every core.
        threads_per_frame = run_context.thread_count
        pool_size = min(run_context.thread_count, admission.MAX_LIVE_FRAMES_IN_FLIGHT)
        pool_context = replace(run_context, thread_count=pool_size)
    requests = chain(preroll_requests, output_requests)
    results = map_requests_in_order(
        compute_frame, requests, pool_context, state.cancel_waiters, threads_per_frame
    )
    with limit_opencv_threads(threads_per_frame), closing(results):
        for sequence_number, result in enumerate(results):
            state.next_index = result.time.index + 1
            if sequence_number >= len(preroll):
                warmup_done.set()
                yield result
    state.origin = origins[0]


def evaluate_stateless_frame(
    program: Program, index: int, cache: MemoryCache, origins: list[int]
) -> FrameResult | None:
    """Evaluates frame `index`. Returns None if it requires an uncached stateful result."""
    timeline = program.timeline
    frame = Frame(Time(index, timeline.seconds(index), timeline), cache, origins)
    if timeline.live:
        frame.cache = None
    with suppress(StateRequiredError):
        return FrameResult(frame.time, program.compute_outputs(frame))
    return None
