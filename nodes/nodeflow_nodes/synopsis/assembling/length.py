"""Parsing of the requested synopsis length."""

import re

from nodeflow import Clip, Image, InputError, node


@node(output="length", keywords=("duration",))
def synopsis_length(video: Clip[Image], *, length: str) -> int:
    """Converts a length to a frame count, and checks it against the source.

    Args:
        video: The source clip.
        length: A frame count (120), seconds (4s) or a percentage of the source (30%).
    """
    match = re.fullmatch(r"\s*(?:(\d{1,9})|(\d{0,9}\.?\d{1,17})\s*(s|%))\s*", length.lower())
    if not match:
        raise InputError(
            "'length' is invalid: expected a frame count (120), seconds (4.5s) or a percentage of "
            f"the source (30%), got '{length}'."
        )
    source_count, seconds = len(video), float(video.timeline.seconds(len(video)))
    frames_per_unit = source_count / seconds if match[3] == "s" else source_count / 100
    frame_count = int(match[1]) if match[1] else round(float(match[2]) * frames_per_unit)
    if not 1 <= frame_count <= source_count:
        raise InputError(
            f"'length' is out of range: expected from 1 frame to the source's {source_count} "
            f"({seconds:.1f}s), got {length}, which is {frame_count} frames."
        )
    return frame_count
