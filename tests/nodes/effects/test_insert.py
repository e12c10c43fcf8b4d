import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from nodeflow import Anchor, Clip, Point
from nodeflow_nodes.effects import card, find_placement, insert, read_model, snapshot_subject
from nodeflow_nodes.effects.objects import render
from nodeflow_nodes.effects.objects.model import Model, Surface
from nodeflow_nodes.effects.objects.placement import Placement
from nodeflow_nodes.effects.objects.raster import rasterize_triangles
from nodeflow_nodes.imaging.equirectangular import convert_equirect_to_panorama
from support.synthetic_scene import (
    EMPTY_MATTE,
    FOCAL_LENGTH,
    SIZE,
    add_foreground,
    compute_centroid,
    compute_error,
    make_disc_matte,
    make_pose,
    make_solid_image,
)

PLACEMENT = Placement(0, -12, FOCAL_LENGTH, (1, 1, 1))
BLACK, GREY = make_solid_image(0, 0, 0), make_solid_image(120, 120, 120)
GREY_PANORAMA = convert_equirect_to_panorama(np.full((128, 256, 3), 120, np.uint8))
CARD = card(np.full((64, 64, 3), (0, 200, 0), np.uint8))
ROCKET = read_model()[0]


def make_quad(z, colour, opacity=1):
    vertices = np.array([[-1.0, 0, z], [1, 0, z], [1, 2, z], [-1, 2, z]])
    faces, normals = np.array([[0, 1, 2], [0, 2, 3]]), np.tile([0, 0, 1], (4, 1))
    return Surface(vertices, faces, normals, np.array(colour), opacity=opacity)


def test_rasterizer_applies_depth_test_and_perspective_interpolation():
    vertices = np.array([[0, 0, 1], [8, 0, 1 / 3], [0, 8, 1], [0, 0, 2], [2, 0, 2], [0, 2, 2]])
    values, faces = np.array([[0], [1], [0], [9], [9], [9]]), np.array([[3, 4, 5], [0, 1, 2]])
    raster = rasterize_triangles(vertices, faces, values, np.full((9, 10), np.inf))
    assert raster.face_indices[0].tolist() == [0, 0, 0, 1, 1, 1, 1, 1, 1, -1]
    assert raster.attributes[0, 4, 0] == pytest.approx(0.25)
    peeled = rasterize_triangles(vertices, faces, values, np.full((9, 10), 1.5))
    assert peeled.face_indices[0, 0] == 1


def test_card_position_and_area_match_anchor_and_size():
    result = insert(BLACK, make_pose(40), CARD, PLACEMENT, anchor=Anchor(40, -12), size=0.4)
    coverage = result[..., 1] / 200
    base = make_pose(40).pixels(Anchor(40, -12).ray, SIZE)
    side = 0.4 * 180 / np.cos(np.radians(12))
    assert coverage.sum() == pytest.approx(side**2, rel=0.01)
    assert compute_centroid(coverage) == pytest.approx(base - (0, side / 2), abs=0.1)


@pytest.mark.parametrize("inserted_object", [CARD, ROCKET], ids=["card", "model"])
def test_object_does_not_drift_under_rotation_and_zoom(inserted_object):
    poses = make_pose(), make_pose(12.3, -3, 4), make_pose(-9, 2, focal=0.75, distortion=0.1)
    positions = []
    for pose in poses:
        intensity = insert(BLACK, pose, inserted_object, PLACEMENT, size=0.06).sum(2)
        positions.append(make_pose().pixels(pose.rays(compute_centroid(intensity), SIZE), SIZE))
    assert np.ptp(positions, axis=0).max() < 0.1


def test_foreground_occludes_object_with_foreground_colours():
    matte, colours = make_disc_matte(160, 110, 10) // 2, make_solid_image(0, 0, 250)
    result = insert(add_foreground(GREY, matte), make_pose(), CARD, PLACEMENT, matte, colours)
    assert result[110, 160].tolist() == pytest.approx([0, 100, 125], abs=1)
    assert result[90, 160].tolist() == [0, 200, 0]


def test_model_has_antialiased_edge_and_soft_shadow_opposite_light():
    model = Model.from_surfaces([make_quad(0, (1, 1, 1))])
    edge = insert(BLACK, make_pose(roll=3), model, PLACEMENT)[..., 0]
    assert len(np.unique(edge[80:130, 110:135])) > 20
    with_shadow, without_shadow = (
        insert(GREY, make_pose(), ROCKET, PLACEMENT, light=-80, shadow=opacity)
        for opacity in (1, 0)
    )
    shadow = compute_error(with_shadow, without_shadow)[..., 0]
    assert shadow.max() > 50
    assert compute_centroid(shadow)[0] > 170
    assert len(np.unique(shadow)) > 40


def test_shadow_opacity_change_does_not_rerender_model(monkeypatch):
    full_shadow = compute_error(insert(GREY, make_pose(), ROCKET, PLACEMENT, shadow=1), GREY)
    monkeypatch.delattr("nodeflow_nodes.effects.objects.render.shade_model")
    without_shadow, half_shadow = (
        insert(GREY, make_pose(), ROCKET, PLACEMENT, shadow=opacity) for opacity in (0, 0.5)
    )
    ground_mask = (without_shadow == GREY).all(2)
    assert full_shadow[ground_mask].max() > 50
    assert np.abs(compute_error(half_shadow, GREY) - full_shadow / 2)[ground_mask].max() <= 1


def test_concurrent_frames_render_model_once_per_settings(monkeypatch):
    shade_model, calls = render.shade_model, []

    def record_call(*arguments):
        calls.append(arguments)
        time.sleep(0.05)  # The other threads request the same render during this delay.
        return shade_model(*arguments)

    monkeypatch.setattr(render, "shade_model", record_call)
    model = Model.from_surfaces([make_quad(0, (1, 1, 1))])
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda yaw: insert(BLACK, make_pose(yaw), model, PLACEMENT), range(4)))
    assert len(calls) == 1
    insert(BLACK, make_pose(), model, PLACEMENT, turn=10)
    assert len(calls) == 2


def test_surface_facing_light_is_brighter():
    model = Model.from_surfaces([make_quad(0, (0.8, 0.8, 0.8))])
    facing_intensity, averted_intensity = (
        insert(BLACK, make_pose(), model, PLACEMENT, turn=angle)[100, 160, 0] * 1.0
        for angle in (45, -45)
    )
    assert facing_intensity > averted_intensity + 40


def test_transparent_surface_blends_with_layers_behind():
    def render_centre_pixel(*surfaces):
        blue, model = make_solid_image(0, 0, 200), Model.from_surfaces(surfaces)
        return insert(blue, make_pose(), model, PLACEMENT, shadow=0)[100, 160] * 1.0

    red, green = make_quad(0.1, (1, 0, 0)), make_quad(-0.1, (0, 1, 0))
    transparent_red = red._replace(opacity=0.5)
    assert render_centre_pixel(transparent_red) == pytest.approx(
        render_centre_pixel(red) / 2 + (0, 0, 100), abs=2
    )
    assert render_centre_pixel(transparent_red, green) == pytest.approx(
        render_centre_pixel(red) / 2 + render_centre_pixel(green) / 2, abs=2
    )


def test_object_matches_frame_exposure():
    result = insert(
        make_solid_image(60, 60, 60), make_pose(), CARD, PLACEMENT, panorama=GREY_PANORAMA
    )
    assert result[100, 160].tolist() == pytest.approx([0, 100, 0], abs=1)


@pytest.mark.parametrize("pose", [make_pose(confidence=0), make_pose(180), make_pose(95)])
def test_object_is_not_drawn_when_untracked_or_out_of_view(pose):
    assert np.array_equal(insert(GREY, pose, ROCKET, PLACEMENT), GREY)


@pytest.mark.parametrize(("foreground_x", "expected_sign"), [(100, 1), (220, -1)])
def test_default_placement_avoids_foreground_in_first_tracked_frame(foreground_x, expected_sign):
    untracked = snapshot_subject(GREY, EMPTY_MATTE, make_pose(90, confidence=0))
    tracked = snapshot_subject(GREY, make_disc_matte(foreground_x, 120, 50), make_pose(30))
    placement = find_placement(Clip.of([untracked, tracked]), GREY_PANORAMA)
    assert 8 < expected_sign * (placement.yaw - 30) < 26
    assert placement.pitch == pytest.approx(-14.5, abs=1)
    assert placement.tint == pytest.approx((1.1, 1.1, 1.1))


def test_object_receives_frame_motion_blur():
    blurred = insert(BLACK, make_pose(), CARD, PLACEMENT, motion_blur=Point(15 / 320, 0))
    expected = cv2.blur(insert(BLACK, make_pose(), CARD, PLACEMENT), (15, 1))
    assert compute_error(blurred, expected).max() <= 1


def test_object_is_drawn_beyond_monotonic_distortion_range():
    pose, anchor = make_pose(focal=0.45, distortion=-0.08), Anchor(45, -40)
    assert insert(BLACK, pose, CARD, PLACEMENT, anchor=anchor, size=1.2)[..., 1].max() == 200
