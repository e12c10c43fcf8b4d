"""MediaPipe's selfie segmenter, run by OpenCV."""

from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Annotated

import cv2
import numpy as np

from nodeflow import (
    Choices,
    Image,
    InputError,
    Matte,
    ModelFile,
    ModelUnavailableError,
    list_methods,
    node,
    warn,
)
from nodeflow_nodes.imaging.channels import convert_to_rgb
from nodeflow_nodes.imaging.morphology import Box
from nodeflow_nodes.imaging.resize import get_size, resample_image

SELFIE_SEGMENTER = ModelFile(
    name="selfie_segmenter.tflite",
    description="Google's MediaPipe selfie segmenter, 250 KB",
    url="https://storage.googleapis.com/mediapipe-models/image_segmenter/selfie_segmenter/float16/1/selfie_segmenter.tflite",
    sha256="191ac9529ae506ee0beefa6b2c945a172dab9d07d1e802a290a4e4038226658b",
    licence="Apache-2.0",
)

BUILT_IN_METHODS = "auto", "change"
type MethodName = Annotated[str, Choices(lambda: (*BUILT_IN_METHODS, *list_methods()))]

_INPUT_SIZE = 256, 256


class PersonModel:
    """The person segmentation network. It is thread-safe: concurrent calls use separate copies."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle_networks: SimpleQueue[cv2.dnn.Net] = SimpleQueue()
        self._idle_networks.put(self._load_network())

    def __repr__(self) -> str:
        return self._path.name

    def segment_image(self, image: Image, box: Box | None = None, *, mirror: bool = False) -> Matte:
        """Returns the person probability per pixel of `image`, from 0 to 255.

        Args:
            image: The frame.
            box: The region to segment, which magnifies a distant person. The result is 0 outside.
            mirror: Run on the horizontally flipped image, whose errors are partly independent.
        """
        result = np.zeros(image.shape[:2], np.uint8)
        box = box or (slice(None), slice(None))
        step = -1 if mirror else 1
        pixels = convert_to_rgb(resample_image(image[box], _INPUT_SIZE))[:, ::step]
        probability = self._run_network(cv2.dnn.blobFromImage(pixels, 1 / 255))[:, ::step]
        result[box] = resample_image(
            cv2.convertScaleAbs(probability, alpha=255), get_size(image[box])
        )
        return result

    def _run_network(self, blob: np.ndarray) -> np.ndarray:
        network = None
        with suppress(Empty):
            network = self._idle_networks.get_nowait()
        network = network or self._load_network()
        network.setInput(blob)
        probability = network.forward().reshape(_INPUT_SIZE).copy()
        self._idle_networks.put(network)
        return probability

    def _load_network(self) -> cv2.dnn.Net:
        try:
            return cv2.dnn.readNetFromTFLite(str(self._path))
        except cv2.error:
            raise InputError(
                f"{self._path} is not a valid TFLite model. Replace it or delete it."
            ) from None


@node(output="model", keywords=("mediapipe", "selfie", "neural network"))
def load_person_model(*, method: MethodName = "auto") -> PersonModel | None:
    """Loads the person segmentation network, and downloads it on first use.

    If the model is unavailable, it logs a warning and outputs None, as `change` does.

    Args:
        method: `auto` uses all cues. `change` uses no neural network, and keeps anything that moves
            or differs from the background. A plugin can add a method.
    """
    if method == "change":
        return None
    try:
        return PersonModel(SELFIE_SEGMENTER.fetch_path())
    except ModelUnavailableError as error:
        warn(f"{error} Continuing with --method change, which can miss a stationary person.")
        return None
