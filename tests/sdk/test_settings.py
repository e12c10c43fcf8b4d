"""Tests the parsing of setting values."""

import subprocess
import sys
from typing import Literal

import pytest

from nodeflow import Colour, Destination, InputError, Point, Stroke, Strokes
from nodeflow.sdk.settings import Setting


@pytest.mark.parametrize(
    ("hint", "raw_value", "expected"),
    [
        (bool, "no", False),
        (bool, "on", True),
        (str, "no", "no"),
        (float, "1e-3", 0.001),
        (int, "010", 10),
        (str, "16:9", "16:9"),
        (Literal[1, 2], "2", 2),
        (int | None, "null", None),
        (Destination | None, "null", "null"),
        (Colour, "#00ff00", (0, 255, 0)),
        (Colour, ["1", "2", "3"], (1, 2, 3)),
        (Point, ["0.5", "1"], Point(0.5, 1)),
        (Strokes, [{"frame": "2", "points": [["0", "1"]]}], (Stroke(2, (Point(0, 1),)),)),
    ],
)
def test_setting_parses_text_by_declared_type(hint, raw_value, expected):
    assert Setting("x", hint).parse_value(raw_value) == expected


@pytest.mark.parametrize(
    ("hint", "raw_value"), [(int, "1:30"), (float, "nan"), (Colour, "blurple")]
)
def test_setting_rejects_text_invalid_for_declared_type(hint, raw_value):
    with pytest.raises(InputError, match=f"'x' cannot be '{raw_value}'"):
        Setting("x", hint).parse_value(raw_value)


def test_setting_parses_and_validates_dataclass():
    setting = Setting("line", Stroke)
    assert setting.parse_value({"frame": "3", "points": [["0", "1"]]}) == Stroke(3, ((0, 1),))
    with pytest.raises(InputError, match="finite"):
        setting.parse_value({"frame": "3", "points": [], "radius": "nan"})


def test_setting_parses_after_qt_import():
    script = (
        "from nodeflow.sdk.settings import *; import PySide6; Setting('a', int).parse_value('1')"
    )
    assert subprocess.call([sys.executable, "-c", script]) == 0
