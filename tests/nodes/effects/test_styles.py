import cv2
import numpy as np
import pytest

from nodeflow_nodes.effects import reframe, restyle
from nodeflow_nodes.effects.styles.stroke_texture import render_stroke_texture
from nodeflow_nodes.effects.styles.tangent_field import TangentField
from support.synthetic_scene import (
    SIZE,
    compute_error,
    make_disc_matte,
    make_pose,
    make_solid_image,
    make_texture,
)

STYLES = "cartoon", "pencil", "paint"
SCENE = make_texture(*SIZE, sigma=8)


def test_tangent_field_smooths_only_along_contours():
    stripes = make_solid_image(40, 40, 40)
    stripes[np.arange(180) // 10 % 2 == 0] = 220
    tangents = TangentField(stripes, 3)
    assert compute_error(tangents.smooth_image(stripes, 1, 2), stripes).max() <= 3
    impulse_response = tangents.smooth_image(make_disc_matte(radius=0), 2)
    assert np.argwhere(impulse_response > 20).tolist() == [[90, 158], [90, 162]]


def test_cartoon_draws_edges_and_keeps_flat_regions_uniform():
    frame = np.full((480, 852, 3), 200, np.uint8)
    frame[:, 160:] = 110
    row = restyle(frame)[90, :, 1]
    assert 160 <= row.argmin() <= 162
    assert row.min() < 60
    assert np.ptp(row[:150]) == np.ptp(row[170:]) == 0


def test_matte_edge_in_flat_region_adds_no_line():
    assert np.array_equal(
        restyle(make_solid_image(150, 150, 150), make_disc_matte()),
        restyle(make_solid_image(150, 150, 150)),
    )


def test_pencil_hatching_increases_with_darkness():
    light, middle, dark = (
        restyle(make_solid_image(n, n, n), style="pencil")[..., 1] for n in (255, 128, 20)
    )
    assert light.min() > 235
    assert light.mean() > middle.mean() > dark.mean()
    assert light.std() < 1 < 10 < dark.std()


def test_paint_preserves_mean_colour_and_adds_stroke_texture():
    result = restyle(make_solid_image(120, 120, 120), style="paint")
    assert result.mean() == pytest.approx(124, abs=3)
    assert 1 < result.std() < 12


@pytest.mark.parametrize("region", ["subject", "background"])
def test_restyle_changes_only_selected_region(region):
    region_mask = (make_disc_matte() > 0) == (region == "subject")
    result = restyle(SCENE, make_disc_matte(), style="pencil", region=region)
    assert np.array_equal(result[~region_mask], SCENE[~region_mask])
    assert np.array_equal(
        result[region_mask], restyle(SCENE, make_disc_matte(), style="pencil")[region_mask]
    )


@pytest.mark.parametrize("style", STYLES)
def test_restyle_does_not_amplify_sensor_noise(style):
    noise = np.random.default_rng(0).normal(0, 2, (2, 480, 854, 3))
    frames = (cv2.resize(SCENE, (854, 480)) + noise).round().clip(0, 255).astype(np.uint8)
    first, second = (restyle(frame, style=style) for frame in frames)
    assert compute_error(first, second).mean() < compute_error(*frames).mean()


@pytest.mark.parametrize("style", STYLES)
def test_restyle_is_resolution_independent(style):
    large_result = restyle(cv2.resize(SCENE, (1920, 1080)), style=style)
    small_result = restyle(cv2.resize(SCENE, (960, 540)), style=style)
    downscaled = (
        cv2.resize(result, SIZE, interpolation=cv2.INTER_AREA)
        for result in (large_result, small_result)
    )
    assert compute_error(*downscaled).mean() < 2


@pytest.mark.parametrize(
    ("first_pose", "second_pose"),
    [
        (make_pose(10), make_pose(13, 1, 2)),
        (make_pose(179), make_pose(-179)),
        (make_pose(100, focal=0.880), make_pose(100, focal=0.895)),
    ],
    ids=["pan", "pan_across_seam", "zoom_across_octave"],
)
def test_stroke_texture_is_fixed_in_world_directions(first_pose, second_pose):
    first, second = (
        cv2.merge([render_stroke_texture("bristles", SIZE, pose)] * 3)
        for pose in (first_pose, second_pose)
    )
    warped = reframe(first, first_pose, second_pose)
    assert np.corrcoef(warped[30:-30, 30:-30].flat, second[30:-30, 30:-30].flat)[0, 1] > 0.95
