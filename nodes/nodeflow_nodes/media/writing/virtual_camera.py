"""Output to a virtual camera for Zoom, OBS and browsers, through pyvirtualcam."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

import numpy as np

from nodeflow import InputError, Output, Send, Time, inform
from nodeflow_nodes.imaging.channels import convert_to_rgb
from nodeflow_nodes.media.letterbox import letterbox_image
from nodeflow_nodes.media.writing.alpha_removal import composite_image_over_black

_DRIVER_HINTS = {
    "linux": "Install v4l2loopback, then run: sudo modprobe v4l2loopback exclusive_caps=1",
    "darwin": "Install OBS Studio, start its virtual camera once, then stop it and close OBS.",
    "win32": "Install OBS Studio, and do not start the virtual camera in OBS.",
}
# Pixels. On macOS, pyvirtualcam does not copy a frame into a buffer whose rows are padded, which
# leaves it green. At two bytes per pixel, such rows need no padding for alignments up to 256 bytes.
_MACOS_WIDTH_ALIGNMENT = 128


def _import_pyvirtualcam() -> Any:
    try:
        return import_module("pyvirtualcam")
    except ImportError:
        raise InputError(
            "virtual-camera requires an optional dependency: "
            "pip install 'nodeflow-video[virtual-camera]'"
        ) from None


def _check_dependency(location: str) -> None:
    _import_pyvirtualcam()


def _select_camera_size(image: np.ndarray) -> tuple[int, int]:
    """Returns the width and height nearest to those of `image` that the driver supports."""
    # 4:2:0 chroma subsampling requires even dimensions.
    height, width = (max(2, side // 2 * 2) for side in image.shape[:2])
    if sys.platform == "darwin":
        width += -width % _MACOS_WIDTH_ALIGNMENT
    return width, height


@contextmanager
def _open_virtual_camera(location: str) -> Iterator[Send]:
    camera: Any = None

    def write_frame(image: np.ndarray, time: Time) -> None:
        nonlocal camera
        if camera is None:
            width, height = _select_camera_size(image)
            try:
                device = _import_pyvirtualcam().Camera(width, height, float(time.timeline.rate))
            except RuntimeError as error:
                cause, hint = " ".join(str(error).split()), _DRIVER_HINTS.get(sys.platform, "")
                raise InputError(f"The virtual camera failed to start ({cause}). {hint}") from None
            camera = stack.enter_context(device)
            inform(f"Select the camera '{camera.device}' in the receiving application.")
        rgb = convert_to_rgb(composite_image_over_black(image))
        camera.send(letterbox_image(rgb, (camera.width, camera.height)))

    with ExitStack() as stack:
        yield write_frame


VIRTUAL_CAMERA = Output("virtual-camera", _open_virtual_camera, _check_dependency)
