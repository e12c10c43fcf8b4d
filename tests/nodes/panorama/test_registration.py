import cv2
import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest

from nodeflow import Clip, InputError, Pose
from nodeflow_nodes.camera.features import Features
from nodeflow_nodes.panorama import (
    adjust_bundle,
    anchor_cameras,
    detect_rest,
    estimate_focal,
    level_horizon,
    link_tracks,
    refine_matches,
)
from nodeflow_nodes.panorama.foreground.rejection import KeyframeWeights
from nodeflow_nodes.panorama.registration.bundle_adjustment import Cameras
from nodeflow_nodes.panorama.registration.matching import KeyframePair, Overlaps
from support.synthetic_camera import (
    FOCAL,
    FRAME_CENTRE,
    FRAME_DIAGONAL,
    FRAME_SIZE,
    UNORDERED_ANGLES,
    add_foreground,
    build_panorama,
    get_town_panorama,
    get_unordered_overlaps,
    make_pose,
    match_frames,
    measure_rotation_errors,
    render_frame,
)


def measure_match_error(pair):
    """Returns the median distance of a pair's matches from the ground truth, in pixels."""
    sources, targets = pair.points * FRAME_DIAGONAL + FRAME_CENTRE
    first, second = (make_pose(*UNORDERED_ANGLES[index]) for index in (pair.first, pair.second))
    expected = second.pixels(first.rays(sources, FRAME_SIZE), FRAME_SIZE)
    return np.median(np.linalg.norm(expected - targets, axis=1))


def test_match_keyframes_finds_overlaps_in_unordered_frames():
    pairs = {(pair.first, pair.second): pair for pair in get_unordered_overlaps().pairs}
    assert {(0, 2), (0, 3), (1, 4), (2, 4)} <= pairs.keys()
    assert (1, 3) not in pairs
    assert measure_match_error(pairs[0, 2]) < 0.5


def test_match_keyframes_prefers_background_over_foreground_with_more_features():
    noise = np.random.default_rng(0).integers(256, size=(36, 26, 3), dtype="u1")
    yaws = range(-20, 21, 8)
    frames = [render_frame(yaw) for yaw in yaws]
    for frame in frames:
        frame[60:, 95:225] = cv2.resize(noise, (130, 180))
    poses = adjust_bundle(match_frames(frames), FOCAL).poses.values()
    assert measure_rotation_errors(poses, map(make_pose, yaws), align=True).max() < 0.3


def test_refine_matches_reduces_error_despite_exposure_differences():
    frames = [
        (render_frame(*angles) * (1 - i / 10)).astype("u1")
        for i, angles in enumerate(UNORDERED_ANGLES)
    ]
    initial = get_unordered_overlaps()
    refined = refine_matches(Clip.of(frames), initial)
    initial_error, refined_error = (
        np.median([measure_match_error(pair) for pair in overlaps.pairs])
        for overlaps in (initial, refined)
    )
    assert refined_error < min(0.15, 0.7 * initial_error)


def test_focal_length_is_estimated_from_homographies():
    assert estimate_focal(get_unordered_overlaps()) == pytest.approx(FOCAL, rel=0.05)


def test_focal_length_setting_overrides_estimate():
    assert estimate_focal(get_unordered_overlaps(), millimetres=43.27) == pytest.approx(1, rel=1e-3)


def test_focal_length_is_read_from_exif(tmp_path):
    exif = PIL.Image.Exif()
    exif.get_ifd(PIL.ExifTags.IFD.Exif)[PIL.ExifTags.Base.FocalLengthIn35mmFilm] = 52
    PIL.Image.new("RGB", (8, 8)).save(tmp_path / "photo.jpg", exif=exif)
    overlaps = Overlaps([], [str(tmp_path / "photo.jpg")], [])
    assert estimate_focal(overlaps) == pytest.approx(1.2, rel=0.01)


def test_bundle_adjustment_converges_from_inaccurate_focal_length():
    poses = list(adjust_bundle(get_unordered_overlaps(), 0.7).poses.values())
    expected = [make_pose(*angles) for angles in UNORDERED_ANGLES]
    assert measure_rotation_errors(poses, expected, align=True).max() < 0.2
    assert [pose.focal for pose in poses] == pytest.approx([FOCAL] * 5, rel=0.005)


@pytest.mark.parametrize("direction", [1, -1], ids=["zoom_in", "zoom_out"])
def test_bundle_adjustment_recovers_fourfold_zoom(direction):
    expected = np.geomspace(0.5, 2, 7)[::direction]
    frames = [render_frame(yaw, focal=focal) for yaw, focal in enumerate(expected)]
    actual = [pose.focal for pose in adjust_bundle(match_frames(frames), 0.7).poses.values()]
    assert np.divide(actual, actual[0]) == pytest.approx(expected / expected[0], rel=0.01)


def test_static_camera_detection_ignores_foreground_on_textureless_background():
    wall = np.full((240, 320, 3), 180, np.uint8)
    wall[100:112, 20:32] = 60
    frames = [add_foreground(wall, 160 + 8 * np.sin(i), 110)[0] for i in range(5)]
    assert detect_rest(Clip.of([*frames, (frames[0] * 0.7).astype("u1")]))
    assert not detect_rest(Clip.of([*frames, np.roll(frames[0], 2, 1)]))
    assert not detect_rest(Clip.of([render_frame(0), render_frame(0.2)]))
    poses = adjust_bundle(match_frames(frames), FOCAL, at_rest=True).poses
    assert measure_rotation_errors(poses.values(), [make_pose(0)] * 5).max() == 0


def test_level_horizon_removes_global_rotation():
    expected = [make_pose(yaw, 10) for yaw in (-60, 0, 60)]
    rotation = make_pose(50, 20, 30).rotation
    rotated = {i: Pose(rotation @ pose.rotation, FOCAL) for i, pose in enumerate(expected)}
    actual = level_horizon(Cameras(rotated)).poses.values()
    assert measure_rotation_errors(actual, expected).max() < 0.2


def test_point_observed_in_several_keyframes_becomes_one_landmark():
    single, repeated = (
        build_panorama([make_pose(0)] * count, [render_frame(0)] * count).landmarks
        for count in (1, 3)
    )
    assert len(repeated.rays) == pytest.approx(len(single.rays), rel=0.15)
    assert np.linalg.norm(repeated.rays, axis=1) == pytest.approx(1, abs=1e-5)
    assert set(map(bytes, repeated.descriptors)) & set(map(bytes, single.descriptors))


def test_anchor_cameras_registers_keyframes_outside_panorama():
    yaws = range(20, 111, 15)
    frames = [render_frame(yaw) for yaw in yaws]
    cameras = anchor_cameras(Clip.of(frames), match_frames(frames), get_town_panorama())
    assert measure_rotation_errors(cameras.poses.values(), map(make_pose, yaws)).max() < 0.3


def test_anchor_cameras_rejects_unrelated_background():
    frames = [render_frame(0)[::-1].copy()]
    with pytest.raises(InputError, match=r"does not match the input.*replacement image") as error:
        anchor_cameras(Clip.of(frames), match_frames(frames), get_town_panorama())
    assert "--" not in str(error.value)


def test_link_tracks_merges_transitive_matches_in_order_of_first_feature():
    points = np.array([[-0.2, 0], [0.2, 0]])
    features = Features(points, np.full((2, 128), 45, np.uint8), FRAME_SIZE)
    matches = np.array([[1, 1], [0, 0]])
    pairs = [KeyframePair(i, i + 1, matches, np.empty(0), np.eye(3), 1) for i in (1, 0)]
    cameras = Cameras(dict.fromkeys(range(3), make_pose(0)))
    weights = KeyframeWeights(dict.fromkeys(range(3), np.full((12, 16), 255, np.uint8)), {}, {})
    landmarks = link_tracks(Overlaps([features] * 3, [], pairs), cameras, weights)
    assert landmarks.rays == pytest.approx(make_pose(0).rays(features.pixels, FRAME_SIZE), abs=1e-6)


def test_link_tracks_returns_no_landmarks_for_textureless_frame():
    panorama = build_panorama([make_pose(0)], [np.full((120, 160, 3), 90, np.uint8)])
    assert panorama.landmarks.rays.shape == (0, 3)
