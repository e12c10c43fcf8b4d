"""Nodes for published models, with the preprocessing of their authors' inference code."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np

from nodeflow import Image, InputError, Matte, Range, node
from nodeflow_onnx.runtime import RVM_STATE_INPUTS, convert_to_matte, describe_inputs, load_session
from nodeflow_onnx.segmentation import NORMALIZATIONS, segment_image

_KEYWORDS = "neural network", "matting", "background removal", "machine learning"
_ISNET_SIZE = 1024  # This and the next two constants are the models' training sizes, in pixels.
_U2NET_SIZE = 320
_MODNET_SIZE = 512
_MODNET_STRIDE = 32  # Pixels. The input's sides must be multiples of the network's total stride.
_RVM_PREROLL_FRAMES = 30
_RVM_STATE_OUTPUTS = "r1o", "r2o", "r3o", "r4o"
_RVM_DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


@node(keywords=(*_KEYWORDS, "portrait"))
def onnx_modnet(image: Image, *, model: Path) -> Matte:
    """Computes a portrait's matte with MODNet.

    Args:
        image: The input frame. It is resized to about 512 pixels, and keeps its aspect ratio.
        model: The path of MODNet's `.onnx` file.
    """
    height, width = image.shape[:2]
    if not min(height, width) <= _MODNET_SIZE <= max(height, width):
        short_side = min(height, width)
        height, width = height * _MODNET_SIZE // short_side, width * _MODNET_SIZE // short_side
    height, width = (max(1, side // _MODNET_STRIDE) * _MODNET_STRIDE for side in (height, width))
    return segment_image(image, model, NORMALIZATIONS["signed"], (height, width))


@node(keywords=(*_KEYWORDS, "dichotomous image segmentation"))
def onnx_isnet(image: Image, *, model: Path) -> Matte:
    """Segments the main object with ISNet.

    Args:
        image: The input frame, which is resized to 1024 x 1024 pixels.
        model: The path of ISNet's `.onnx` file.
    """
    return segment_image(image, model, (0.5, 1), (_ISNET_SIZE, _ISNET_SIZE))


@node(keywords=(*_KEYWORDS, "salient object detection"))
def onnx_u2net(image: Image, *, model: Path) -> Matte:
    """Segments the salient object with U2Net.

    Args:
        image: The input frame, which is resized to 320 x 320 pixels.
        model: The path of U2Net's `.onnx` file.
    """
    # U2Net divides an image by its maximum before it applies ImageNet's statistics.
    maximum = max(1, int(image[..., :3].max())) / 255
    mean, deviation = np.multiply(NORMALIZATIONS["imagenet"], maximum)
    return segment_image(image, model, (mean, deviation), (_U2NET_SIZE, _U2NET_SIZE))


@node(keywords=(*_KEYWORDS, "robust video matting", "recurrent"), preroll=_RVM_PREROLL_FRAMES)
class OnnxRvm:
    """Computes the matte of people with RobustVideoMatting, which has recurrent state.

    Args:
        image: The input frame. The model refines the matte at its full resolution.
        model: The path of a float32 or float16 `.onnx` file of RobustVideoMatting.
        size: The longer side, in pixels, of the downscaled frame that the model's first stage
            analyses. Increase it to about 768 for a full-body shot.
    """

    def __init__(self) -> None:
        self._states: list[np.ndarray] = []
        self._state_key: tuple[object, ...] = ()

    def __call__(
        self, image: Image, *, model: Path, size: Annotated[int, Range(64, 2048)] = 512
    ) -> Matte:
        session = load_session(model)
        dtype = _get_rvm_dtype(session, model)
        ratio = min(1, size / max(image.shape[:2]))
        # The states are feature maps, so they apply only to one model and one resolution.
        if (state_key := (session, image.shape[:2], ratio)) != self._state_key:
            self._states = [np.zeros((1, 1, 1, 1), dtype)] * len(RVM_STATE_INPUTS)
            self._state_key = state_key
        inputs = {
            "src": np.divide(image[..., :3].transpose(2, 0, 1)[None], 255, dtype=dtype, order="C"),
            "downsample_ratio": np.array([ratio], np.float32),
            **dict(zip(RVM_STATE_INPUTS, self._states, strict=True)),
        }
        alpha, *self._states = session.run(["pha", *_RVM_STATE_OUTPUTS], inputs)
        return convert_to_matte(alpha[0, 0], image)


def _get_rvm_dtype(session: Any, model: Path) -> Any:
    """Returns the model's dtype. Raises `InputError` if its inputs differ from RVM's."""
    types = {port.name: port.type for port in session.get_inputs()}
    expected_names = "src", *RVM_STATE_INPUTS, "downsample_ratio"
    if types.keys() != set(expected_names) or types["src"] not in _RVM_DTYPES:
        raise InputError(
            f"The model {model} has the inputs {describe_inputs(session)}; expected those of "
            f"RobustVideoMatting: {', '.join(expected_names)}."
        )
    return _RVM_DTYPES[types["src"]]
