"""Detection of a static camera."""

from nodeflow import Clip, Image, node
from nodeflow_nodes.shots.stillness import StaticViewTest


@node(output="at_rest", keywords=("locked off", "stationary", "fixed camera"))
def detect_rest(keyframes: Clip[Image]) -> bool:
    """Detects a static camera, such as a webcam or tripod camera, from the top and side regions.

    In front of a textureless wall, almost all features are on the foreground, whose motion would
    be attributed to the camera. This test therefore uses intensities: the median of
    `|I - I_0| / |grad I_0|` over the edges in those regions must be below a third of a pixel,
    horizontally and vertically, in every keyframe.

    Args:
        keyframes: The keyframe images.
    """
    test = StaticViewTest(keyframes[0])
    return all(test.is_static(keyframes[index]) for index in range(1, len(keyframes)))
