"""Runs the sinks of a plan to completion, and reports statistics."""

import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from nodeflow.engine.node_invocation import Timing
from nodeflow.engine.output_locks import lock_outputs
from nodeflow.engine.path_validation import (
    check_destinations,
    check_existing_outputs,
    check_sources,
    describe_locations,
)
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.reliability import UnreliableFrames
from nodeflow.engine.session import Session
from nodeflow.engine.steps import Step
from nodeflow.errors import Cancelled, InputError
from nodeflow.sdk.context import Listener
from nodeflow.sdk.locations import Access

_MAX_LATENCY_SAMPLES = 10_000  # Bounds the memory use of an unbounded live run.


@dataclass
class Report:
    """The statistics of a run.

    Attributes:
        frames: The number of frames that were written.
        dropped: The number of frames that a live run dropped.
        seconds: The processing time of the frames, excluding the run-once nodes before them.
        latencies: The seconds from capture or admission to output, for the latest frames.
        timings: The call count and time of every node, by dotted name.
        unreliable_frames: The written frames that a node flagged, by cause.
        unreliable_output_count: The number of input files whose result is unreliable.
    """

    frames: int = 0
    dropped: int = 0
    seconds: float = 0.0
    latencies: deque[float] = field(
        default_factory=lambda: deque(maxlen=_MAX_LATENCY_SAMPLES), repr=False
    )
    timings: dict[str, Timing] = field(default_factory=dict, repr=False)
    unreliable_frames: UnreliableFrames = field(default_factory=UnreliableFrames, repr=False)
    unreliable_output_count: int = 0

    @property
    def is_reliable(self) -> bool:
        """False if a third or more of the frames of an output are flagged as unreliable."""
        return not self.unreliable_output_count

    @property
    def rate(self) -> float:
        """The throughput in frames per second."""
        return self.frames / self.seconds if self.seconds else 0.0

    def record_reliability(
        self, flagged: UnreliableFrames, frame_count: int, listener: Listener
    ) -> None:
        """Stores the flagged frames among `frame_count` written ones, and warns about them."""
        self.unreliable_frames = flagged
        self.unreliable_output_count = int(flagged.is_above_fraction_limit(frame_count))
        for message in flagged.format_messages():
            listener.report_warning(message)

    def add(self, other: Report) -> None:
        """Accumulates a partial report, except for `seconds`, because tasks may overlap in time."""
        self.frames += other.frames
        self.dropped += other.dropped
        self.latencies += other.latencies
        self.unreliable_output_count += other.unreliable_output_count
        for name, timing in other.timings.items():
            total = self.timings.setdefault(name, Timing())
            total.call_count += timing.call_count
            total.seconds += timing.seconds


def render_plan(
    session: Session,
    plan: ExecutionPlan,
    start: int = 0,
    stop: int | None = None,
    *,
    overwrite: bool = False,
    live: bool = False,
    cancel: threading.Event | None = None,
) -> Report:
    """Writes every output of a plan. Sinks on one timeline share one pass over its frames.

    Ctrl-C or `cancel` ends a live run normally, and finalizes its outputs.
    """
    with prepare_render(session, plan, overwrite=overwrite):
        return write_outputs(session, plan, start, stop, live=live, cancel=cancel)


@contextmanager
def prepare_render(session: Session, plan: ExecutionPlan, *, overwrite: bool) -> Iterator[None]:
    """Validates the plan and its paths, logs its locations, and holds a lock on its outputs."""
    plan.check_validity()
    if not plan.sinks:
        raise InputError("This graph has no sink. Connect its result to a 'write' node.")
    check_destinations(plan, overwrite=overwrite)
    check_sources(plan)
    targets = plan.get_paths(Access.WRITE)
    with lock_outputs(targets):
        session.new_outputs.clear()
        if not overwrite:
            check_existing_outputs(targets)  # Another run may have finished since the validation.
            session.new_outputs.update(targets)
        for line in describe_locations(plan):
            session.listener.report_info(line)
        yield


def write_outputs(
    session: Session,
    plan: ExecutionPlan,
    start: int,
    stop: int | None,
    *,
    live: bool,
    cancel: threading.Event | None,
) -> Report:
    """Runs the sinks of a plan that `prepare_render` has validated."""
    report = Report(timings=session.timings)
    timelines = dict.fromkeys(sink.timeline for sink in plan.sinks)
    is_trimmed = any(step.span for step in plan.steps.values())
    if (start, stop) != (0, None) and not any(timelines) and not is_trimmed:
        frame_range = f"{start}:{'' if stop is None else stop}"
        raise InputError(
            f"--frames {frame_range} does not apply, because this graph produces a single result."
        )
    for timeline in timelines:
        sinks = [sink for sink in plan.sinks if sink.timeline == timeline]
        if timeline:
            _render_frames(session, sinks, start, stop, live, cancel, report)
        else:
            for sink in sinks:
                session.run_static_sink(sink, cancel=cancel)
    written = range(start, stop or sys.maxsize) if any(timelines) else range(sys.maxsize)
    flagged = session.unreliable_frames.select_range(written)
    report.record_reliability(flagged, report.frames, session.listener)
    return report


def _render_frames(
    session: Session,
    sinks: list[Step],
    start: int,
    stop: int | None,
    live: bool,
    cancel: threading.Event | None,
    report: Report,
) -> None:
    start_time, next_index = None, start
    results = session.stream_frames((), start, stop, sinks=sinks, live=live, cancel=cancel)
    try:
        with closing(results):
            for frame in results:
                start_time = start_time or time.perf_counter() - frame.latency
                live = frame.time.live
                report.frames += 1
                report.dropped += frame.time.index - next_index
                report.latencies.append(frame.latency)
                next_index = frame.time.index + 1
                end = frame.time.timeline.end(stop)
                session.listener.report_progress("", next_index - start, end and end - start)
    except KeyboardInterrupt, Cancelled:
        if not (start_time and live):
            raise
    if start_time is None:
        raise InputError(f"The start frame {start} is past the end of the clip.")
    report.seconds += time.perf_counter() - start_time
