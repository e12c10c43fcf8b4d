from fractions import Fraction
from unittest.mock import Mock

import numpy as np
import pytest

from nodeflow import Clip, InputError
from nodeflow_nodes.panorama import pick_keyframes
from nodeflow_nodes.panorama.keyframes import iterate_latest_frames
from support.synthetic_camera import render_frame


def test_keyframes_are_spaced_by_camera_displacement():
    frames = [render_frame(2 * i) for i in range(31)]
    indices = [
        next(i for i, frame in enumerate(frames) if frame is keyframe)
        for keyframe in pick_keyframes(Clip.of(frames), moments=1)
    ]
    assert (indices[0], indices[-1]) == (0, 30)
    assert set(np.diff(indices[:-1])) <= {4, 5}  # The default step of 0.1 diagonals is 9 degrees.


def test_keyframe_count_is_bounded_for_long_clip():
    pan = [render_frame(3 * i) for i in range(10)]
    assert len(pick_keyframes(Clip.of((pan + pan[::-1]) * 25))) <= 40


def test_all_photos_are_selected_including_duplicates():
    photos = [render_frame(yaw) for yaw in (0, 50, 100, 150, 150, 150, 200, 250)]
    assert len(pick_keyframes(Clip.of(photos))) == 8


@pytest.mark.parametrize(
    ("frames", "message"),
    [([], "no frames"), ([np.zeros((8, 99, 3), "u1")], "too small.*32x32 pixels, got 99x8")],
    ids=["empty_clip", "small_frame"],
)
def test_pick_keyframes_rejects_invalid_input(frames, message):
    with pytest.raises(InputError, match=message):
        pick_keyframes(Clip.of(frames))


def test_live_keyframes_are_selected_from_first_four_seconds(live_clip_factory):
    early_frame, late_frame = render_frame(0), render_frame(90)
    selected = pick_keyframes(live_clip_factory([early_frame] * 40 + [late_frame] * 9))
    assert all(keyframe is early_frame for keyframe in selected)


def test_live_frame_index_and_time_are_relative_to_first_frame():
    def generate_frames():
        yield Fraction(7), lambda: "frame"

    assert list(iterate_latest_frames(Clip.live(generate_frames))) == [(0, 0, "frame")]


def test_live_estimation_message_does_not_name_cli_options(live_clip_factory, monkeypatch):
    monkeypatch.setattr("nodeflow_nodes.panorama.keyframes.inform", inform := Mock())
    pick_keyframes(live_clip_factory([render_frame(0)] * 2))
    (message,) = inform.call_args.args
    assert "use that file as the background" in message
    assert "--" not in message
