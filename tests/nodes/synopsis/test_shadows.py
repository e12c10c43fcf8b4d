import cv2
import numpy as np

from nodeflow import Clip, Part, Parts, Plan
from support.articulated_body import BACKGROUND, analyse_parts, render_synopsis


def render_frame(first_x, second_x, *, has_zone):
    """Two cut-outs, each with a shadow on its right."""
    image, parts = BACKGROUND.copy(), []
    for name, x, y in ("first", first_x, 20), ("second", second_x, 90):
        image[y : y + 30, x + 14 : x + 34] = 0.7 * image[y : y + 30, x + 14 : x + 34]
        image[y : y + 30, x : x + 14] = 220, 30, 30
        matte = cv2.rectangle(
            np.zeros(image.shape[:2], np.uint8), (x, y), (x + 13, y + 29), 255, -1
        )
        parts.append(Part(name, matte))
    zone = Part("frame", np.full(image.shape[:2], 255, np.uint8), is_zone=True)
    return Parts(image, (*parts, zone) if has_zone else tuple(parts))


def test_shadow_is_retimed_with_its_cut_out():
    for has_zone in False, True:
        parts = Clip.of([render_frame(x, x, has_zone=has_zone) for x in range(4, 150, 6)])
        names = tuple(part.name for part in parts[0].parts)
        plan = Plan(names, np.array([[2], [20], [10]])[: len(names)])
        (image,) = render_synopsis(parts, analyse_parts(parts), plan)
        error = cv2.absdiff(image, render_frame(16, 124, has_zone=has_zone).image).max(2)
        assert np.count_nonzero(error > 20) < 60  # One shadow has 600 pixels.
