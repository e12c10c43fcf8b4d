"""Tests of `--select` and `--exclude`, and of a method from a plugin."""

import shlex

import cv2
import numpy as np
import pytest

import nodeflow
from nodeflow import Clip, InputError, ObjectMasks, Prompt, Selection, Time, Timeline
from nodeflow.plugins.registry import get_installed_registry
from nodeflow_nodes.matte import (
    FollowObjects,
    collect_masks,
    extract_object,
    mark_objects,
    track_objects,
)
from nodeflow_nodes.matte.selection.objects import FrameObjects
from nodeflow_nodes.media import save
from nodeflow_nodes.shots.types import Layout, Shot, Shots

WIDTH, HEIGHT, LENGTH = 192, 108, 24
RED, BLUE = (230, 50, 40), (40, 70, 230)
PILLAR = np.s_[:, 80:112]

PLUGIN_SOURCE = """
import numpy as np
import nodeflow as nf

@nf.node
def segment_red(
    frames: nf.Clip[nf.Image], selection: nf.Selection | None = None, *, interval: int = 4
) -> nf.ObjectMasks:
    masks = nf.ObjectMasks()
    channel = 2 if selection else 0
    for index in range(0, len(frames), interval):
        masks.add_labels(index, frames[index][1::3, 1::3, channel] > 180)
    return masks

@nf.hookimpl
def nodeflow_methods():
    yield nf.Method("red", "segment_red")
"""


def get_centres(index):
    return {RED: (30 + 5 * index, 30), BLUE: (160 - 5 * index, 80)}


def create_prompt(index, colour, radius=0):
    x, y = get_centres(index)[colour]
    corners = np.array([x - radius, y - radius, x + radius, y + radius]) / ((WIDTH, HEIGHT) * 2)
    return Prompt.from_text(f"{index}:{','.join(map(str, corners))}")


def render_moving_discs(*, has_pillar=False):
    """Returns frames with two discs that move in opposite directions, and each disc's masks."""
    rng = np.random.default_rng(0)
    tiles = rng.integers((60, 90, 60), (120, 170, 120), (14, 24, 3), np.uint8)
    background = cv2.resize(tiles, (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST)
    frames = np.array([background] * LENGTH)
    masks = {colour: np.zeros(frames.shape[:3], np.uint8) for colour in (RED, BLUE)}
    for index in range(LENGTH):
        for colour, centre in get_centres(index).items():
            mask = cv2.circle(masks[colour][index], centre, 12, 255, -1)
            if has_pillar:
                mask[PILLAR] = 0
            frames[index][mask > 0] = colour
    return frames, masks


def measure_iou(actual, expected):
    actual, expected = np.array(list(actual)) > 127, np.array(expected) > 127
    return (actual & expected).sum() / (actual | expected).sum()


def track_discs(frames, automatic, guide, shots=None):
    masks = track_objects(Clip.of(frames), collect_masks(Clip.of(automatic)), guide, shots)
    return np.array([masks.get_labels(index) for index in range(len(frames))]), masks.confidences


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    directory = tmp_path_factory.mktemp("discs")
    frames, masks = render_moving_discs()
    save(directory / "input.mkv", Clip.of(frames))
    cv2.imwrite(directory / "empty.png", np.median(frames, 0).astype(np.uint8)[..., ::-1])
    return {"input": directory / "input.mkv", "background": directory / "empty.png"}, masks


@pytest.fixture
def red_method(tmp_path):
    (path := tmp_path / "red.py").write_text(PLUGIN_SOURCE)
    nodeflow.load_plugin(path)
    yield
    get_installed_registry().unload_files({path.resolve()})


@pytest.mark.parametrize("radius", [0, 13], ids=["point", "box"])
@pytest.mark.parametrize("index", [0, 5, LENGTH - 1])
def test_object_is_tracked_bidirectionally_through_occlusion(index, radius):
    frames, masks = render_moving_discs(has_pillar=True)
    guide = Selection((create_prompt(index, RED, radius),))
    labels, _ = track_discs(frames, masks[RED] | masks[BLUE], guide)
    assert measure_iou((labels == 1) * 255, masks[RED]) > 0.95


@pytest.mark.parametrize("radius", [0, 13], ids=["point", "box"])
def test_object_is_tracked_without_automatic_mask(radius):
    frames, masks = render_moving_discs()
    guide = Selection((create_prompt(10, BLUE, radius),))
    labels, _ = track_discs(frames, np.zeros_like(masks[RED]), guide)
    assert measure_iou((labels == 1) * 255, masks[BLUE]) > 0.9


def test_later_prompt_resumes_lost_track_with_same_label():
    frames, masks = render_moving_discs(has_pillar=True)
    automatic, first = np.zeros_like(masks[RED]), create_prompt(0, RED, 13)
    labels, confidences = track_discs(frames, automatic, Selection((first,)))
    assert not labels[-1].any()
    assert confidences[LENGTH - 1] == 0
    labels, confidences = track_discs(
        frames, automatic, Selection((first, create_prompt(21, RED, 13)))
    )
    assert measure_iou((labels == 1) * 255, masks[RED]) > 0.9
    assert confidences[LENGTH - 1] > 0.5


def test_region_outside_prompt_box_does_not_offset_tracked_mask():
    frames, masks = render_moving_discs(has_pillar=True)
    guide = Selection(
        (Prompt.from_text(f"0:{17 / WIDTH},{17 / HEIGHT},{34 / WIDTH},{43 / HEIGHT}"),)
    )
    labels, _ = track_discs(frames, masks[RED] | masks[BLUE], guide)
    assert measure_iou((labels[3:8] == 1) * 255, masks[RED][3:8]) > 0.85


def test_object_is_redetected_after_cut():
    frames, masks = render_moving_discs()
    order = [*range(4), *range(20, 24)]
    shots = Shots((Shot(0, 4), Shot(4, 8)))
    guide = Selection((create_prompt(0, RED),))
    labels, _ = track_discs(frames[order], (masks[RED] | masks[BLUE])[order], guide, shots)
    assert measure_iou((labels == 1) * 255, masks[RED][order]) > 0.95


def test_two_point_prompts_split_adjacent_objects():
    frame = np.full((HEIGHT, WIDTH, 3), 120, np.uint8)
    frame[20:90, 40:80], frame[20:90, 80:150] = RED, BLUE
    automatic = (frame[..., 1] < 100) * np.uint8(255)
    guide = Selection((Prompt.from_text("0:0.3,0.5"),), (Prompt.from_text("0:0.6,0.5"),))
    labels, _ = track_discs([frame] * 3, [automatic] * 3, guide)
    assert measure_iou((labels == 1) * 255, [frame[..., 0]] * 3) > 0.98


def test_live_tracking_starts_at_first_frame_after_prompt():
    frames, masks = render_moving_discs()
    follow, selection = FollowObjects(), Selection((create_prompt(3, BLUE, 20),))
    automatic, actual = masks[RED] | masks[BLUE], []
    for index in range(0, LENGTH, 2):  # A live run drops frames.
        time = Time(index, timeline=Timeline(LENGTH), live=True, causal=True)
        objects = follow(frames[index], automatic[index], None, time, selection)
        actual.append(objects.select_mask(automatic[index]))
    assert not np.any(actual[:2])
    assert measure_iou(actual[2:], masks[BLUE][4::2]) > 0.95


def test_prompts_and_object_mattes_compensate_for_letterbox():
    frames = Clip.of([np.zeros((100, 200, 3), np.uint8)])
    shots = Shots((Shot(layout=Layout((50, 0))),))
    selection = mark_objects(frames, shots, prompts=(Prompt.from_text("0:0.375,0.2"),))
    assert str(selection.select[0]) == "0:0.25,0.2"
    with pytest.raises(InputError, match="on a black bar"):
        mark_objects(frames, shots, prompts=(Prompt.from_text("0:0.1,0.2"),))
    objects = FrameObjects(np.array([[1, 2, 2, 2]] * 4, np.uint8), 1, (50, 0))
    matte = extract_object(np.full((100, 200), 255, np.uint8), objects, number=2)
    assert np.flatnonzero(matte[50])[0] == 75


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5,0.5", "expected FRAME:X,Y"),
        ("0:0.1,0.2,0.3", "expected FRAME:X,Y"),
        ("-1:0.1,0.2", "expected FRAME:X,Y"),
        ("0:320,240", "from 0 to 1"),
        ("0:nan,0", "from 0 to 1"),
        ("0:0.1,0.2,0.1,0.5", "greater than 0"),
        ("24:0.5,0.5", "frame must be from 0 to 23"),
    ],
)
def test_invalid_prompt_is_rejected(footage, text, message):
    with pytest.raises(InputError, match=message):
        next(nodeflow.iterate("matte", select=text, **footage[0]))


def test_graph_selects_excludes_and_separates_objects(footage):
    parameters, masks = footage
    red, blue = str(create_prompt(8, RED)), str(create_prompt(15, BLUE, 13))
    for options, colour in [
        ({"select": red}, RED),
        ({"exclude": red}, BLUE),
        ({"select": [red, blue], "object": 2}, BLUE),
    ]:
        mattes = nodeflow.iterate("matte", method="change", **parameters, **options)
        assert measure_iou(mattes, masks[colour]) > 0.85


def test_command_line_options_are_repeatable(footage, cli, tmp_path):
    parameters, masks = footage
    options = [f"--{name}={path}" for name, path in parameters.items()]
    options += [f"--select={create_prompt(3, colour)}" for colour in (RED, BLUE)]
    assert cli(f"run matte --method change {shlex.join(options)} --output %02d.png").code == 0
    mattes = [cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in sorted(tmp_path.glob("*.png"))]
    assert measure_iou(mattes, masks[RED] | masks[BLUE]) > 0.85


def test_plugin_method_is_interpolated_and_refined(footage, red_method):
    parameters, masks = footage
    mattes = nodeflow.iterate("matte", method="red", **parameters)
    assert measure_iou(mattes, masks[RED]) > 0.9
    overrides = {"matte.objects.method.interval": 6}
    mattes = nodeflow.iterate("matte", method="red", select="0:0,0", set=overrides, **parameters)
    assert measure_iou(mattes, masks[BLUE]) > 0.9
    with pytest.raises(InputError, match="requires a file"):
        next(nodeflow.iterate("matte", method="red", live=True, **parameters))
    with pytest.raises(InputError, match="Choose from: auto, change, red"):
        next(nodeflow.iterate("matte", method="green", **parameters))


def test_object_masks_reject_probabilities():
    with pytest.raises(ValueError, match="uint8 or bool"):
        ObjectMasks().add_labels(0, np.zeros((4, 4), np.float32))
