"""Equations 1 and 3: the Markov random field over parts and output frames."""

from collections import defaultdict
from typing import Annotated, Literal

import numpy as np

from nodeflow import AssemblyProblem, Range, node
from nodeflow_nodes.synopsis.analysis.part_graph import PartGraph
from nodeflow_nodes.synopsis.assembling.energy_terms import (
    compute_chronological_term,
    compute_compatibility_term,
    compute_importance_term,
    compute_synchronization_term,
)
from nodeflow_nodes.synopsis.assembling.schedule import Schedule

# A tie-breaking offset, in output frames. It makes parts that are synchronized at a frame's centre
# round to the same index.
_TIE_OFFSET = 1e-3


@node(output="problem", keywords=("MRF", "Markov random field", "energy"))
def assembly_problem(
    schedule: Schedule,
    movements: PartGraph,
    *,
    centre: Literal["motion", "uniform"] = "motion",
    spread: Annotated[float, Range(0.1, 100)] = 1.5,
    jitter: Annotated[float, Range(0.05, 100)] = 0.3,
    reach: Annotated[int, Range(1, 40)] = 8,
    importance: bool = True,
    compatibility: bool = True,
    chronology: bool = True,
) -> AssemblyProblem:
    """Builds the costs of each source frame for each part and output frame (equations 1 to 5).

    Args:
        schedule: From `schedule_parts`.
        movements: The part graph, from `part_graph`.
        centre: The mean of equation 2. `motion` follows the part's schedule. `uniform` is evenly
            spaced through the source as in the paper, which is close to a fast-forward.
        spread: The position sigma of equation 2, in output frames.
        jitter: The step sigma of equation 5, in output frames.
        reach: The search radius, in source frames on each side of the expected one.
        importance: Prefer frames in which a part moves. Disable a term to reproduce figure 7.
        compatibility: Prefer matching boundaries, and keep parts synchronized while in contact.
        chronology: Keep each part's frames in strictly increasing order.
    """
    durations, length = schedule.durations, schedule.length
    if centre == "uniform":
        durations = np.full_like(durations, length / durations.shape[1])
    candidates = np.array([_select_candidates(row, length, reach) for row in durations])
    parts = np.arange(len(durations))[:, None, None]
    times = (durations.cumsum(1) - durations / 2 - 0.5).astype(np.float32)[parts, candidates]
    weights = np.minimum(schedule.importance, 1) if importance else np.ones_like(durations)
    temporal = compute_chronological_term(candidates, times, jitter)
    if not chronology:
        temporal[:] = 0

    shape = (length, 2 * reach + 1, 2 * reach + 1)
    spatial: dict[tuple[int, int], np.ndarray] = defaultdict(lambda: np.zeros(shape, np.float32))
    for joint in movements.joints if compatibility else ():
        pair = min(joint.part, joint.parent), max(joint.part, joint.parent)
        spatial[pair] += compute_compatibility_term(joint.curves, *candidates[list(pair)])
    for pair, sync_points in schedule.sync_points.items() if compatibility else ():
        spatial[pair] += compute_synchronization_term(sync_points, *candidates[list(pair)])
    return AssemblyProblem(
        movements.names,
        candidates,
        compute_importance_term(weights[parts, candidates], times, spread),
        temporal,
        tuple(spatial),
        np.array(list(spatial.values()), np.float32).reshape(-1, *shape),
    )


def _select_candidates(durations: np.ndarray, length: int, radius: int) -> np.ndarray:
    """Returns M x W source frames around the one scheduled at the centre of each output frame."""
    frames, output_indices = np.flatnonzero(durations), np.arange(length)
    centres = np.searchsorted(durations[frames].cumsum(), output_indices + 0.5 + _TIE_OFFSET)
    skipped_counts = np.maximum.accumulate(centres - output_indices).clip(0, len(frames) - length)
    window = (skipped_counts + output_indices)[:, None] + np.arange(-radius, radius + 1)
    return np.asarray(frames[window.clip(0, len(frames) - 1)], np.int32)
