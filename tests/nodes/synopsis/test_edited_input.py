"""The synopsis of a clip with cuts, bars or a timestamp matches that of the clean clip."""

import cv2
import numpy as np
import pytest

from nodeflow import Clip
from nodeflow_nodes.demo import demo_chores
from nodeflow_nodes.media import save
from support.articulated_body import COLOURS, HEIGHT, WIDTH, SyntheticBody

BAR_HEIGHT = 24
BODY = SyntheticBody(drift=12)
ROBOT_FRAMES = list(demo_chores(width=WIDTH, height=HEIGHT, frames=90))


def add_bars(image):
    return cv2.copyMakeBorder(image, BAR_HEIGHT, BAR_HEIGHT, 0, 0, cv2.BORDER_CONSTANT)


def test_each_shot_is_shortened_separately(run_synopsis):
    first, second = run_synopsis(ROBOT_FRAMES), run_synopsis(BODY.video)
    joined = run_synopsis([*ROBOT_FRAMES, *BODY.video])
    assert len(joined) == pytest.approx(len(first) + len(second), abs=2)

    def measure_distances(references):
        return np.array([min(cv2.absdiff(f, r).mean() for r in references) for f in joined])

    is_first, is_second = measure_distances(first) < 2, measure_distances(second) < 2
    assert np.array_equal(is_first, ~is_second)
    assert np.array_equal(is_second, np.sort(is_second))


def test_letterbox_is_preserved_and_does_not_change_result(run_synopsis):
    expected = [add_bars(frame) for frame in run_synopsis(ROBOT_FRAMES)]
    assert np.array_equal(run_synopsis(map(add_bars, ROBOT_FRAMES)), expected)


def test_supplied_mattes_are_cropped_with_the_bars(run_synopsis, tmp_path):
    for index, name in enumerate(COLOURS):
        mattes = [frame.parts[index].matte for frame in BODY.parts]
        save(tmp_path / "clean" / name / "%03d.png", Clip.of(mattes))
        save(tmp_path / "bars" / name / "%03d.png", Clip.of(list(map(add_bars, mattes))))
    expected = [add_bars(frame) for frame in run_synopsis(BODY.video, parts=tmp_path / "clean")]
    actual = run_synopsis(map(add_bars, BODY.video), parts=tmp_path / "bars")
    assert np.array_equal(actual, expected)


def test_timestamp_overlay_does_not_increase_synopsis_length(run_synopsis):
    frames = [*ROBOT_FRAMES, *[ROBOT_FRAMES[-1]] * 60]
    stamped = [
        cv2.putText(frame.copy(), f"10:15:{index / 30:05.2f}", (4, 10), 0, 0.25, (255, 255, 255))
        for index, frame in enumerate(frames)
    ]
    assert len(run_synopsis(stamped)) == pytest.approx(len(run_synopsis(frames)), rel=0.1)
