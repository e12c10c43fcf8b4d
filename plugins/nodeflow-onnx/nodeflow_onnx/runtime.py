"""Loads ONNX models, and converts between nodeflow's arrays and tensors."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from nodeflow import Image, InputError, Matte

RVM_STATE_INPUTS = "r1i", "r2i", "r3i", "r4i"
"""The recurrent inputs of RobustVideoMatting."""


def load_session(model: Path) -> Any:
    """Returns a thread-safe inference session, which is cached until `model` is modified."""
    if not model.is_file():
        raise InputError(f"The model file {model} does not exist. Set 'model' to an .onnx file.")
    return _create_session(model, model.stat().st_mtime_ns)


def describe_inputs(session: Any) -> str:
    return ", ".join(f"{port.name} {port.type} {port.shape}" for port in session.get_inputs())


def convert_to_matte(probabilities: np.ndarray, image: Image) -> Matte:
    """Converts H x W values from 0 to 1 to a matte of the size of `image`."""
    matte = cv2.convertScaleAbs(probabilities.astype(np.float32, copy=False), alpha=255)
    return cv2.resize(matte, (image.shape[1], image.shape[0]))


@lru_cache(maxsize=4)
def _create_session(model: Path, mtime_ns: int) -> Any:
    """Creates an ONNX Runtime session for `model`. `mtime_ns` is only a cache key."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads this at start-up.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The engine already processes frames in parallel.
    try:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's exceptions have no common base class.
        raise InputError(f"{model} is not a valid ONNX model: {error}") from None
