from fractions import Fraction

import PIL.Image
import pytest

from nodeflow_nodes.media import read
from support.synthetic_media import (
    QUADRANT_ALPHAS,
    decode_number,
    draw_pattern,
    sample_quadrants,
)


@pytest.mark.parametrize("name", ["a.webp", "a.avif"])
def test_animation_has_every_frame_with_its_time_and_alpha(tmp_path, name):
    first, *others = (PIL.Image.fromarray(draw_pattern(index, alpha=True)) for index in range(30))
    durations = [100, 300] + [100] * 28
    first.save(tmp_path / name, save_all=True, append_images=others, duration=durations, speed=10)
    clip = read(path=tmp_path / name)
    assert (len(clip), clip.timeline.rate, clip.timeline.seconds(2)) == (30, 10, Fraction(2, 5))
    indices = [0, 1, 29, 3, 2, 4]
    assert [decode_number(clip[index]) for index in indices] == indices
    assert sample_quadrants(clip[1])[:, 3] == pytest.approx(QUADRANT_ALPHAS, abs=3)
