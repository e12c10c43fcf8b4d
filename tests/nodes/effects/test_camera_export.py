import base64
import csv
import json
import struct
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from nodeflow import Anchor, InputError, Time, Timeline
from nodeflow_nodes.effects import WriteCameraPath
from support.synthetic_scene import PIXELS_PER_RADIAN, make_pose, make_solid_image

EULER_ANGLES = [(150, 5, -2), (179, 6, 0), (200, 7, 3)]


def write_camera_path(path):
    with WriteCameraPath() as writer:
        for index, angles in enumerate(EULER_ANGLES):
            writer(
                make_pose(*angles),
                make_solid_image(0, 0, 0),
                Time(index, Fraction(index, 25)),
                path=str(path),
            )
    return path


def test_csv_angles_are_unwrapped_beyond_180_degrees(tmp_path):
    rows = list(csv.DictReader(write_camera_path(tmp_path / "path.csv").read_text().splitlines()))
    columns = "frame", "seconds", "yaw", "pitch", "roll", "focal", "confidence"
    assert np.array([[float(row[name]) for name in columns] for row in rows]) == pytest.approx(
        np.array(
            [
                [index, index / 25, *angles, PIXELS_PER_RADIAN, 1]
                for index, angles in enumerate(EULER_ANGLES)
            ]
        )
    )


@pytest.mark.parametrize("name", ["path.gltf", "PATH.GLB"])
def test_gltf_camera_matches_input_poses(tmp_path, name):
    content = write_camera_path(tmp_path / name).read_bytes()
    if content.startswith(b"glTF"):
        total_length, json_length = struct.unpack_from("<II", content, 8)
        assert total_length == len(content)
        document, buffer = json.loads(content[20 : 20 + json_length]), content[28 + json_length :]
    else:
        document = json.loads(content)
        buffer = base64.b64decode(document["buffers"][0]["uri"].partition(",")[2])
    times, quaternions = (
        np.frombuffer(buffer, "<f4", view["byteLength"] // 4, view.get("byteOffset", 0))
        for view in document["bufferViews"]
    )
    assert times == pytest.approx([0, 0.04, 0.08])
    quaternions = quaternions.reshape(-1, 4).astype(float)
    expected = [Anchor(*angles[:2]).ray * (1, -1, -1) for angles in EULER_ANGLES]
    assert Rotation.from_quat(quaternions).apply([0, 0, -1]) == pytest.approx(
        np.array(expected), abs=1e-6
    )
    assert ((quaternions[1:] * quaternions[:-1]).sum(1) > 0).all()
    perspective = document["cameras"][0]["perspective"]
    assert np.tan(perspective["yfov"] / 2) == pytest.approx(90 / PIXELS_PER_RADIAN)


def test_chan_file_has_source_numbers_rotation_and_zoom(tmp_path):
    timeline = Timeline(3, files=[f"shot.{number}.exr" for number in (1001, 1002, 1003)])
    poses = [replace(make_pose(*angles), focal=1 + i) for i, angles in enumerate(EULER_ANGLES)]
    image = make_solid_image(0, 0, 0)
    with WriteCameraPath() as writer:
        for index, pose in enumerate(poses):
            writer(pose, image, Time(index, timeline=timeline), path=str(tmp_path / "a.chan"))
    rows = np.loadtxt(tmp_path / "a.chan")
    assert rows[:, :4].tolist() == [[number, 0, 0, 0] for number in (1001, 1002, 1003)]
    height, width = image.shape[:2]
    for (x, y, z, fov), pose in zip(rows[:, 4:], poses, strict=True):
        top_centre = np.array([0, np.sin(np.radians(fov / 2)), -np.cos(np.radians(fov / 2))])
        ray = Rotation.from_euler("zxy", [z, x, y], degrees=True).apply(top_centre) * (1, -1, -1)
        assert pose.pixels(ray, (width, height)) == pytest.approx([(width - 1) / 2, -0.5], abs=0.01)


def test_unsupported_format_and_failed_run_write_no_file(tmp_path):
    with pytest.raises(InputError, match=r"\.csv, \.chan, \.gltf or \.glb"):
        write_camera_path(tmp_path / "path.mp4")
    writer = WriteCameraPath()
    writer(make_pose(), make_solid_image(0, 0, 0), Time(), path=str(tmp_path / "path.csv"))
    writer.__exit__(RuntimeError, None, None)
    assert not list(tmp_path.iterdir())
