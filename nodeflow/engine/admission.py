"""Admission control: decides which frames enter the thread pool, and when.

In a live run, the first frame is processed alone, and `warmup_done` is set when it completes.
That frame loads kernels and opens outputs, so the playback clock and the count of dropped frames
start after it.
"""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from nodeflow.sdk import context
from nodeflow.sdk.clip import Time, Timeline
from nodeflow.sdk.live_source import CapturedFrame

MAX_LIVE_FRAMES_IN_FLIGHT = 3
"""Three concurrent frames sustain 30 fps at a latency of 100 ms. More would only add queueing."""


@dataclass(frozen=True)
class FrameRequest:
    """A frame that has been admitted to the pool.

    Attributes:
        start_time: The value of `time.perf_counter()` when the frame was captured or became due.
        captured_frame: The frame's content, if the source is live.
    """

    time: Time
    start_time: float
    captured_frame: CapturedFrame[Any] | None = None


def admit_all_frames(timeline: Timeline, start: int, stop: int | None) -> Iterator[FrameRequest]:
    """Yields every frame from `start` to `stop` without delay."""
    for index in count(start) if stop is None else range(start, stop):
        yield FrameRequest(Time(index, timeline.seconds(index), timeline), time.perf_counter())


def admit_real_time_frames(
    timeline: Timeline, start: int, stop: int | None, warmup_done: threading.Event
) -> Iterator[FrameRequest]:
    """Plays a file in real time: yields the latest frame that is due, and drops earlier ones."""
    start_seconds = timeline.seconds(start)
    yield FrameRequest(Time(start, start_seconds, timeline, live=True), time.perf_counter())
    _wait_for_warmup(warmup_done)
    index, clock_origin = start + 1, time.perf_counter() - float(start_seconds)
    while stop is None or index < stop:
        while (delay := clock_origin + float(timeline.seconds(index)) - time.perf_counter()) > 0:
            context.check_cancelled()
            time.sleep(min(delay, context.POLL_SECONDS))
        latest_index = timeline.index_at(time.perf_counter() - clock_origin)
        index = max(index, latest_index if stop is None else min(latest_index, stop - 1))
        seconds = timeline.seconds(index)
        yield FrameRequest(Time(index, seconds, timeline, live=True), clock_origin + float(seconds))
        index += 1


def admit_captured_frames(
    timeline: Timeline, start: int, stop: int | None, warmup_done: threading.Event
) -> Iterator[FrameRequest]:
    """Yields the latest frame of a live source, and drops those captured since the last request.

    Indices count from the first admitted frame, regardless of how long the source has been running.
    """
    source = timeline.feed
    assert source
    captured = source.wait_for_frame(-1)
    if captured and start:
        captured = source.wait_for_frame(captured.index + start - 1)
    index, index_offset = start, None
    while captured and (stop is None or index < stop):
        frame_time = Time(index, captured.seconds, timeline, live=True)
        yield FrameRequest(frame_time, captured.capture_time, captured)
        _wait_for_warmup(warmup_done)
        if index + 1 != stop and (captured := source.wait_for_frame(captured.index)):
            index_offset = captured.index - index - 1 if index_offset is None else index_offset
            index = captured.index - index_offset
        else:
            return


def _wait_for_warmup(warmup_done: threading.Event) -> None:
    while not warmup_done.wait(context.POLL_SECONDS):
        context.check_cancelled()
