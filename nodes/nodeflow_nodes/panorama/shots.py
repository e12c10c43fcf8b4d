"""Selection of one panorama for a clip that has several shots."""

from nodeflow import Clip, Image, LazyRange, Panorama, node
from nodeflow_nodes.shots.types import Shots


@node(keywords=("scene", "cut"))
def select_main_panorama(
    frames: Clip[Image], panorama: LazyRange[Panorama], shots: Shots | None = None
) -> Panorama:
    """Returns the panorama of the longest shot, for nodes that need one for the whole clip.

    Args:
        frames: The input clip.
        panorama: The panorama that is built from a range of the clip's frames.
        shots: The output of `detect_shots`. Without it, all frames are used.
    """
    return panorama(shots.longest.frames if shots else None)
