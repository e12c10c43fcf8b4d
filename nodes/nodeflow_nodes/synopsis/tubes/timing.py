"""Chooses the frames of each tube, the length of the synopsis, and where each tube starts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np

from nodeflow import Plan, Range, node
from nodeflow_nodes.imaging.morphology import dilate_mask
from nodeflow_nodes.imaging.resize import resample_image
from nodeflow_nodes.synopsis.analysis.part_graph import PartGraph
from nodeflow_nodes.synopsis.assembling.assembly_problem import assembly_problem
from nodeflow_nodes.synopsis.assembling.belief_propagation import lbp_assembler
from nodeflow_nodes.synopsis.assembling.schedule import check_frame_ranges, schedule_parts
from nodeflow_nodes.synopsis.tubes.packing import TubePacker
from nodeflow_nodes.synopsis.tubes.types import (
    TubeGroup,
    TubePlan,
    Tubes,
    TubeTiming,
    TubeTrack,
    draw_contours,
)

# The size in cells of the grid on which collisions are measured, and its supersampling factor.
_GRID_SIZE, _SUPERSAMPLING = (48, 27), 4
# A tube is paused while its speed is below this fraction of its typical speed.
_MAX_PAUSE_SPEED_RATIO = 0.1
_PAUSE_MARGIN = 4  # Frames that are kept at each end of a pause.
# The minimum fraction of paused frames in a tube. Below it, the pauses are not removed.
_MIN_PAUSE_FRACTION = 0.25
_EMPTY_SHOT_LENGTH = 12  # The output length of a shot that has no tubes, in frames.
# The maximum tube density, relative to that at the default length. Above it, the tubes are sped up.
_MAX_CROWDING = 2


@node(output="timing", keywords=("retime", "collision", "objects", "overlap"))
def time_tubes(
    tubes: Tubes | None,
    *,
    pace: Annotated[float, Range(0.1, 10)] = 1.0,
    together: tuple[tuple[int, int], ...] = (),
    keep_turns: bool = False,
    overlap: Annotated[float, Range(0, 1)] = 0.1,
) -> TubeTiming:
    """Removes the tubes' pauses, and finds the shortest length at which they all stay visible.

    Args:
        tubes: From `find_tubes`.
        pace: The speed factor. Tubes are never slowed down.
        together: Ranges of source frames. The tubes in one range keep their relative timing.
        keep_turns: Preserve the order of events: all tubes keep their relative timing.
        overlap: The largest fraction of a tube, summed over its frames, that may overlap others.
    """
    if tubes is None or not tubes.tubes:
        return TubeTiming((), ())
    check_frame_ranges(together, tubes.length)
    shot_groups, shot_lengths = [], []
    for frames in tubes.shot_ranges:
        ranges = [(frames.start, frames.stop)] if keep_turns else together
        groups = [_remove_pauses(group, pace) for group in _group_tubes(tubes, frames, ranges)]
        length = _make_packer(tubes, groups).find_min_length(overlap) if groups else 0
        shot_groups.append(tuple(groups))
        shot_lengths.append(min(len(frames), length or _EMPTY_SHOT_LENGTH))
    return TubeTiming(tuple(shot_groups), tuple(shot_lengths))


@node(output="tube_plan", keywords=("schedule", "time shift", "collision", "objects"))
def place_tubes(plan: Plan, tubes: Tubes | None, timing: TubeTiming | None) -> TubePlan:
    """Shifts each tube in time, with few collisions, and in source order where that is free.

    A tube that is longer than its shot's synopsis is shortened by the assembler.

    Args:
        plan: From `select_plan`. It determines the output frames of each shot.
        tubes: From `find_tubes`.
        timing: From `time_tubes`. Without it, that node's defaults apply.
    """
    if tubes is None:
        return TubePlan(())
    timing = timing or time_tubes(tubes)
    shot_indices = np.array([tubes.shots.get_shot_index(int(f)) for f in np.median(plan.frames, 0)])
    tracks = []
    for shot_index, groups in enumerate(timing.shot_groups):
        output_indices = np.flatnonzero(shot_indices == shot_index)
        if not (groups and (length := len(output_indices))):
            continue
        scale = min(1, _MAX_CROWDING * length / timing.shot_lengths[shot_index])
        shortened = [_shorten_group(g, min(length, round(scale * len(g.frames)))) for g in groups]
        starts = _make_packer(tubes, shortened).find_start_frames(length)[0] + output_indices[0]
        for group, start in zip(shortened, starts.tolist(), strict=True):
            for index in group.tube_indices:
                tube = tubes.tubes[index]
                first, stop = group.frames.searchsorted([tube.frames[0], tube.frames[-1] + 1])
                tracks.append(
                    TubeTrack(index, tube.name, start + int(first), group.frames[first:stop])
                )
    return TubePlan(tuple(sorted(tracks, key=lambda track: track.tube_index)))


def _group_tubes(
    tubes: Tubes, shot_frames: range, ranges: Sequence[tuple[int, int]]
) -> list[TubeGroup]:
    """Returns one group per tube of a shot. Tubes that overlap the same range share a group."""
    extents = {
        index: tube.frames[[0, -1]]
        for index, tube in enumerate(tubes.tubes)
        if int(tube.frames[0]) in shot_frames
    }
    labels = {index: index for index in extents}
    for start, stop in ranges:
        merged = {
            labels[k] for k, (first, last) in extents.items() if first <= stop and start <= last
        }
        labels = {k: min(merged) if label in merged else label for k, label in labels.items()}
    members: dict[int, list[int]] = {}
    for index, label in labels.items():
        members.setdefault(label, []).append(index)
    groups = []
    for indices in members.values():
        member_tubes = [tubes.tubes[index] for index in indices]
        all_frames = np.concatenate([tube.frames for tube in member_tubes])
        frames, positions = np.unique(all_frames, return_inverse=True)
        speeds = np.bincount(positions, np.concatenate([tube.speeds for tube in member_tubes]))
        groups.append(TubeGroup(tuple(indices), frames, speeds))
    return groups


def _remove_pauses(group: TubeGroup, pace: float) -> TubeGroup:
    typical_speed = np.average(group.speeds, weights=group.speeds + 1e-12)
    is_moving = group.speeds >= _MAX_PAUSE_SPEED_RATIO * typical_speed
    length = int(np.count_nonzero(dilate_mask(is_moving[None], _PAUSE_MARGIN, 0)))
    if length > (1 - _MIN_PAUSE_FRACTION) * len(group.frames):
        length = len(group.frames)
    return _shorten_group(group, round(length / pace))


def _shorten_group(group: TubeGroup, length: int) -> TubeGroup:
    """Shortens `group` with the assembler, which removes pauses before it increases speed."""
    if length >= len(group.frames):
        return group
    thumbnails = np.zeros((1, len(group.frames), 0), np.uint8)
    movements = PartGraph(("tube",), group.speeds[None], np.zeros(1), (), (), {}, thumbnails, 0)
    schedule = schedule_parts(max(1, length), movements)
    (positions,) = lbp_assembler(assembly_problem(schedule, movements)).frames
    return replace(group, frames=group.frames[positions], speeds=group.speeds[positions])


def _make_packer(tubes: Tubes, groups: Sequence[TubeGroup]) -> TubePacker:
    size = [_SUPERSAMPLING * side for side in _GRID_SIZE]

    def compute_occupancy(group: TubeGroup) -> np.ndarray:
        occupancy = np.zeros((len(group.frames), np.prod(_GRID_SIZE)), np.float32)
        for tube in (tubes.tubes[index] for index in group.tube_indices):
            for row in range(*group.frames.searchsorted([tube.frames[0], tube.frames[-1] + 1])):
                matte = draw_contours(tube.get_contours(group.frames[row]), size)
                occupancy[row] += resample_image(matte, _GRID_SIZE).ravel() / np.float32(255)
        return occupancy

    return TubePacker(list(map(compute_occupancy, groups)))
