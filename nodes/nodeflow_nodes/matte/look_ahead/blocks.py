"""Divides a shot into overlapping blocks, so that look-ahead analysis uses constant memory."""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np

from nodeflow import Clip, Image, LazyRange, Matte, Time, node
from nodeflow_nodes.shots.types import Shot

_MAX_BLOCK_LENGTH = 120  # Frames per block, excluding the overlap.
# Frames of context on both sides of a block: about the range of the temporal propagation.
_OVERLAP = 12


@dataclass(frozen=True, eq=False)
class Saliency:
    """The foreground probability of one frame, estimated from the neighbouring frames.

    Attributes:
        probability: The fused estimate.
        motion: The motion cue alone.
        people: The network's cue alone, if there is a network.
    """

    probability: Matte
    motion: Matte
    people: Matte | None


@dataclass(frozen=True, eq=False)
class SaliencyBlock:
    """The saliency of all frames of a block, in order."""

    frames: tuple[Saliency, ...]


@node(output="image", keywords=("buffer", "look-ahead"))
def load_block(frames: Clip[Image]) -> Clip[Image]:
    """Loads one block of frames into memory. A longer clip is truncated to its first block.

    Args:
        frames: The downscaled frames.
    """
    return Clip.of([*islice(frames, _MAX_BLOCK_LENGTH + 2 * _OVERLAP)], frames.timeline.rate)


@node(keywords=("look-ahead", "offline"))
def select_saliency(
    image: Image, block: LazyRange[SaliencyBlock], shot: Shot, time: Time
) -> Saliency | None:
    """Selects the current frame's saliency from its block. In a live run, the output is None.

    Block boundaries depend only on the shot, so a frame's result is the same in any run.

    Args:
        image: The frame, which is used only to define the timeline.
        block: The saliency of a range of frames, from `fuse_cues`.
        shot: The frame's shot. No block crosses a cut.
    """
    end = time.timeline.length if shot.stop is None else shot.stop
    if not time.can_look_ahead or end is None or not shot.start <= time.index < end:
        return None
    block_count = math.ceil((end - shot.start) / _MAX_BLOCK_LENGTH)
    bounds = np.linspace(shot.start, end, block_count + 1).astype(int)
    block_index = bounds.searchsorted(time.index, "right") - 1
    start = max(shot.start, int(bounds[block_index]) - _OVERLAP)
    frames = block(range(start, min(end, int(bounds[block_index + 1]) + _OVERLAP))).frames
    return frames[min(time.index - start, len(frames) - 1)]
