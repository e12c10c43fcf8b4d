from pathlib import Path

import numpy as np
import pytest

from nodeflow import InputError, Parts, Point, RotoCurve, Time, read_roto, write_roto
from nodeflow_nodes.synopsis import follow_curves, matte_curves, read_parts
from support.articulated_body import COLOURS, SyntheticBody

FORMAT_1 = Path(__file__).with_name("format-1.roto.json")
TEXT = FORMAT_1.read_text(encoding="utf-8")
SCENE = SyntheticBody(drift=12)


def compute_roto_parts(curves, frames):
    tracks = follow_curves(SCENE.video, read_parts(SCENE.video, curves=curves).roto_keyframes)
    return [matte_curves(Parts(SCENE.video[n]), Time(n), tracks).parts for n in frames]


def measure_iou(part, frame):
    expected = SCENE.parts[frame].parts[list(COLOURS).index(part.name)].matte > 127
    return (expected & (part.matte > 127)).sum() / (expected | (part.matte > 127)).sum()


def test_approximate_curves_on_every_25th_frame_segment_parts():
    frames = range(0, 60, 3)
    frame_parts = compute_roto_parts(
        sum((SCENE.make_curves(name, [0, 25, 50]) for name in COLOURS), ()), frames
    )
    scores = [
        [measure_iou(part, n) for part in parts]
        for n, parts in zip(frames, frame_parts, strict=True)
    ]
    assert np.mean(scores, 0).min() > 0.9


def test_curve_is_tracked_backwards_to_first_frame():
    ((part,),) = compute_roto_parts(SCENE.make_curves("left", [15]), [2])
    assert measure_iou(part, 2) > 0.8


def test_empty_curve_hides_part_until_next_keyframe():
    curves = (*SCENE.make_curves("body", [0, 40]), RotoCurve("body", 20, ()))
    assert [p.matte.any() for (p,) in compute_roto_parts(curves, [19, 20, 39, 40])] == [1, 0, 0, 1]


def test_curve_outside_frame_produces_empty_matte():
    corners = Point(1.5, 1.5), Point(1.9, 1.5), Point(1.9, 1.9)
    assert not compute_roto_parts((RotoCurve("away", 3, corners),), [5])[0][0].matte.any()


def test_format_1_round_trips(tmp_path):
    curves = read_roto(FORMAT_1)
    assert [(c.part, c.frame, len(c.points)) for c in curves] == [
        ("left arm", 0, 4),
        ("left arm", 25, 0),
        ("tête", 10, 3),
    ]
    assert curves[2].points[1] == Point(x=0.55, y=0.1)
    write_roto(tmp_path / "again.json", curves)
    assert read_roto(tmp_path / "again.json") == curves


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encodings_parse_identically(tmp_path, encoding):
    (tmp_path / "roto.json").write_text(TEXT, encoding, newline="\r\n")
    assert read_roto(tmp_path / "roto.json") == read_roto(FORMAT_1)


@pytest.mark.parametrize("name", [" left arm ", "left\xa0arm", "left arm\\u0000"])
def test_part_names_are_normalized(tmp_path, name):
    text = TEXT.replace("left arm", name, 1).replace("ê", "e\u0302")
    (tmp_path / "roto.json").write_text(text, "utf-8")
    assert read_roto(tmp_path / "roto.json") == read_roto(FORMAT_1)


def test_oversized_file_is_rejected(tmp_path):
    with (tmp_path / "roto.json").open("wb") as file:
        file.truncate(32 * 2**20 + 1)
    with pytest.raises(InputError, match="at most 32 MB"):
        read_roto(tmp_path / "roto.json")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"roto": 1', '"roto": 2', "format 2"),
        ('"roto": 1, ', "", "not a roto file"),
        ('"curves"', '"curve"', "not a roto file"),
        ('"roto": 1', '"roto": 1, "fps": 30', '"fps" is unknown'),
        ("[]},", "[]}", r"json:4: invalid JSON"),
        ('"frame": 25', '"frame": 25, "frame": 26', '"frame" is repeated'),
        ('"frame": 25', '"frame": 0', "2 curves on frame 0"),
        ('"frame": 25', '"frame": 2.5', "frame"),
        ('"frame": 25', '"frame": -1', "negative 'frame': expected an index of at least 0"),
        ('"points": []', '"point": []', "points"),
        ("[0.5, 0.3]", "[320, 240]", "from 0 to 1"),
        ("[0.5, 0.3]", "[NaN, 0.3]", r"curves\[2\].points\[2\]\[0\]: .* finite"),
        (", [0.5, 0.3]", "", "3 to 10000 points"),
        ("[0.5, 0.3]", "[0.5, 0.3], " * 10_000 + "[0, 0]", "3 to 10000 points"),
        (TEXT, "[" * 100_000, "not a roto file"),
    ],
    ids=lambda text: text[:20],
)
def test_invalid_file_reports_cause(tmp_path, old, new, message):
    (tmp_path / "roto.json").write_text(TEXT.replace(old, new), "utf-8")
    with pytest.raises(InputError, match=message):
        read_roto(tmp_path / "roto.json")


def test_drawn_curves_override_file_and_are_checked_against_clip():
    (drawn,) = SCENE.make_curves("left", [10])
    corrected = RotoCurve("tête", 10, drawn.points)
    curves = read_parts(SCENE.video, path=str(FORMAT_1), curves=(corrected,)).roto_keyframes.curves
    assert curves == (*read_roto(FORMAT_1)[:2], corrected)
    with pytest.raises(InputError, match="frame 25, but the clip's frames are 0 to 19"):
        read_parts(SCENE.video.select(range(20)), path=str(FORMAT_1))
