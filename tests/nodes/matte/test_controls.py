"""Tests of `--matte`, of the manual mattes and of the keyer's controls on `find-subject`."""

import cv2
import numpy as np
import pytest

import nodeflow
from nodeflow import Clip, InputError, Time, Timeline
from nodeflow_nodes.imaging.channels import convert_to_rgb, convert_to_rgba
from nodeflow_nodes.matte import adjust_matte, downscale_for_matte, import_matte
from nodeflow_nodes.media import save

FRAME = np.zeros((90, 160, 3), np.uint8)
LEFT, RIGHT = np.s_[30:60, 20:50], np.s_[30:60, 100:130]


def draw_mask(*regions):
    mask = np.zeros(FRAME.shape[:2], np.uint8)
    for region in regions:
        mask[region] = 255
    return mask


@pytest.fixture(scope="module")
def parameters(tmp_path_factory):
    """A clip with a red square on the left, and a shadow on the right."""
    directory = tmp_path_factory.mktemp("squares")
    tiles = np.random.default_rng(0).integers(110, 190, (15, 20, 3), np.uint8)
    background = cv2.resize(tiles, (160, 90), interpolation=cv2.INTER_NEAREST)
    frame = background.copy()
    frame[LEFT], frame[RIGHT] = (230, 30, 30), frame[RIGHT] * 0.7
    save(directory / "input.mkv", Clip.of([frame] * 3))
    cv2.imwrite(directory / "empty.png", background[..., ::-1])
    cv2.imwrite(directory / "matte.png", draw_mask(RIGHT))
    paths = {"input": directory / "input.mkv", "background": directory / "empty.png"}
    return paths | {"method": "change"}


def compute_matte(parameters, **settings):
    overrides = {f"matte.{name}": value for name, value in settings.items()}
    return list(nodeflow.iterate("matte", set=overrides, **parameters))[-1]


def test_matte_option_replaces_matte_in_effect(parameters):
    path = parameters["input"].with_name("matte.png")
    cutouts = list(nodeflow.iterate("cutout", matte=path, **parameters))
    assert np.array_equal([cutout[..., 3] for cutout in cutouts], [draw_mask(RIGHT)] * 3)
    with pytest.raises(InputError, match="remove --select"):
        next(nodeflow.iterate("cutout", matte=path, select="0:0.5,0.5", **parameters))


def test_matte_parameters_are_forwarded_to_nodes(parameters):
    matte = compute_matte(parameters)
    assert matte[LEFT].mean() > 240
    assert matte[RIGHT].mean() < 15
    assert compute_matte(parameters, shadows=0, sensitivity=0.5)[RIGHT].mean() > 200
    assert compute_matte(parameters, choke=0.05).sum() < 0.7 * matte.sum()
    stroke = {"frame": 0, "points": [[0.18, 0.5], [0.26, 0.5]], "radius": 0.05, "subtract": True}
    assert not compute_matte(parameters, strokes=[stroke]).any()


def test_external_matte_is_alpha_of_cutout_and_otherwise_luma():
    mask = draw_mask(LEFT)
    for frame in convert_to_rgb(mask), convert_to_rgba(mask), np.dstack([FRAME, mask]):
        assert np.array_equal(import_matte(FRAME, Clip.of([frame]), Time()).matte, mask)


def test_external_matte_of_wrong_length_or_shape_is_rejected():
    with pytest.raises(InputError, match="input's 5 frames, but it has 3"):
        import_matte(FRAME, Clip.of([FRAME] * 3), Time(timeline=Timeline(5)))
    with pytest.raises(InputError, match="160x90, but it is 90x90"):
        import_matte(FRAME, Clip.of([FRAME[:, :90]]), Time())


def test_hold_out_has_priority_over_garbage():
    garbage = np.full((9, 16), 255, np.uint8)
    assert np.array_equal(
        adjust_matte(draw_mask(LEFT), garbage, draw_mask(RIGHT)), draw_mask(RIGHT)
    )


def test_only_small_enclosed_holes_are_filled():
    large_hole, notch = np.s_[20:70, 80:140], np.s_[:3, 10:13]
    matte = ~draw_mask(np.s_[40:44, 30:34], large_hole, notch)
    assert np.array_equal(adjust_matte(matte, fill_holes=5), ~draw_mask(large_hole, notch))


def test_choke_and_softness_change_only_edge():
    mask = draw_mask(LEFT)
    assert np.flatnonzero(adjust_matte(mask, choke=3 / 90)[45])[0] == 23
    assert np.flatnonzero(adjust_matte(mask, choke=-3 / 90)[45])[0] == 17
    row = adjust_matte(mask, softness=0.04)[45]
    assert row[10] == 0 < row[19] < row[20] < row[35] == 255


def test_quality_scales_pixel_count():
    frame = np.zeros((720, 1280, 3), np.uint8)
    sizes = [downscale_for_matte(frame, quality=name).size / 3 for name in ("draft", "high")]
    assert sizes == pytest.approx([38400, 230400], rel=0.01)
