"""The output timeline: the source frames that each output frame needs."""

from dataclasses import dataclass

import numpy as np

from nodeflow import Clip, Image, Parts, Plan, Timeline, node, warn
from nodeflow_nodes.shots.types import SINGLE_SHOT, Layout, Shot, Shots

_MAX_RATE_DENOMINATOR = 1001  # The denominator of the NTSC frame rates.


@dataclass(frozen=True, eq=False)
class Assembled:
    """The source material of one output frame.

    Attributes:
        frames: For each part, the index of its source frame.
        sources: For each part, that frame.
        shot: The shot that these frames belong to.
        full_frame: If the shot has bars or overlays, a source frame that still shows them.
    """

    frames: tuple[int, ...]
    sources: tuple[Parts, ...]
    shot: Shot = SINGLE_SHOT.shots[0]
    full_frame: Image | None = None


@node(keywords=("retime", "time remap"))
def gather_parts(
    plan: Plan, parts: Clip[Parts], video: Clip[Image] | None = None, shots: Shots | None = None
) -> Clip[Assembled]:
    """Fetches the source frame of each part, for each frame of the synopsis.

    Args:
        plan: From an assembler.
        parts: The source's frames and their parts.
        video: The source with its bars and overlays, which the synopsis then keeps.
        shots: From `detect_shots`. Without it, the clip is one shot.
    """
    source = parts.timeline
    if source.sound:
        warn(
            "The synopsis is silent: the source's audio is omitted, because every part is retimed "
            "separately."
        )

    def gather_frame(index: int) -> Assembled:
        # If a solver assigns a part to another shot, its frame is clamped to the current shot.
        shot = (shots or SINGLE_SHOT).get_shot(int(np.median(plan.frames[:, index])))
        last_index = (shot.stop or len(parts)) - 1
        frames = tuple(plan.frames[:, index].clip(shot.start, last_index).tolist())
        full_frame = video[frames[0]] if video and shot.layout != Layout() else None
        sources = {frame: parts[frame] for frame in sorted(set(frames))}
        return Assembled(frames, tuple(sources[frame] for frame in frames), shot, full_frame)

    rate = len(parts) / source.seconds(len(parts)) if source.times else source.rate
    timeline = Timeline(
        plan.frames.shape[1],
        rate.limit_denominator(_MAX_RATE_DENOMINATOR),
        bit_depth=source.bit_depth,
    )
    return Clip(gather_frame, timeline)
