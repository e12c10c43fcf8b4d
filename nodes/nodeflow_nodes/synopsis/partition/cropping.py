"""Removal of letterbox bars from the mattes of supplied parts."""

from dataclasses import replace

from nodeflow import Image, Parts, node
from nodeflow_nodes.imaging.resize import get_size, resample_image
from nodeflow_nodes.shots.types import Shot


@node
def crop_parts(parts: Parts, image: Image, shot: Shot) -> Parts:
    """Crops the mattes of a frame's parts to the active area of its shot.

    Args:
        parts: The full frame and its parts.
        image: The same frame, from `crop_to_active_area`.
        shot: The frame's shot.
    """
    if not any(shot.layout.margins):
        return Parts(image, parts.parts)
    full_size = get_size(parts.image)
    cropped = (
        replace(part, matte=shot.layout.crop_image(resample_image(part.matte, full_size)))
        for part in parts.parts
    )
    return Parts(image, tuple(cropped))
