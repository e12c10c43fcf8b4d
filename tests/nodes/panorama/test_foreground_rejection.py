"""Tests of panoramas that are built from frames with a foreground object."""

import cv2
import numpy as np

from nodeflow import Clip, Plate
from nodeflow_nodes.camera import warp_background
from nodeflow_nodes.panorama import reject_movers
from nodeflow_nodes.panorama.compositing.exposure import Exposure
from nodeflow_nodes.panorama.foreground.ghosts import find_ghosts
from nodeflow_nodes.panorama.foreground.occlusion import find_stationary_foreground
from nodeflow_nodes.panorama.foreground.temporal_mode import KeyframeStack
from nodeflow_nodes.panorama.registration.bundle_adjustment import Cameras
from support.synthetic_camera import (
    FRAME_SIZE,
    add_foreground,
    build_panorama,
    make_pose,
    measure_image_error,
    render_frame,
)


def test_moving_foreground_has_low_weight_and_background_has_full_weight():
    frames, masks = zip(
        *(add_foreground(render_frame(0), x) for x in range(40, 300, 40)), strict=True
    )
    cameras = Cameras(dict.fromkeys(range(7), make_pose(0)))
    exposure = Exposure(dict.fromkeys(range(7), np.ones(3)))
    weights = cv2.resize(
        reject_movers(Clip.of(frames), cameras, exposure).background[3], FRAME_SIZE
    )
    assert weights[masks[3]].mean() < 5
    assert weights[:, :110].mean() > 252


def test_foreground_centred_during_pan_causes_no_ghosting():
    yaws = range(-24, 25, 4)
    frames = [add_foreground(render_frame(yaw), 160)[0] for yaw in yaws]
    panorama = build_panorama([make_pose(yaw) for yaw in yaws], frames)
    frame, mask = add_foreground(render_frame(0), 160)
    plate = warp_background(frame, panorama, make_pose(0))
    assert (plate.known[mask] == Plate.SEEN).mean() > 0.99
    assert measure_image_error(plate.image, render_frame(0), mask) < 4


def test_background_is_recovered_when_occluded_in_majority_of_frames():
    frames = [add_foreground(render_frame(0), x)[0] for x in [60, 100, *[160] * 10, 220, 260]]
    panorama = build_panorama([make_pose(0)] * 14, frames)
    frame, mask = add_foreground(render_frame(0), 160)
    plate = warp_background(frame, panorama, make_pose(0))
    assert measure_image_error(plate.image, render_frame(0), mask) < 4


def test_region_behind_oscillating_foreground_is_marked_occluded():
    frames, masks = zip(
        *(add_foreground(render_frame(0), 160 + 8 * np.sin(i), 110) for i in range(14)), strict=True
    )
    panorama = build_panorama([make_pose(0)] * 14, frames)
    is_occluded = warp_background(frames[0], panorama, make_pose(0)).known == Plate.COVERED
    assert is_occluded[np.all(masks, 0)].mean() > 0.95
    assert is_occluded[~np.any(masks, 0)].mean() < 0.01


def test_photos_with_different_tone_curves_have_no_occluded_pixels():
    yaws = range(-75, 76, 25)
    photos = [
        (255 * (render_frame(yaw) / 255) ** (0.6 + i % 2)).astype("u1")
        for i, yaw in enumerate(yaws)
    ]
    assert Plate.COVERED not in build_panorama([make_pose(yaw) for yaw in yaws], photos).known


def test_stationary_foreground_requires_continuous_contour():
    stack = KeyframeStack([(make_pose(0), (160, 120))] * 8, 20)
    image, contour = np.full((120, 160, 3), 90, "u1"), np.zeros((120, 160), "u1")
    image[30:90, 50:110] = 30, 200, 60
    cv2.rectangle(contour, (50, 30), (110, 90), 255, 3)
    dashed_contour = contour * (np.add.outer(np.arange(120), np.arange(160)) % 10 < 3)
    mode_image = stack.compute_mode([image] * 8, [np.full_like(contour, 255)] * 8)
    assert find_stationary_foreground(stack, mode_image, [contour] * 8).any()
    assert not find_stationary_foreground(stack, mode_image, [dashed_contour] * 8).any()


def test_find_ghosts_excludes_adjacent_background():
    wall = np.full((120, 160, 3), 90, "u1")
    ghost, foreground, no_motion = np.zeros((3, 120, 160), "u1")
    ghost[20:100, 40:90] = foreground[50:62, 90:102] = 255
    plate, frame = (np.where(mask[..., None], np.uint8(200), wall) for mask in (ghost, foreground))
    stack = KeyframeStack([(make_pose(0), (160, 120))] * 2, 20)
    motion_masks = [ghost | foreground, no_motion]
    _, object_masks = find_ghosts(stack, [frame, plate], [plate] * 2, motion_masks)
    assert object_masks[1][25:95, 45:85].all()
    assert not object_masks[1][:, 91:].any()
