import time
from fractions import Fraction

import numpy as np

from nodeflow import Clip, Plate, Time
from nodeflow_nodes.camera import warp_background
from nodeflow_nodes.panorama import GrowLive, extend_panorama
from nodeflow_nodes.panorama.update.online_update import PanoramaUpdater
from support.synthetic_camera import (
    add_foreground,
    build_panorama,
    get_town_panorama,
    make_pose,
    measure_image_error,
    render_frame,
)

INTERIOR = np.s_[30:-30, 10:-10]  # A frame without its borders.


def render_plate(panorama, yaw):
    return warp_background(render_frame(yaw), panorama, make_pose(yaw))


def test_extend_panorama_keeps_existing_pixels_and_matches_their_exposure():
    original = get_town_panorama()
    darker = build_panorama([make_pose(75)], [(render_frame(75) * 0.6).astype("u1")])
    extended = extend_panorama(original, darker)
    plate = render_plate(extended, 62)
    assert (plate.known[INTERIOR] == Plate.SEEN).all()
    assert measure_image_error(plate.image, render_frame(62), INTERIOR) < 4.5
    actual, expected = render_plate(extended, 0).image, render_plate(original, 0).image
    assert measure_image_error(actual, expected, INTERIOR) < 0.1
    assert len(extended.landmarks.rays) > len(original.landmarks.rays)
    redundant = build_panorama([make_pose(0, focal=1)], [render_frame(0, focal=1)])
    assert extend_panorama(extended, redundant) is extended


def test_extend_panorama_completes_360_degrees():
    yaws = range(80, 281, 40)
    addition = build_panorama([make_pose(yaw) for yaw in yaws], [render_frame(yaw) for yaw in yaws])
    extended = extend_panorama(get_town_panorama(), addition)
    assert extended.wraps
    for yaw in 0, 180:
        plate = render_plate(extended, yaw)
        assert measure_image_error(plate.image, render_frame(yaw), INTERIOR) < 4


def test_updater_adds_background_and_excludes_stationary_foreground():
    updater = PanoramaUpdater(get_town_panorama())
    for yaw in 30, 40, 50, 60, 70, 70, 70:
        updater.add_frame(add_foreground(render_frame(yaw), 160)[0], make_pose(yaw))
    plate = render_plate(updater.panorama, 70)
    is_observed = plate.known == Plate.SEEN
    assert is_observed[30:-30, 210:310].mean() > 0.95
    assert measure_image_error(plate.image, render_frame(70), is_observed) < 4


def test_updater_fills_occluded_region_only_after_disocclusion():
    background, pose = render_frame(0), make_pose(0)
    frames = [add_foreground(background, 160 + 8 * np.sin(i), 110)[0] for i in range(14)]
    updater = PanoramaUpdater(build_panorama([pose] * 14, frames))
    for _ in range(3):
        updater.add_frame(frames[0], pose)
    assert (render_plate(updater.panorama, 0).known[120:, 130:190] == Plate.COVERED).all()

    shifted, _ = add_foreground(background, 195, 110)
    is_occluded = render_plate(updater.get_snapshot(shifted, pose), 0).known == Plate.COVERED
    assert is_occluded[150:, 150:200].all()
    assert not is_occluded[150:230, :120].any()  # The left edge moved from x = 105 to x = 140.
    assert Plate.COVERED not in updater.get_snapshot(background, pose).known

    for _ in range(2):
        updater.add_frame(background, pose)
    plate = render_plate(updater.panorama, 0)
    assert (plate.known == Plate.SEEN).mean() > 0.99
    assert measure_image_error(plate.image, background) < 3


def test_grow_live_extends_panorama_only_for_live_source():
    original, frame, pose = get_town_panorama(), render_frame(50), make_pose(50)
    timeline, deadline = Clip.live(lambda: None).timeline, time.monotonic() + 60
    with GrowLive() as grow_live:
        assert grow_live(frame, pose, original, Time()) is original
        snapshot, seconds = original, Fraction(0)
        while snapshot is original and time.monotonic() < deadline:
            seconds += 1
            snapshot = grow_live(frame, pose, original, Time(0, seconds, timeline, True))
    assert (render_plate(snapshot, 50).known[INTERIOR] == Plate.SEEN).all()
    assert Plate.UNSEEN in render_plate(original, 50).known[INTERIOR]
