from dataclasses import replace

import numpy as np
import pytest

from nodeflow import Clip, Parts, Plan, Plate, StitchingProblem
from nodeflow_nodes.synopsis import clean_plate, lm_stitcher, stitching_problem
from nodeflow_nodes.synopsis.stitching.moving_least_squares import compute_deformation
from support.articulated_body import (
    BACKGROUND,
    SyntheticBody,
    analyse_parts,
    count_mismatched_pixels,
    render_synopsis,
)

MOVING_BODY = SyntheticBody(drift=24)
NAMES = "left", "right", "body"
PLAN = Plan(NAMES, np.array([np.arange(3, 27, 2), np.arange(33, 57, 2), np.arange(0, 60, 5)]))


def make_problem(gaps):
    child_points = np.tile([[0.5, 0.4], [0.5, 0.5]], (1, len(gaps), 1, 1))
    parent_points = child_points + gaps[:, None]
    return StitchingProblem(
        np.zeros((2, len(gaps), 2)), np.array([1, 9.0]), ((0, 1),), child_points, parent_points
    )


def test_stitcher_minimizes_gap_with_larger_shift_of_smaller_part():
    problem = make_problem(np.tile([0.05, -0.01], (9, 1)))
    vectors = lm_stitcher(problem).vectors
    assert abs(problem.gaps(vectors)).max() < 1e-4
    assert vectors[:, 4, 0] == pytest.approx([0.045, -0.005], abs=1e-3)


def test_second_pass_smooths_shifts():
    problem = make_problem(np.random.default_rng(0).normal(0.01, 0.003, (30, 2)))
    unsmoothed = lm_stitcher(problem, second=(1e4, 0.001, 0.001)).vectors
    smoothed = lm_stitcher(problem).vectors
    assert np.diff(smoothed, 2, 1).std() < 0.6 * np.diff(unsmoothed, 2, 1).std()
    assert abs(problem.gaps(smoothed).mean()) < 2e-4


@pytest.mark.parametrize("length", [1, 2, 7])
def test_frames_without_contact_interpolate_shifts(length):
    gaps = np.full((length, 2), 0.01)
    gaps[3:4] = np.nan
    shifts = lm_stitcher(make_problem(gaps)).vectors[0]
    assert shifts == pytest.approx(np.full((length, 2), 0.009), abs=1e-3)


def test_deformation_maps_control_points_and_is_local():
    points = 50 + 1j * np.linspace(40, 60, 5)
    targets = points + np.linspace(-2, 3, 5)
    assert targets + compute_deformation(targets, points, targets) == pytest.approx(
        points, abs=0.01
    )
    assert compute_deformation(np.array([120 + 50j]), points, targets) == 0


@pytest.fixture(scope="module")
def graph():
    return analyse_parts(MOVING_BODY.parts)


def test_arms_are_children_of_body_with_relative_importance(graph):
    assert [(joint.part, joint.parent) for joint in graph.joints] == [(0, 2), (1, 2)]
    assert graph.depth[-1] == 2
    assert not graph.contacts
    left, _, body = graph.importance * 144
    assert np.median(body) == pytest.approx(0.4, abs=0.15)
    assert np.median(left[32:]) < 0.25
    assert left[:30].max() > 3


def test_arm_shift_follows_body_motion(graph):
    shifts = 144 * lm_stitcher(stitching_problem(PLAN, graph)).vectors
    assert shifts[..., 0] == pytest.approx(0.4 * (PLAN.frames[2] - PLAN.frames), abs=0.5)
    assert abs(shifts[..., 1]).max() < 0.5


@pytest.mark.parametrize("arms_in_front", [False, True])
def test_composite_has_no_seam_gap_or_ghost(arms_in_front, graph):
    scene = SyntheticBody(drift=24, arms_in_front=True) if arms_in_front else MOVING_BODY
    graph = analyse_parts(scene.parts) if arms_in_front else graph
    assert graph.depth.index(2) == (0 if arms_in_front else 2)
    images = render_synopsis(scene.parts, graph, PLAN)
    for image, (left, right, body) in zip(images, PLAN.frames.T, strict=True):
        assert count_mismatched_pixels(image, scene.render_pose(body, left, right)) < 10


def test_temporarily_hidden_part_is_absent_and_reappears():
    def remove_right_arm(frame):
        left, right, body = frame.parts
        image = np.where(right.matte[..., None] > 0, BACKGROUND, frame.image)
        return Parts(image, (left, replace(right, matte=0 * right.matte), body))

    frames = [remove_right_arm(f) if 38 < n < 46 else f for n, f in enumerate(MOVING_BODY.parts)]
    images = render_synopsis(Clip.of(frames), analyse_parts(frames), PLAN)
    red_pixel_counts = [np.count_nonzero(p[..., 0] > 2.0 * p[..., 1]) for p in images]
    assert [count < 20 for count in red_pixel_counts] == [38 < n < 46 for n in PLAN.frames[1]]


def test_plate_matches_background_and_marks_occluded_pixels():
    plate = clean_plate(MOVING_BODY.parts)
    is_observed = plate.known == Plate.SEEN
    assert (plate.image[is_observed] == BACKGROUND[is_observed]).all()
    assert plate.known[80, 96] == Plate.COVERED
    assert abs(plate.image[~is_observed] - 170.0).max() < 20
