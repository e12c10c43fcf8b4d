"""The background without the cut-outs (section 4.1, figure 3b)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nodeflow import Clip, Image, LazyRange, Parts, Plate, Range, node, progress
from nodeflow_nodes.shots.types import SINGLE_SHOT, Shots
from nodeflow_nodes.synopsis.background_estimation import estimate_background
from nodeflow_nodes.synopsis.compositing.gather import Assembled
from nodeflow_nodes.synopsis.downscale import sample_indices
from nodeflow_nodes.synopsis.masks import compute_cut_out_mask


@dataclass(frozen=True, eq=False)
class ShotPlates:
    """The clean plate of each shot, by the index of the shot's first frame."""

    plates: dict[int, Plate]


@node(keywords=("background", "temporal mode", "inpaint"))
def clean_plate(parts: Clip[Parts], *, samples: Annotated[int, Range(1, 1000)] = 40) -> Plate:
    """Estimates the background from the pixels that no cut-out covers, and inpaints the rest.

    Args:
        parts: The frames and their parts.
        samples: The number of frames to sample.
    """
    first = parts[0]
    if all(part.is_zone for part in first.parts):  # A zone contains its background.
        return Plate(first.image, np.full(first.image.shape[:2], Plate.SEEN, np.uint8))
    indices = sample_indices(len(parts), samples)

    def iterate_samples() -> Iterator[tuple[Image, np.ndarray]]:
        for done_count, index in enumerate(indices):
            progress(done_count, len(indices))
            frame = parts[index]
            yield frame.image, ~compute_cut_out_mask(frame)

    image, is_observed = estimate_background(iterate_samples())
    return Plate(image, np.where(is_observed, np.uint8(Plate.SEEN), np.uint8(Plate.COVERED)))


@node(output="plates")
def collect_plates(
    parts: Clip[Parts], plate: LazyRange[Plate], shots: Shots | None = None
) -> ShotPlates:
    """Computes a clean plate for each shot.

    Args:
        parts: The frames and their parts.
        plate: From `clean_plate`, with the same `parts`.
        shots: From `detect_shots`. Without it, the clip is one shot.
    """
    return ShotPlates({shot.start: plate(shot.frames) for shot in (shots or SINGLE_SHOT).shots})


@node
def select_plate(assembled: Assembled, plates: ShotPlates) -> Plate:
    """Outputs the clean plate of the shot that the current output frame shows.

    Args:
        assembled: From `gather_parts`.
        plates: From `collect_plates`.
    """
    return plates.plates[assembled.shot.start]
