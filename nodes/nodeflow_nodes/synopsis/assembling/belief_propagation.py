"""Equations 6 to 8: loopy belief propagation, in the log domain."""

from collections.abc import Iterable
from typing import Annotated

import numpy as np

from nodeflow import AssemblyProblem, Plan, Range, node

_REFINEMENT_PASS_COUNT = 3  # Each pass solves every part again with the others fixed.


@node(keywords=("solver", "belief propagation"))
def lbp_assembler(problem: AssemblyProblem, *, rounds: Annotated[int, Range(0, 100)] = 5) -> Plan:
    """Chooses each part's frames by loopy belief propagation (equations 6 to 8).

    It uses min-sum messages instead of the paper's sum-product, because the result is one optimal
    plan. The best belief of each node (equation 7) could violate the frame order, so each part's
    chain is decoded as a whole.

    Args:
        problem: From `assembly_problem`.
        rounds: The number of iterations of message passing between parts.
    """
    part_count, length, candidate_count = problem.unary.shape
    messages = np.zeros((len(problem.pairs), 2, length, candidate_count), np.float32)
    for _ in range(rounds if problem.pairs else 0):
        beliefs = _compute_beliefs(problem, messages)
        for p, (first, second) in enumerate(problem.pairs):
            to_first = (problem.spatial[p] + (beliefs[second] - messages[p, 1])[:, None]).min(2)
            to_second = (problem.spatial[p] + (beliefs[first] - messages[p, 0])[..., None]).min(1)
            updated = np.array([to_first, to_second])
            # A damping factor of 1/2 prevents oscillation.
            messages[p] += (updated - updated.min(2, keepdims=True) - messages[p]) / 2

    scheduled = dict(enumerate(np.full((part_count, length), candidate_count // 2)))
    solutions = [_decode_chains(problem, messages, initial) for initial in ({}, scheduled)]
    return problem.plan(min(solutions, key=problem.cost))


def _compute_beliefs(problem: AssemblyProblem, messages: np.ndarray) -> np.ndarray:
    """Computes equation 8 by passing messages (equation 6) both ways along every part's chain."""
    local = problem.unary.astype(float)
    for pair, incoming in zip(problem.pairs, messages, strict=True):
        local[list(pair)] += incoming
    forward, backward = local.copy(), local.copy()
    for i in range(local.shape[1] - 1):
        forward[:, i + 1] += (problem.temporal[:, i] + forward[:, i, :, None]).min(1)
        backward[:, -i - 2] += (problem.temporal[:, -i - 1] + backward[:, -i - 1, None]).min(2)
    beliefs = forward + backward - local
    return np.asarray(beliefs - beliefs.min(2, keepdims=True), np.float32)


def _decode_chains(
    problem: AssemblyProblem, messages: np.ndarray, paths: dict[int, np.ndarray]
) -> np.ndarray:
    """Solves the parts in sequence, from the current `paths` and the other parts' messages."""
    part_count, length, _ = problem.unary.shape
    stale_parts = set(range(part_count))
    for k in list(range(part_count)) * _REFINEMENT_PASS_COUNT:
        if k not in stale_parts:
            continue
        stale_parts.remove(k)
        costs, neighbours = problem.unary[k].astype(float), set()
        for other, spatial, message in _iterate_edges(problem, messages, k):
            costs += spatial[np.arange(length), :, paths[other]] if other in paths else message
            neighbours.add(other)
        path = _find_viterbi_path(costs, problem.temporal[k])
        if k not in paths or (path != paths[k]).any():
            paths[k] = path
            stale_parts |= neighbours
    return np.array([paths[k] for k in range(part_count)])


def _iterate_edges(
    problem: AssemblyProblem, messages: np.ndarray, part: int
) -> Iterable[tuple[int, np.ndarray, np.ndarray]]:
    """Yields each neighbour, the pairwise costs with `part` on axis 1, and the incoming message."""
    for p, (first, second) in enumerate(problem.pairs):
        if part == first:
            yield second, problem.spatial[p], messages[p, 0]
        elif part == second:
            yield first, problem.spatial[p].swapaxes(1, 2), messages[p, 1]


def _find_viterbi_path(costs: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """Returns the minimum-cost path through the M x W `costs`, which it overwrites."""
    for i in range(len(transitions)):
        costs[i + 1] += (transitions[i] + costs[i, :, None]).min(0)
    path = [costs[-1].argmin()]
    for i in reversed(range(len(transitions))):
        path.append((costs[i] + transitions[i, :, path[-1]]).argmin())
    return np.array(path[::-1])
