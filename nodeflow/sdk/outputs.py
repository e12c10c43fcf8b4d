"""Output backends that plugins register for non-file destinations, such as a window."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from nodeflow.sdk.clip import Time

type Send = Callable[[np.ndarray, Time], None]
"""A frame writer, which accepts an image or a matte. It may raise `Cancelled` to stop the run."""


@dataclass(frozen=True)
class Output:
    """An output backend: a non-file destination for the frames of the `write` node.

    Attributes:
        name: `window`, `virtual-camera`, or a URL scheme: `ndi` handles `ndi://studio`.
        open: Accepts the location, and returns a context manager that is entered before the first
            frame. It is entered, called and exited on one dedicated thread. A live run drops frames
            if the backend is too slow.
        check: Validates the location before the run starts, and raises `InputError` if it is
            invalid.
    """

    name: str
    open: Callable[[str], AbstractContextManager[Send]]
    check: Callable[[str], None] | None = None
