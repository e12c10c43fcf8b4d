"""Labels with the source time of each part."""

from typing import Annotated

import numpy as np

from nodeflow import Clip, Image, Point, Range, Time, node
from nodeflow_nodes.image import text
from nodeflow_nodes.synopsis.provenance.regions import SourceRegions

# An upper bound for the width of a digit in the built-in font, relative to the font size.
_CHARACTER_WIDTH = 0.62
_LABEL_COLOUR = 255, 232, 64


@node(keywords=("source time", "label", "timecode"))
def draw_timestamps(
    image: Image,
    time: Time,
    regions: Clip[SourceRegions],
    *,
    enabled: bool = True,
    size: Annotated[float, Range(0.005, 0.2)] = 0.045,
) -> Image:
    """Labels each object with its time in the source.

    Args:
        image: A frame of the synopsis.
        regions: From `locate_parts`.
        enabled: Draw the labels. Otherwise the frame is unchanged.
        size: The font size, as a fraction of the frame's shorter side.
    """
    if not enabled:
        return image
    line_size = size * min(image.shape[:2]) / np.array(image.shape[1::-1])
    occupied: list[tuple[np.ndarray, np.ndarray]] = []
    for region in regions[time.index].regions:
        if region.is_background:
            continue
        label = format_timestamp(region.seconds)
        half_size = line_size * (_CHARACTER_WIDTH * len(label) / 2, 0.6)
        (left, top), (right, _) = region.polygon.min(0), region.polygon.max(0)
        centre = np.clip(((left + right) / 2, top - half_size[1]), half_size, 1 - half_size)
        while any((abs(centre - other) < half_size + half).all() for other, half in occupied):
            centre[1] += half_size[1]
        occupied.append((centre, half_size))
        position = Point(*centre.tolist())
        image = text(
            image, text=label, position=position, size=size, colour=_LABEL_COLOUR, shadow=1
        )
    return image


def format_timestamp(seconds: float) -> str:
    """Formats a time as M:SS, or as H:MM:SS from one hour."""
    minutes, whole_seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{whole_seconds:02}" if hours else f"{minutes}:{whole_seconds:02}"
