import numpy as np
import pytest

from nodeflow import Clip, Parts, Time
from nodeflow_nodes import synopsis
from support.articulated_body import (
    BACKGROUND,
    SyntheticBody,
    analyse_parts,
    count_mismatched_pixels,
    render_synopsis,
)

MOVING_BODY = SyntheticBody(drift=16)


def partition_frames(frames):
    clip = Clip.of(list(frames))
    figure = synopsis.find_figure(clip)
    return Clip.of([synopsis.cut_figure(frame, Time(n), figure) for n, frame in enumerate(clip)])


def assert_arms_move_simultaneously(parts, names):
    graph = analyse_parts(parts)
    assert sorted(graph.names) == sorted(names)
    schedule = synopsis.schedule_parts(30, graph)
    plan = synopsis.lbp_assembler(synopsis.assembly_problem(schedule, graph))
    assignments = plan.frames[[plan.names.index(name) for name in names]].T
    assert (
        min(
            MOVING_BODY.get_arm_angle("left", assignments[15, 1]),
            MOVING_BODY.get_arm_angle("right", assignments[15, 2]),
        )
        > 50
    )
    for image, source_frames in zip(render_synopsis(parts, graph, plan), assignments, strict=True):
        assert count_mismatched_pixels(image, MOVING_BODY.render_pose(*source_frames)) < 10


def test_moving_body_is_segmented_and_arms_move_simultaneously():
    parts = partition_frames(map(Parts, MOVING_BODY.video))
    for actual, expected in zip(parts, MOVING_BODY.parts, strict=True):
        a, b = (sum(p.matte.astype(int) for p in frame.parts) > 127 for frame in (actual, expected))
        assert (a & b).sum() / (a | b).sum() > 0.93
    assert_arms_move_simultaneously(parts, ("body", "left", "right"))


def test_supplied_arm_is_merged_only_with_its_limb():
    parts = partition_frames(Parts(frame.image, frame.parts[:1]) for frame in MOVING_BODY.parts)
    assert (parts[9].parts[0].matte >= MOVING_BODY.parts[9].parts[0].matte).all()
    assert_arms_move_simultaneously(parts, ("body", "left", "right"))


def reduce_arm_contrast(frame):
    return Parts(np.where(frame.parts[0].matte[..., None] > 0, BACKGROUND - 38, frame.image))


@pytest.mark.parametrize(
    "frames",
    [
        lambda: map(Parts, SyntheticBody().video),
        lambda: MOVING_BODY.parts,
        lambda: map(Parts, MOVING_BODY.video.select(range(30))),
        lambda: (Parts(np.roll(MOVING_BODY.video[0], n, 1)) for n in range(20)),
        lambda: (
            Parts(f - f // 3 * np.uint8(20 < n < 26)) for n, f in enumerate(MOVING_BODY.video)
        ),
        lambda: map(reduce_arm_contrast, MOVING_BODY.parts),
    ],
    ids=["static body", "supplied body", "one limb", "pan", "light changes", "low contrast"],
)
def test_no_body_is_detected_in_unsuitable_clip(frames):
    assert synopsis.find_figure(Clip.of(list(frames()))) is None
