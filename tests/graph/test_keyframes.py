from typing import Annotated

import pytest
from annotated_types import Gt

from nodeflow import Colour, InputError, Point, Range
from nodeflow.graph.easing import compute_progress, get_handles
from nodeflow.graph.keyframes import Keyframes
from nodeflow.graph.yaml_tree import parse_yaml
from nodeflow.sdk.settings import Setting

OVERSHOOT = "[0.333333, 2, 0.666667, 2]"  # Evaluates to 1.625 at the interval's midpoint.


def parse_keyframes(keyframes, ease, hint=float):
    raw = parse_yaml(f"{{keyframes: {keyframes}, ease: {ease}}}", "test").root
    return Keyframes.parse(raw, Setting("amount", hint))


@pytest.mark.parametrize(
    ("ease", "expected"),
    [
        ("linear", [8, 24, 8]),
        ("smooth", [5, 27, 5]),
        ("hold", [0, 32, 0]),
        ("{0: hold, 8: smooth}", [0, 24, 5]),
    ],
)
def test_ease_applies_to_all_segments_or_to_the_one_after_its_keyframe(ease, expected):
    keyframes = parse_keyframes("{0: 0, 4: 32, 8: 0, 12: 32}", ease)
    assert [keyframes.get_value(frame) for frame in (1, 5, 9)] == expected
    assert [keyframes.get_value(frame) for frame in (0, 4, 8, 12, 99)] == [0, 32, 0, 32, 32]


def test_bezier_ease_passes_through_its_parametric_midpoint():
    # At t = 0.5, a coordinate is (3 * first + 3 * second + 1) / 8.
    keyframes = parse_keyframes("{0: 0, 80: 8}", "[0.2, 0.9, 0.4, 1]")
    assert keyframes.get_value(28) == pytest.approx(6.7)


@pytest.mark.parametrize("name", ["linear", "smooth"])
def test_handles_of_named_ease_produce_same_curve(name):
    assert compute_progress(get_handles(name), 0.3) == pytest.approx(compute_progress(name, 0.3))


@pytest.mark.parametrize(
    ("hint", "keyframes", "expected"),
    [
        (float, "{0: 0, 2: 8}", 13),
        (Annotated[float, Range(0, 10)], "{0: 0, 2: 8}", 10),
        (Annotated[float, Gt(0)], "{0: 9, 2: 1}", 1),
        (Point, "{0: [0, 8], 2: [8, 0]}", (13, -5)),
        (Colour, "{0: [0, 200, 0], 2: [200, 0, 80]}", (255, 0, 130)),
    ],
)
def test_overshoot_stays_within_constraints_of_setting(hint, keyframes, expected):
    value = parse_keyframes(keyframes, OVERSHOOT, hint).get_value(1)
    assert value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("ease", "message"),
    [
        ("bouncy", "Choose from: linear, smooth, hold"),
        ("[0.5, 1]", r"\[x1, y1, x2, y2\]"),
        ("[1.5, 0, 1, 1]", "x1 and x2 must be from 0 to 1"),
        ("{3: hold}", "frame 3, which has no keyframe"),
    ],
)
def test_invalid_ease_is_rejected(ease, message):
    with pytest.raises(InputError, match=message):
        parse_keyframes("{0: 0, 4: 1}", ease)
