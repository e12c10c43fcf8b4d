import numpy as np
import PIL.Image
import pytest

import nodeflow
from nodeflow import Clip, Plate
from nodeflow_nodes.media import save
from nodeflow_nodes.panorama.pano_file import load_panorama, save_panorama
from support.synthetic_camera import (
    FRAME_SIZE,
    add_foreground,
    get_town_panorama,
    make_pose,
    measure_image_error,
    measure_rotation_errors,
    render_frame,
)

PLATE_GRAPH = """\
nodeflow: 1
parameters:
  input: {}
  background: {optional: true}
nodes:
  source: {node: read, path: $input}
  camera: {node: find-camera, image: source.image, background: $background}
  plate: {node: warp_background, image: source.image, panorama: camera.scene, pose: camera.pose}
"""


def run_plate_graph(directory, output_port, input_frames, **options):
    """Returns the values of `output_port`. The input is written once per `directory`."""
    graph_path, input_path = directory / "plate.yaml", directory / "input"
    if not input_path.exists():
        graph_path.write_text(PLATE_GRAPH)
        save(input_path / "%03d.png", Clip.of(input_frames))
    return list(nodeflow.iterate(graph_path, output_port, input=input_path, **options))


def test_panorama_graph_stitches_mixed_size_photos_and_reports_unmatched_file(cli, tmp_path):
    (tmp_path / "photos").mkdir()
    photos = {f"{yaw}": render_frame(yaw) for yaw in (0, 25, 50, 75)}
    photos |= {"square": render_frame(12)[:, 40:-40], "unrelated": render_frame(200)[::-1]}
    for name, photo in photos.items():
        PIL.Image.fromarray(photo).save(tmp_path / "photos" / f"{name}.png")
    result = cli("run panorama --input photos --output stitched.pano")
    assert result.code == 0
    assert "keyframes): unrelated.png." in result.err + result.out
    panorama = load_panorama(tmp_path / "stitched.pano")
    assert np.degrees(panorama.size[0] / panorama.scale) == pytest.approx(75 + 67, abs=3)
    assert cli("run panorama --input stitched.pano --output stitched.png").code == 0
    assert PIL.Image.open(tmp_path / "stitched.png").size == panorama.size


def test_photos_without_any_overlap_are_rejected(cli, tmp_path):
    (tmp_path / "photos").mkdir()
    for name, photo in {"first": render_frame(0), "second": render_frame(200)[::-1]}.items():
        PIL.Image.fromarray(photo).save(tmp_path / "photos" / f"{name}.png")
    result = cli("run panorama --input photos --output stitched.png")
    assert result.code == 2
    assert "No two of the 2 photos overlap" in result.err
    assert not (tmp_path / "stitched.png").exists()


def test_single_still_image_is_valid_background(tmp_path):
    PIL.Image.fromarray(render_frame(0)).save(background := tmp_path / "still.png")
    frames = [add_foreground(render_frame(0), x)[0] for x in (100, 160)]
    for plate in run_plate_graph(tmp_path, "plate.plate", frames, background=background):
        assert (plate.known == Plate.SEEN).all()
        assert measure_image_error(plate.image, render_frame(0)) < 3


def test_panorama_is_extended_for_input_that_starts_out_of_bounds(tmp_path):
    save_panorama(get_town_panorama(), background := tmp_path / "town.pano")
    yaws = range(110, 20, -4)
    frames = [add_foreground(render_frame(yaw), 160)[0] for yaw in yaws]
    poses = run_plate_graph(tmp_path, "camera.pose", frames, background=background)
    assert measure_rotation_errors(poses, map(make_pose, yaws)).max() < 0.5
    options = {"background": background, "frames": range(5, 6)}
    plate = run_plate_graph(tmp_path, "plate.plate", frames, **options)[0]
    assert (plate.known == Plate.SEEN).mean() > 0.98
    assert measure_image_error(plate.image, render_frame(yaws[5])) < 4


def test_estimated_background_is_independent_of_thread_count(tmp_path, monkeypatch):
    frames = [add_foreground(render_frame(yaw), 160)[0] for yaw in range(0, 40, 4)]
    serial = run_plate_graph(tmp_path, "plate.plate", frames, threads=1)
    monkeypatch.setattr("nodeflow.engine.cache.DiskCache.get", lambda *_: None)
    parallel = run_plate_graph(tmp_path, "plate.plate", frames, threads=4)
    assert all(np.array_equal(a.image, b.image) for a, b in zip(serial, parallel, strict=True))
    assert measure_image_error(serial[5].image, render_frame(20)) < 4


def test_capture_graph_writes_pano_file(cli, tmp_path):
    save(tmp_path / "pan.mp4", Clip.of([render_frame(yaw) for yaw in range(-15, 16, 3)]))
    assert cli("run capture --input pan.mp4 --output background.pano").code == 0
    view = load_panorama(tmp_path / "background.pano").view(make_pose(0), FRAME_SIZE)
    assert measure_image_error(view, render_frame(0), np.s_[10:-10]) < 10
