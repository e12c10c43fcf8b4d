"""Runs a model that segments one image at a time."""

from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
import numpy as np

from nodeflow import Image, InputError, Matte, Range, node
from nodeflow_onnx.runtime import RVM_STATE_INPUTS, convert_to_matte, describe_inputs, load_session

type Normalization = tuple[Any, Any]
"""The mean and the standard deviation that normalize RGB values in [0, 1]."""

NORMALIZATIONS: dict[str, Normalization] = {
    "unit": (0, 1),
    "signed": (0.5, 0.5),
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "bytes": (0, 1 / 255),
}
_PROBABILITY_TOLERANCE = 0.01  # Numerical error may put a probability slightly outside [0, 1].


@node(keywords=("neural network", "semantic segmentation", "inference", "machine learning"))
def onnx_segment(
    image: Image,
    *,
    model: Path,
    levels: Literal["unit", "signed", "imagenet", "bytes"] = "unit",
    scores: Literal["probabilities", "logits"] = "probabilities",
    label: Annotated[int, Range(0, 999)] | None = None,
    size: Annotated[int, Range(32, 2048)] = 256,
) -> Matte:
    """Computes every pixel's foreground probability with an ONNX model.

    The model's input must be one float32 RGB image of shape 1 x 3 x H x W or 1 x H x W x 3. Its
    first output must hold one score per pixel, or one per pixel and class, with the classes on the
    same axis as the input's channels.

    Args:
        image: The input frame, which is resized to the model's input size.
        model: The path of the `.onnx` file.
        levels: The input normalization: 0 to 1 (`unit`), -1 to 1 (`signed`), ImageNet's mean and
            standard deviation (`imagenet`), or 0 to 255 (`bytes`).
        scores: The output type. Logits pass through a sigmoid, or a softmax for several classes.
        label: The index of the foreground class. By default, all classes except 0 are foreground.
        size: The input width and height in pixels, for a model with a dynamic input size.
    """
    return segment_image(image, model, NORMALIZATIONS[levels], (size, size), scores, label)


def segment_image(
    image: Image,
    model: Path,
    normalization: Normalization,
    dynamic_shape: tuple[int, int],
    scores: str = "probabilities",
    label: int | None = None,
) -> Matte:
    """Runs `model` on `image`. `dynamic_shape` is the input height and width unless it is fixed."""
    session = load_session(model)
    model_input = _get_image_input(session, model)
    is_channels_first = model_input.shape[1] == 3
    dimensions = model_input.shape[2:] if is_channels_first else model_input.shape[1:3]
    height, width = (
        dimension if isinstance(dimension, int) else default
        for dimension, default in zip(dimensions, dynamic_shape, strict=True)
    )
    resized = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)[..., :3]
    mean, deviation = normalization
    normalized = ((resized / 255 - mean) / deviation).astype(np.float32)
    batch = (normalized.transpose(2, 0, 1) if is_channels_first else normalized)[None]
    output = session.run(None, {model_input.name: batch})[0][0].astype(np.float32)
    if output.ndim == 2:
        class_scores = output[None]
    elif output.ndim == 3:
        class_scores = output if is_channels_first else output.transpose(2, 0, 1)
    else:
        raise InputError(
            f"The model {model} outputs shape {output.shape} per image; expected 2 or 3 "
            "dimensions, with a score for every pixel."
        )
    foreground = _select_foreground(_compute_probabilities(class_scores, scores), label)
    return convert_to_matte(foreground, image)


def _get_image_input(session: Any, model: Path) -> Any:
    inputs = session.get_inputs()
    match [(port.type, port.shape) for port in inputs]:
        case [("tensor(float)", [_, 3, _, _] | [_, _, _, 3])]:
            return inputs[0]
    is_rvm = {port.name for port in inputs}.issuperset(RVM_STATE_INPUTS)
    hint = " For RobustVideoMatting, use the node onnx_rvm: --set model.node=onnx_rvm." * is_rvm
    raise InputError(
        f"The model {model} has the inputs {describe_inputs(session)}; expected one float32 RGB "
        f"image.{hint}"
    )


def _compute_probabilities(scores: np.ndarray, score_type: str) -> np.ndarray:
    """Converts C x H x W scores to class probabilities, where class 0 is the background.

    If C is 1, the scores are those of the foreground, and the result has two classes.
    """
    if score_type == "probabilities":
        minimum, maximum = scores.min(), scores.max()
        if not -_PROBABILITY_TOLERANCE <= minimum <= maximum <= 1 + _PROBABILITY_TOLERANCE:
            raise InputError(
                f"The model outputs scores from {minimum:.3g} to {maximum:.3g}; expected "
                "probabilities from 0 to 1. Set 'scores' to logits."
            )
        return np.concatenate([1 - scores, scores]) if len(scores) == 1 else scores
    logits = np.concatenate([np.zeros_like(scores), scores]) if len(scores) == 1 else scores
    exponentials = np.exp(logits - logits.max(0))
    return np.asarray(exponentials / exponentials.sum(0))


def _select_foreground(probabilities: np.ndarray, label: int | None) -> np.ndarray:
    """Returns the H x W probability of class `label`, or of all classes except 0 if it is None."""
    if label is not None and label >= len(probabilities):
        raise InputError(
            f"'label' is {label}; expected one of the model's classes, "
            f"0 to {len(probabilities) - 1}."
        )
    return np.asarray(1 - probabilities[0] if label is None else probabilities[label])
