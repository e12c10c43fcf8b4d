import threading
from fractions import Fraction
from queue import SimpleQueue
from types import SimpleNamespace

import pytest

from nodeflow import Clip, InputError, Timeline
from nodeflow.engine import admission

WARMUP_DONE = threading.Event()
WARMUP_DONE.set()


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    clock.perf_counter = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + max(seconds, 1e-9))
    monkeypatch.setattr(admission, "time", clock)
    return clock


class FakeCamera:
    """A live source that captures frames only when `capture_frames` is called."""

    def __init__(self):
        self._commands, self._acknowledgements, self._frame_count = SimpleQueue(), SimpleQueue(), 0
        self.timeline = Clip.live(self._generate_frames).timeline
        self.timeline.feed.start()

    def capture_frames(self, frame_count):
        for _ in range(frame_count):
            self._commands.put(True)
            self._acknowledgements.get()

    def stop_capture(self, error=None):
        self._commands.put(error)

    def _generate_frames(self):
        while (command := self._commands.get()) is True:
            yield Fraction(self._frame_count, 30), lambda index=self._frame_count: index
            self._frame_count += 1
            self._acknowledgements.put(True)
        if command:
            raise command


def test_real_time_clock_starts_after_first_frame_and_drops_late_frames(clock):
    requests = admission.admit_real_time_frames(Timeline(100, Fraction(10)), 20, 40, WARMUP_DONE)
    assert next(requests).time.index == 20
    clock.now += 5
    assert (next(requests).time.index, clock.now) == (21, pytest.approx(105.1))
    clock.now += 0.55
    late_request = next(requests)
    assert (late_request.time.index, late_request.start_time) == (26, pytest.approx(105.6))
    clock.now += 60
    assert [request.time.index for request in requests] == [39]


def test_live_source_yields_latest_frame_and_counts_drops_after_warmup():
    camera, admitted = FakeCamera(), []
    requests = admission.admit_captured_frames(camera.timeline, 0, 6, WARMUP_DONE)
    for frame_count in 10, 50, 1, 3:
        camera.capture_frames(frame_count)
        request = next(requests)
        admitted.append((request.time.index, request.captured_frame.get_pixels()))
    assert admitted == [(0, 9), (1, 59), (2, 60), (5, 63)]
    assert next(requests, None) is None  # This must not block on another frame.
    camera.stop_capture()


def test_live_source_error_is_raised_after_last_frame():
    camera = FakeCamera()
    camera.capture_frames(1)
    camera.stop_capture(InputError("unplugged"))
    requests = admission.admit_captured_frames(camera.timeline, 0, None, WARMUP_DONE)
    assert next(requests).captured_frame.get_pixels() == 0
    with pytest.raises(InputError, match="unplugged"):
        next(requests)
