import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from nodeflow import Clip, InputError
from nodeflow_nodes.media import save
from nodeflow_nodes.media.writing import virtual_camera
from support.synthetic_media import draw_pattern, encode_video, make_solid_image


@pytest.fixture
def pyvirtualcam(monkeypatch):
    mock_module = SimpleNamespace(Camera=MagicMock())
    monkeypatch.setitem(sys.modules, "pyvirtualcam", mock_module)
    monkeypatch.setattr(virtual_camera, "sys", SimpleNamespace(platform="linux"))
    return mock_module


def test_virtual_camera_receives_rgb_frames_with_even_dimensions(pyvirtualcam):
    camera = pyvirtualcam.Camera.return_value.__enter__.return_value
    camera.width, camera.height = 96, 64
    images = [draw_pattern(0, 97, 65), draw_pattern(alpha=True), np.zeros((64, 96), np.uint8)]
    save("virtual-camera", Clip.of(images, rate=60))
    pyvirtualcam.Camera.assert_called_once_with(96, 64, 60.0)
    assert [call.args[0].shape for call in camera.send.call_args_list] == [(64, 96, 3)] * 3
    pyvirtualcam.Camera.return_value.__exit__.assert_called_once()


def test_missing_driver_error_includes_install_hint(pyvirtualcam):
    pyvirtualcam.Camera.side_effect = RuntimeError("'obs' backend: not found")
    with pytest.raises(InputError, match=r"failed to start \('obs' backend: not found\)\. Install"):
        save("virtual-camera", draw_pattern())


def test_missing_dependency_is_reported_before_run(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyvirtualcam", None)
    encode_video(tmp_path / "a.mp4", 1)
    result = cli("run convert --input a.mp4 --output virtual-camera")
    assert result.code == 2
    assert result.err.startswith("virtual-camera requires an optional dependency: pip install")


def test_virtual_camera_composites_transparent_pixels_over_black(pyvirtualcam):
    camera = pyvirtualcam.Camera.return_value.__enter__.return_value
    camera.width, camera.height = 40, 20
    save("virtual-camera", make_solid_image(200, 100, 50, 128))
    assert np.array_equal(camera.send.call_args.args[0], make_solid_image(100, 50, 25))


@pytest.mark.parametrize(("width", "expected_width"), [(854, 896), (1080, 1152), (1280, 1280)])
def test_macos_rows_require_no_padding(pyvirtualcam, width, expected_width):
    virtual_camera.sys.platform = "darwin"
    camera = pyvirtualcam.Camera.return_value.__enter__.return_value
    camera.width, camera.height = expected_width, 480
    save("virtual-camera", draw_pattern(0, width, 480))
    pyvirtualcam.Camera.assert_called_once_with(expected_width, 480, 30.0)
    assert camera.send.call_args.args[0].shape == (480, expected_width, 3)
