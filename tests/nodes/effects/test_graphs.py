"""End-to-end tests of the built-in effect graphs."""

import csv
import sys
import time
from fractions import Fraction

import cv2
import numpy as np
import pytest

import nodeflow
from nodeflow import Clip
from nodeflow_nodes.demo import demo_sweep, demo_take
from nodeflow_nodes.demo.town import render_town
from nodeflow_nodes.imaging.equirectangular import convert_matrix_to_euler, render_equirect_view
from nodeflow_nodes.media import read, save
from support.synthetic_scene import compute_centroid, compute_error, make_pose, make_texture

SIZE = WIDTH, HEIGHT = 384, 216
FRAME_COUNT = 24
INPUT_CLIP = demo_take(width=WIDTH, height=HEIGHT, frames=FRAME_COUNT)
GREEN = (0, 200, 0)


@pytest.fixture(scope="module")
def media_directory(tmp_path_factory):
    media_directory = tmp_path_factory.mktemp("effects")
    save(media_directory / "input.mkv", INPUT_CLIP.image)
    save(
        media_directory / "background.mkv",
        demo_sweep(width=WIDTH, height=HEIGHT, frames=12, degrees=50).image,
    )
    save(media_directory / "green.png", np.full((9, 16, 3), GREEN, np.uint8))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("platformdirs.user_cache_path", lambda name: media_directory / name)
        nodeflow.run(
            "panorama",
            input=media_directory / "background.mkv",
            output=media_directory / "town.pano",
        )
    return media_directory


@pytest.fixture
def input_files(media_directory):
    return {"input": media_directory / "input.mkv", "background": media_directory / "town.pano"}


def render_last_frame(graph, **parameters):
    *_, frame = nodeflow.iterate(graph, **parameters)
    return frame


def get_region_masks():
    """Returns the last frame's foreground and background masks, excluding the matte's edge."""
    matte = INPUT_CLIP.matte[-1]
    return cv2.erode(matte, np.ones((5, 5))) == 255, cv2.dilate(matte, np.ones((25, 25))) == 0


def compute_sharpness(frame):
    return np.abs(cv2.Laplacian(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.CV_32F))


def compute_block_means(frames):
    """Returns the mean of every block of 24 rows by 32 columns, per frame."""
    return frames.reshape(len(frames), HEIGHT // 24, 24, -1, 32).mean((2, 4))


def test_replace_background_preserves_only_foreground(input_files, media_directory):
    frame = render_last_frame(
        "replace-background", image=media_directory / "green.png", **input_files
    )
    foreground_mask, background_mask = get_region_masks()
    assert compute_error(frame, INPUT_CLIP.image[-1])[foreground_mask].mean() < 3
    assert compute_error(frame, GREEN)[background_mask].max() == 0


def test_blur_background_keeps_only_foreground_sharp(input_files):
    frame = render_last_frame("blur-background", **input_files)
    foreground_mask, background_mask = get_region_masks()
    assert compute_error(frame, INPUT_CLIP.image[-1])[foreground_mask].mean() < 3
    assert (
        compute_sharpness(frame)[background_mask].mean()
        < compute_sharpness(INPUT_CLIP.image[-1])[background_mask].mean() / 5
    )


def test_remove_foreground_outputs_clean_plate(input_files):
    foreground_mask, _ = get_region_masks()
    frame = render_last_frame("remove-foreground", **input_files)
    assert compute_error(frame, INPUT_CLIP.plate[-1].image)[foreground_mask].mean() < 10


@pytest.mark.parametrize(
    ("graph", "settings"), [("camouflage", {}), ("stylize", {"look.region": "subject"})]
)
def test_foreground_effect_preserves_background(input_files, graph, settings):
    difference = compute_error(
        render_last_frame(graph, set=settings, **input_files), INPUT_CLIP.image[-1]
    )
    foreground_mask, background_mask = get_region_masks()
    assert difference[foreground_mask].mean() > 10
    assert difference[background_mask].max() <= 2


def test_trail_draws_copy_at_earlier_position(input_files):
    frame = render_last_frame("trail", set={"copies.every": 50, "trail.opacity": 1}, **input_files)
    initial_ray = INPUT_CLIP.pose[0].rays(compute_centroid(INPUT_CLIP.matte[0]), SIZE)
    x, y = INPUT_CLIP.pose[-1].pixels(initial_ray, SIZE).round().astype(int)
    assert compute_error(frame, INPUT_CLIP.image[-1])[y - 8 : y + 8, x - 8 : x + 8].mean() > 25


def test_inserted_card_drifts_less_than_one_pixel(input_files, media_directory):
    settings = {"insert.size": 0.06, "insert.anchor": [15, 12], "insert.shadow": 0}
    frames = nodeflow.iterate(
        "insert-object", model=media_directory / "green.png", set=settings, **input_files
    )
    positions = [
        INPUT_CLIP.pose[0].pixels(
            pose.rays(compute_centroid(compute_error(frame, GREEN).max(2) < 40), SIZE), SIZE
        )
        for frame, pose in zip(frames, INPUT_CLIP.pose, strict=True)
    ]
    assert np.linalg.norm(positions - np.mean(positions, axis=0), axis=1).max() < 1


def test_exported_camera_path_matches_ground_truth(input_files, tmp_path):
    nodeflow.run("camera-path", output=tmp_path / "path.csv", **input_files)
    rows = csv.DictReader((tmp_path / "path.csv").read_text().splitlines())
    yaws = np.array([float(row["yaw"]) for row in rows])
    assert (
        np.ptp(yaws - [convert_matrix_to_euler(pose.rotation)[0] for pose in INPUT_CLIP.pose]) < 0.3
    )


def test_steady_graph_reduces_jitter(input_files, tmp_path):
    shake = np.random.default_rng(0).normal(0, 0.4, (40, 2))
    poses = [make_pose(*angles) for angles in shake]
    input_frames = [render_equirect_view(render_town(2048), pose, SIZE) for pose in poses]
    save(tmp_path / "shaky.mkv", Clip.of(input_frames))

    def measure_jitter(frames):
        channels = [frame[..., 1].astype(np.float32) for frame in frames][25:]
        return np.std(
            [cv2.phaseCorrelate(channels[0], channel)[0] for channel in channels], axis=0
        ).sum()

    stabilized_frames = nodeflow.iterate(
        "steady", **input_files | {"input": tmp_path / "shaky.mkv"}
    )
    assert measure_jitter(stabilized_frames) < measure_jitter(read(path=tmp_path / "shaky.mkv")) / 3


def make_clip_with_cut():
    """Returns eight input frames and a cut to another scene, and the unobserved region."""
    frames = [*INPUT_CLIP.image.select(range(8)), *[make_texture(*SIZE, sigma=2)] * 12]
    return frames, np.s_[8:, :, :]


def make_clip_beyond_panorama():
    """Returns a pan and its unobserved region: the right third of the last frames.

    That region is beyond the panorama, which ends at a yaw of 60 degrees.
    """
    poses = [make_pose(min(10 + 3 * n, 55), 1.5) for n in range(24)]
    frames = [render_equirect_view(render_town(2048), pose, SIZE) for pose in poses]
    return frames, np.s_[15:, :, -WIDTH // 3 :]


@pytest.mark.parametrize("make_clip", [make_clip_with_cut, make_clip_beyond_panorama])
def test_unobserved_background_is_not_exposed(input_files, media_directory, tmp_path, make_clip):
    frames, unobserved_region = make_clip()
    save(tmp_path / "input.mkv", Clip.of(frames))
    input_files |= {"input": tmp_path / "input.mkv"}
    replaced = list(
        nodeflow.iterate("replace-background", image=media_directory / "green.png", **input_files)
    )
    assert compute_error(np.array(replaced)[unobserved_region], GREEN).max() == 0
    blurred = np.array(
        [compute_sharpness(frame) for frame in nodeflow.iterate("blur-background", **input_files)]
    )
    # Compare per block and per frame, so that a small sharp region is not hidden by averaging.
    output_sharpness = compute_block_means(blurred[unobserved_region])
    input_sharpness = compute_block_means(
        np.array([*map(compute_sharpness, frames)])[unobserved_region]
    )
    assert (output_sharpness < np.maximum(input_sharpness / 2, 3)).all()


def test_insert_object_supports_live_source(input_files, media_directory, monkeypatch):
    frames = list(INPUT_CLIP.image)

    def capture_frames():
        for index in range(10**6):
            time.sleep(0.02)
            yield Fraction(index, 50), lambda n=index: frames[abs(n % 46 - 23)]

    reader_module = sys.modules[read.__module__]
    monkeypatch.setattr(reader_module, "_read_video", lambda *_: Clip.live(capture_frames))
    frame = render_last_frame(
        "insert-object", model=media_directory / "green.png", frames=range(5), **input_files
    )
    assert (compute_error(frame, GREEN).max(2) < 40).mean() > 0.01
