from fractions import Fraction

import cv2
import numpy as np
import pytest

from nodeflow import Clip, Plate, Time, Timeline
from nodeflow_nodes.effects import (
    TrackReferences,
    complete_first_frame,
    mask_occlusions,
    remove_subject,
)
from nodeflow_nodes.effects.reference_frames import MaskedFrame
from nodeflow_nodes.shots.types import Shot
from support.synthetic_scene import add_foreground, compute_error, make_disc_matte, make_texture

FRAME_COUNT = 12
WALL = make_texture(400, 180, sigma=2)
BACKGROUNDS = [np.ascontiguousarray(WALL[:, 3 * n : 3 * n + 320]) for n in range(FRAME_COUNT)]
MATTES = [make_disc_matte(100 + 6 * n, 90, 20) for n in range(FRAME_COUNT)]
FRAMES = list(map(add_foreground, BACKGROUNDS, MATTES, strict=True))
UNOBSERVED_PLATE = Plate(np.full_like(FRAMES[0], 128), np.zeros_like(MATTES[0]))


@pytest.fixture(scope="module")
def masked_frames():
    return [mask_occlusions(*pair, UNOBSERVED_PLATE) for pair in zip(FRAMES, MATTES, strict=True)]


def track_references(masked_frames, last_index, *, causal=False, shot=None):
    def get_first_frame(frames):
        assert not causal
        return complete_first_frame(Clip.of(masked_frames[frames.start : frames.stop]))

    track, timeline = TrackReferences(), Timeline(len(masked_frames))
    for index in range(last_index + 1):
        time = Time(index, Fraction(0), timeline, causal=causal)
        references = track(masked_frames[index], time, get_first_frame, shot)
    return references


@pytest.mark.parametrize(("index", "causal"), [(0, False), (2, False), (11, True)])
def test_hole_is_filled_from_other_frames_without_plate(masked_frames, index, causal):
    references = track_references(masked_frames, index, causal=causal)
    result = remove_subject(FRAMES[index], MATTES[index], UNOBSERVED_PLATE, None, references)
    assert compute_error(result, BACKGROUNDS[index])[MATTES[index] > 0].mean() < 2
    assert np.array_equal(result[:, 230:], FRAMES[index][:, 230:])


def test_references_do_not_cross_cut(masked_frames):
    assert len(track_references(masked_frames, 6, causal=True, shot=Shot(5)).frames) == 1


def test_reference_count_is_bounded():
    frame = MaskedFrame(cv2.resize(WALL, (48, 48)), np.zeros((48, 48), np.uint8))
    assert len(track_references([frame] * 300, 299).frames) <= 12
