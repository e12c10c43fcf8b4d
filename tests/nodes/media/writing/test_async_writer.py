import threading
from contextlib import contextmanager, nullcontext
from fractions import Fraction

import pytest

from nodeflow import Time
from nodeflow_nodes.media.writing.async_writer import AsyncWriter
from support.synthetic_media import draw_pattern


def make_live_time(index):
    return Time(index, Fraction(index, 30), live=True)


def write_to_blocked_output(is_file, frame_count):
    """Returns the indices written to an output that blocks until every frame has been queued."""
    blocked, released, written_indices = threading.Event(), threading.Event(), []

    def write_frame_after_release(image, time):
        blocked.set()
        released.wait()
        written_indices.append(time.index)

    with AsyncWriter(
        nullcontext(write_frame_after_release), "slow", is_file=is_file
    ) as write_frame:
        for index in range(frame_count):
            write_frame(draw_pattern(), make_live_time(index))
            blocked.wait()
        released.set()
    return written_indices


def test_blocked_output_receives_latest_frame_without_blocking_writer():
    assert write_to_blocked_output(is_file=False, frame_count=100) == [0, 99]


def test_file_output_buffers_short_stall_and_warns_on_overflow(caplog):
    assert write_to_blocked_output(is_file=True, frame_count=15) == list(range(15))
    assert not caplog.text
    assert write_to_blocked_output(is_file=True, frame_count=100) == [0, *range(84, 100)]
    assert "slow: dropping frames" in caplog.text


def test_output_exception_propagates_to_caller():
    @contextmanager
    def open_failing_output():
        yield lambda image, time: 1 / 0

    with (
        pytest.raises(ZeroDivisionError),
        AsyncWriter(open_failing_output(), "failing", is_file=False) as write_frame,
    ):
        write_frame(draw_pattern(), make_live_time(0))
