import cv2
import numpy as np
import pytest

from nodeflow import Clip, InputError, Part, Parts, Time
from nodeflow_nodes import synopsis
from support.articulated_body import (
    BACKGROUND,
    HEIGHT,
    WIDTH,
    SyntheticBody,
    analyse_parts,
    count_mismatched_pixels,
    render_synopsis,
)

STATIC_BODY = SyntheticBody()


def partition_frames(frames, **settings):
    frames = [frame if isinstance(frame, Parts) else Parts(frame) for frame in frames]
    zones = synopsis.find_zones(Clip.of(frames), **settings)
    return Clip.of([synopsis.add_zones(f.image, lambda f=f: f, zones, Time()) for f in frames])


def make_synopsis(parts, length=None, **settings):
    graph = analyse_parts(parts)
    schedule = synopsis.schedule_parts(length, graph, **settings)
    plan = synopsis.lbp_assembler(synopsis.assembly_problem(schedule, graph))
    return dict(zip(plan.names, plan.frames, strict=True)), list(
        render_synopsis(parts, graph, plan)
    )


def test_arms_are_assigned_separate_zones_and_move_simultaneously():
    parts = partition_frames(STATIC_BODY.video)
    assert abs(sum(part.matte.astype(int) for part in parts[0].parts) - 255).max() <= 1
    plan, images = make_synopsis(parts, 30)
    assert set(plan) == {"left", "right"}
    assert min(STATIC_BODY.get_arm_angle(name, frames[15]) for name, frames in plan.items()) > 50
    for image, left, right in zip(images, plan["left"], plan["right"], strict=True):
        assert count_mismatched_pixels(image, STATIC_BODY.render_pose(0, left, right)) == 0


def test_ball_crossing_seam_is_never_split_or_duplicated():
    frames = [*STATIC_BODY.video, *[STATIC_BODY.video[-1]] * 30]
    for index, frame in enumerate(frames):
        x = int(np.interp(index, [60, 89], [30, 160]))
        frames[index] = cv2.circle(frame.copy(), (x, 20), 8, (255, 255, 0), -1)
    plan, images = make_synopsis(partition_frames(frames))
    assert len(plan) > 1
    assert len(images) < 65
    areas = [cv2.inRange(image, (200, 200, 0), (255, 255, 60)).sum() // 255 for image in images]
    assert set(areas) == {197}


def test_zones_cover_motion_outside_cut_out():
    parts = partition_frames(
        [Parts(frame.image, frame.parts[:1]) for frame in STATIC_BODY.parts], always_cut_out=True
    )
    plan, images = make_synopsis(parts, 30)
    assert list(plan) == ["left", "frame"]
    for image, left, right in zip(images, *plan.values(), strict=True):
        assert count_mismatched_pixels(image, STATIC_BODY.render_pose(0, left, right)) < 12


def test_incomplete_supplied_part_replaces_only_its_zone():
    def supply_half_arm(frame):
        matte = frame.parts[0].matte.copy()
        matte[:, 55:] = 0
        return Parts(frame.image, (Part("drawn", matte),))

    plan, images = make_synopsis(partition_frames(map(supply_half_arm, STATIC_BODY.parts)), 30)
    assert list(plan) == ["drawn", "right"]
    for image, left, right in zip(images, *plan.values(), strict=True):
        assert count_mismatched_pixels(image, STATIC_BODY.render_pose(0, left, right)) == 0


def test_supplied_parts_with_overlapping_paths_are_cut_outs():
    def render_frame(index):
        mattes = np.zeros((2, HEIGHT, WIDTH), np.uint8)
        cv2.circle(mattes[index // 20], (20 + 7 * (index % 20), 70), 12, 255, -1)
        image = np.where(mattes.any(0)[..., None], np.uint8(0), BACKGROUND)
        return Parts(image, (Part("first", mattes[0]), Part("second", mattes[1])))

    assert [part.is_zone for part in partition_frames(map(render_frame, range(40)))[0].parts] == [
        False,
        False,
    ]


def test_no_zone_is_added_if_cut_outs_cover_all_motion():
    assert [part.name for part in partition_frames(STATIC_BODY.parts)[0].parts] == [
        "left",
        "right",
        "body",
    ]


def test_single_moving_object_retimes_whole_frame_with_warning(caplog):
    plan, images = make_synopsis(
        partition_frames([*STATIC_BODY.video.select(range(30)), *[STATIC_BODY.video[29]] * 30])
    )
    assert "whole frame is retimed" in caplog.text
    assert np.count_nonzero(plan["frame"] > 30) <= 2
    assert np.array_equal(images[9], STATIC_BODY.video[plan["frame"][9]])


def test_exposure_change_causes_no_seam_or_stabilization(caplog):
    video = [cv2.convertScaleAbs(f, alpha=1.1 - n / 500) for n, f in enumerate(STATIC_BODY.video)]
    plan, images = make_synopsis(partition_frames(video), 30)
    assert plan["right"][15] - plan["left"][15] > 25
    gains = np.median(images[15][:12] / BACKGROUND[:12], (0, 2))
    assert np.ptp(gains) < 0.015
    darkening = [cv2.convertScaleAbs(f, alpha=1 - n / 150) for n, f in enumerate(STATIC_BODY.video)]
    assert (synopsis.measure_shake(Clip.of(darkening)).transforms == np.eye(2, 3)).all()
    assert not caplog.text


def test_drop_repeats_removes_repeated_swing():
    parts = partition_frames([*STATIC_BODY.video.select(range(30)), *STATIC_BODY.video])
    full, shortened = (make_synopsis(parts, drop_repeats=drop)[0] for drop in (False, True))
    assert set(range(36, 54)) <= set(full["left"])
    assert not set(range(36, 54)) & set(shortened["left"])
    assert set(range(6, 24)) <= set(shortened["left"])
    assert set(range(66, 84)) <= set(shortened["right"])


def test_keep_turns_preserves_order_of_arms():
    plan, _ = make_synopsis(partition_frames(STATIC_BODY.video), 30, keep_turns=True)
    assert np.flatnonzero(plan["left"] < 26)[-1] < np.flatnonzero(plan["right"] > 34)[0]


def test_noise_is_not_detected_as_motion():
    random = np.random.default_rng(0)
    frames = [
        (BACKGROUND + random.normal(0, 4, BACKGROUND.shape)).astype(np.uint8) for _ in range(20)
    ]
    with pytest.raises(InputError, match="No motion was detected above 'threshold'"):
        partition_frames(frames)


def apply_shake(offsets):
    transforms = (np.array([[1.0, 0, x], [0, 1, y]]) for x, y in offsets)
    pairs = zip(STATIC_BODY.video, transforms, strict=False)
    return Clip.of([cv2.warpAffine(f, m, (WIDTH, HEIGHT), borderMode=2) for f, m in pairs])


def test_camera_shake_is_stabilized(caplog):
    video = apply_shake(np.random.default_rng(0).uniform(-2, 2, (60, 2)))
    shake = synopsis.measure_shake(video)
    assert "Camera shake detected" in caplog.text
    stabilized = [synopsis.steady_frame(f, Time(n), shake) for n, f in enumerate(video)]
    assert {part.name for part in partition_frames(stabilized)[0].parts} == {"left", "right"}


def test_pan_produces_camera_warning(caplog):
    assert (
        synopsis.measure_shake(apply_shake([(3 * n, 0) for n in range(20)])).transforms
        == np.eye(2, 3)
    ).all()
    assert "tripod" in caplog.text


def test_static_camera_is_not_stabilized(caplog):
    frame = STATIC_BODY.video[0]
    assert synopsis.steady_frame(frame, Time(), synopsis.measure_shake(STATIC_BODY.video)) is frame
    assert not caplog.text


def test_large_foreground_is_not_detected_as_camera_motion(caplog):
    assert (synopsis.measure_shake(SyntheticBody(drift=24).video).transforms == np.eye(2, 3)).all()
    assert not caplog.text
