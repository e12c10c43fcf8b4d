from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodeflow import AssemblyProblem, InputError
from nodeflow_nodes.synopsis import assembly_problem, lbp_assembler, schedule_parts
from nodeflow_nodes.synopsis.analysis.part_graph import Joint, PartGraph


def make_part_graph(speeds, contacts=None, joints=(), thumbnails=None):
    speeds = 0.02 * np.array(speeds, float)
    count, frames = speeds.shape
    thumbnails = np.zeros((count, frames, 1)) if thumbnails is None else thumbnails
    names = tuple("abcdef"[:count])
    return PartGraph(names, speeds, np.ones(count), joints, (), contacts or {}, thumbnails, 0.01)


def make_activity(frames, *ranges):
    speeds = np.zeros(frames)
    for start, stop in ranges:
        speeds[start:stop] = 1
    return speeds


def solve_assignment(graph, length, schedule=None, **settings):
    timing = schedule_parts(length, graph, **schedule or {})
    return lbp_assembler(assembly_problem(timing, graph, **settings)).frames


SEQUENTIAL_GRAPH = make_part_graph(
    [make_activity(300, (10, 90)), make_activity(300, (110, 190)), make_activity(300, (210, 290))]
)


def make_random_problem(seed, count, length, pairs):
    random, width = np.random.default_rng(seed), 3
    candidates = np.tile(np.arange(length)[:, None] + np.arange(width), (count, 1, 1))
    temporal = random.random((count, length - 1, width, width))
    temporal[candidates[:, 1:, None] <= candidates[:, :-1, :, None]] = np.inf
    unary = 2 * random.random((count, length, width))
    spatial = random.random((len(pairs), length, width, width))
    return AssemblyProblem(tuple("abc"[:count]), candidates, unary, temporal, pairs, spatial)


def measure_excess_cost(problem):
    """Returns the assembler's relative excess over the cost found by exhaustive search."""
    shape = problem.unary.shape
    choices = product(range(shape[2]), repeat=shape[0] * shape[1])
    best = min(problem.cost(np.reshape(choice, shape[:2])) for choice in choices)
    return problem.cost(lbp_assembler(problem).frames - problem.candidates[..., 0]) / best - 1


@pytest.mark.parametrize(("count", "length", "pairs"), [(1, 5, ()), (3, 1, ((0, 1), (0, 2)))])
def test_assembler_is_optimal_on_acyclic_graph(count, length, pairs):
    for seed in range(10):
        assert measure_excess_cost(
            make_random_problem(seed, count, length, pairs)
        ) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("count", "length", "pairs"), [(2, 3, ((0, 1),)), (3, 2, ((0, 1), (1, 2)))]
)
def test_assembler_is_nearly_optimal_on_cyclic_graph(count, length, pairs):
    excess_costs = [
        measure_excess_cost(make_random_problem(seed, count, length, pairs)) for seed in range(20)
    ]
    assert np.count_nonzero(np.array(excess_costs) > 1e-6) <= 2
    assert max(excess_costs) < 0.05


def test_sequential_parts_move_simultaneously_without_dropped_frames():
    frames = solve_assignment(SEQUENTIAL_GRAPH, 100)
    for chosen, start in zip(frames, (10, 110, 210), strict=True):
        assert set(range(start, start + 80)) <= set(chosen)
        assert abs(chosen[50] - (start + 40)) <= 8


def test_uniform_centre_produces_fast_forward():
    frames = solve_assignment(SEQUENTIAL_GRAPH, 100, centre="uniform")
    assert abs(frames - 3 * np.arange(100)).max() <= 9


def test_default_length_equals_longest_movement():
    assert 80 <= schedule_parts(None, SEQUENTIAL_GRAPH).length <= 92
    assert schedule_parts(None, SEQUENTIAL_GRAPH, pace=3).length < 50


class TestFigure7:
    """A limb and its parent with alternating important frames. Odd frames scale the joint by 2."""

    curves = np.linspace(0, 0.1, 5) * (1 + np.arange(120)[:, None] % 2) + 0j
    joint = Joint(1, 0, curves, curves, curves[:, 0], np.zeros(120))

    def solve_frames(self, **disabled_terms):
        graph = make_part_graph(np.ones((2, 120)), joints=(self.joint,))
        schedule = schedule_parts(40, graph)
        schedule.importance[:] = 0.3
        schedule.importance[0, 2::8] = schedule.importance[1, 5::8] = 1
        problem = assembly_problem(schedule, graph, spread=2, jitter=0.7, **disabled_terms)
        return lbp_assembler(problem).frames

    def find_artefacts(self, **disabled_terms):
        frames = self.solve_frames(**disabled_terms)
        shown_fraction = np.isin(np.arange(2, 120, 8), frames[0]).mean()
        return {
            "important frames lost": shown_fraction < 0.8,
            "boundaries mismatched": (frames[0] % 2 != frames[1] % 2).mean() > 0.1,
            "frames repeated": (np.diff(frames) <= 0).any(),
        }

    @pytest.mark.parametrize(
        ("term", "artefact"),
        [
            ("importance", "important frames lost"),
            ("compatibility", "boundaries mismatched"),
            ("chronology", "frames repeated"),
        ],
    )
    def test_disabling_term_causes_its_artefact(self, term, artefact):
        assert not self.find_artefacts()[artefact]
        assert self.find_artefacts(**{term: False})[artefact]


def test_parts_are_synchronized_during_contact():
    speeds = [
        make_activity(200, (0, 40), (90, 110), (120, 160)),
        make_activity(200, (45, 110), (160, 200)),
    ]
    graph = make_part_graph(speeds, {(0, 1): make_activity(200, (90, 111)) > 0})
    first, second = solve_assignment(graph, None)
    touching = (first >= 90) & (first < 110)
    assert first[touching].tolist() == second[touching].tolist() == list(range(90, 110))
    assert len(first) < 125
    first, second = solve_assignment(graph, None, {"in_step": False})
    assert (first != second)[(first >= 90) & (first < 110)].all()


def test_together_range_synchronizes_all_parts():
    frames = solve_assignment(SEQUENTIAL_GRAPH, None, {"together": ((120, 180),)})
    inside = (frames[1] >= 120) & (frames[1] < 180)
    assert inside.sum() == 60
    assert (frames[:, inside] == frames[1, inside]).all()
    with pytest.raises(InputError, match="0 to 299"):
        schedule_parts(None, SEQUENTIAL_GRAPH, together=((400, 500),))


def test_keep_turns_preserves_activity_order():
    frames = solve_assignment(SEQUENTIAL_GRAPH, 120, {"keep_turns": True})
    assert np.flatnonzero(frames[0] < 90)[-1] < np.flatnonzero(frames[1] >= 110)[0]
    assert np.flatnonzero(frames[1] < 190)[-1] < np.flatnonzero(frames[2] >= 210)[0]


def test_repeated_movement_is_dropped_and_new_movement_is_kept():
    wave = np.r_[np.zeros(8), np.sin(np.linspace(0, np.pi, 42)) ** 2]
    poses = np.c_[np.r_[wave, wave, 0 * wave, np.zeros(9)], np.r_[np.zeros(100), wave, np.zeros(9)]]
    speeds = 14 * np.linalg.norm(np.gradient(poses, axis=0), axis=1)
    graph = make_part_graph([speeds], thumbnails=200 * poses[None])
    (frames,) = solve_assignment(graph, None, {"drop_repeats": True})
    assert np.histogram(frames, [10, 48, 60, 98, 110, 148])[0][::2].tolist() == pytest.approx(
        [33, 0, 33], abs=4
    )
    assert len(solve_assignment(graph, None)[0]) > 1.4 * len(frames)


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 60), st.floats(0, 1))
def test_plan_is_monotonic_and_respects_sync_points(seed, count, frames, fraction):
    random, length = np.random.default_rng(seed), max(1, round(fraction * frames))
    speeds = (
        random.random((count, frames))
        * np.repeat(random.random((count, 6)) < 0.5, 10, 1)[:, :frames]
    )
    contacts = {(k, k + 1): random.random(frames) < random.random() ** 3 for k in range(count - 1)}
    plan = solve_assignment(make_part_graph(speeds, contacts), length)
    assert plan.shape == (count, length)
    assert (np.diff(plan) > 0).all()
    for pair, flags in contacts.items():
        assert np.array_equal(*flags.cumsum()[plan[list(pair)]])
