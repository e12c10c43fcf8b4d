"""The port types of raster data."""

from typing import Annotated, TypeVar

import numpy as np

from nodeflow.sdk.ports import Named

type Image = Annotated[np.ndarray, Named("Image")]
"""uint8 sRGB, height x width x 3, or x 4 with straight alpha. It may carry precise pixels."""

type Matte = Annotated[np.ndarray, Named("Matte")]
"""uint8, height x width: 255 on the foreground and 0 on the background."""

type Field = Annotated[np.ndarray, Named("Field")]
"""A float map: float32, height x width, with one value per pixel, such as a cost."""

Picture = TypeVar("Picture", bound=Image | Matte)
"""A type variable for a node that accepts an image or a matte, and outputs the same type."""
