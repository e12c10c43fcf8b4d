"""Cuts, fades, bars and overlays: their detection, and the graphs' results on edited clips."""

import cv2
import numpy as np
import pytest

import nodeflow
from nodeflow import Clip
from nodeflow_nodes.demo import demo_sweep, demo_take
from nodeflow_nodes.media import read, save
from nodeflow_nodes.shots import detect_shots
from nodeflow_nodes.shots.types import Layout
from support import minimal_inputs
from support.synthetic_call import measure_iou
from support.synthetic_camera import render_frame

SIZE = {"width": 384, "height": 216}
INPUT_CLIP = demo_take(**SIZE, frames=24)


def render_pan(first_yaw, frame_count=30):
    return [render_frame(first_yaw + 0.7 * index, 0.2 * index) for index in range(frame_count)]


def apply_fade_in(frames, length=6):
    return [cv2.convertScaleAbs(f, alpha=min(1, n / length)) for n, f in enumerate(frames)]


def add_bars(frames, x=0, y=0):
    return [cv2.copyMakeBorder(frame, y, y, x, x, cv2.BORDER_CONSTANT) for frame in frames]


def convert_to_grey(frames):
    return [np.dstack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)] * 3) for frame in frames]


def test_unedited_pan_is_one_shot_without_layout():
    (shot,) = detect_shots(Clip.of(render_pan(0))).shots
    assert (shot.frames, shot.layout, shot.dark_ranges) == (range(30), Layout(), ())
    assert shot.has_camera_motion
    assert not detect_shots(Clip.of([render_frame(0)] * 30)).shots[0].has_camera_motion


def test_bars_are_detected_per_shot():
    first = add_bars([frame[30:-30] for frame in render_pan(0)], y=30)
    second = add_bars([frame[::-1, 50:-50] for frame in render_pan(170, 20)], x=50)
    shots = detect_shots(Clip.of(first + second)).shots
    assert [shot.frames for shot in shots] == [range(30), range(30, 50)]
    assert [shot.layout.margins for shot in shots] == [(0, 30), (50, 0)]


def test_flash_and_lighting_change_are_not_cuts():
    frames = render_pan(0)
    frames[10] = np.full_like(frames[10], 255)
    frames[20:] = [frame // 3 for frame in frames[20:]]
    (shot,) = detect_shots(Clip.of(frames)).shots
    assert shot.dark_ranges == ()


def test_object_exiting_uniform_background_is_not_detected_as_cut():
    background = np.random.default_rng(0).integers(149, 152, (144, 256, 3), np.uint8)
    background[:, :128] += 8
    with_object = cv2.circle(background.copy(), (60, 70), 14, (10, 10, 90), -1)
    assert len(detect_shots(Clip.of([with_object] * 10 + [background] * 10)).shots) == 1


def test_fades_are_detected_at_both_ends():
    frames = apply_fade_in(apply_fade_in([render_frame(0)] * 30)[::-1])
    assert detect_shots(Clip.of(frames)).shots[0].dark_ranges == ((0, 6), (24, 30))


def test_black_background_is_not_detected_as_bars():
    stage = cv2.circle(np.zeros((240, 320, 3), np.uint8), (160, 120), 70, (200, 180, 160), -1)
    assert detect_shots(Clip.of([stage] * 8)).shots[0].layout == Layout()


def test_timestamp_overlay_includes_changing_digits():
    frames = [frame.copy() for frame in render_pan(0, 36)]
    for index, frame in enumerate(frames):
        frame[6:26, 6:190] = 0
        cv2.putText(frame, f"CAM1 10:15:{index:02}", (10, 21), 0, 0.6, (255, 255, 255), 2)
    overlay = detect_shots(Clip.of(frames)).shots[0].layout.draw_overlays(frames[0].shape)
    assert overlay[6:26, 6:190].all()
    assert not overlay[40:].any()


@pytest.mark.parametrize(
    ("edit_frames", "edit_masks", "min_iou"),
    [
        (apply_fade_in, list, 0.88),
        (lambda frames: add_bars(frames, x=60), lambda masks: add_bars(masks, x=60), 0.88),
        (convert_to_grey, list, 0.75),
    ],
    ids=["fade", "bars", "monochrome"],
)
def test_matte_is_robust_to_edit_of_input_and_background(
    edit_frames, edit_masks, min_iou, tmp_path
):
    files = {"input": tmp_path / "take.mkv", "background": tmp_path / "sweep.mkv"}
    save(files["input"], Clip.of(edit_frames(list(INPUT_CLIP.image))))
    background_pan = demo_sweep(**SIZE, frames=24, degrees=70).image
    save(files["background"], Clip.of(edit_frames(list(background_pan))))
    masks = [mask > 127 for mask in edit_masks(list(INPUT_CLIP.matte))]
    mattes = nodeflow.iterate("matte", method="change", **files)
    assert measure_iou(mattes, masks)[6:].mean() > min_iou


def test_each_shot_has_same_matte_as_separate_clip(tmp_path):
    second_shot = [np.ascontiguousarray(frame[::-1]) for frame in INPUT_CLIP.image]
    save(tmp_path / "joined" / "%02d.png", Clip.of([*INPUT_CLIP.image, *second_shot]))
    save(tmp_path / "alone" / "%02d.png", Clip.of(second_shot))
    joined, alone = (
        np.array(list(nodeflow.iterate("matte", input=tmp_path / name, method="change")))
        for name in ("joined", "alone")
    )
    assert measure_iou(joined[24:], alone > 127).min() > 0.9


def test_black_first_frame_does_not_change_synopsis(tmp_path):
    minimal_inputs.write_input_files(tmp_path)
    frames = list(read(path=str(tmp_path / "chores.mp4")))
    save(tmp_path / "clean" / "%02d.png", Clip.of([frames[0], *frames]))
    save(tmp_path / "black" / "%02d.png", Clip.of([np.zeros_like(frames[0]), *frames]))
    clean, black = (
        list(nodeflow.iterate("synopsis", input=tmp_path / n)) for n in ("clean", "black")
    )
    assert np.array_equal(clean, black)
