"""High-precision images.

An `Image` is always uint8. The image of a deeper source also carries a function that computes its
precise pixels, so analysis and previews cost no more than for an 8-bit source. Only an output that
can store the precise pixels calls that function.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from isal import isal_zlib

from nodeflow.data.colour_format import ColourFormat
from nodeflow.data.image import Image


@dataclass(frozen=True)
class _Precision:
    """The arguments of `attach_precise_pixels`. `checksum` is set if the image is writable."""

    colour_format: ColourFormat
    compute_pixels: Callable[..., np.ndarray]
    inputs: Sequence[np.ndarray]
    checksum: int | None


class _ProxyImage(np.ndarray):
    """A uint8 image that has precise pixels. Its copies and slices have none."""

    precision: _Precision | None = None

    def __array_wrap__(
        self, array: np.ndarray, context: Any = None, return_scalar: bool = False, /
    ) -> Any:
        """Makes arithmetic and reductions return plain arrays and scalars."""
        return array[()] if return_scalar else array.view(np.ndarray)


def attach_precise_pixels(
    image: Image,
    colour_format: ColourFormat,
    compute_pixels: Callable[..., np.ndarray],
    inputs: Sequence[np.ndarray] = (),
) -> Image:
    """Returns a view of `image` whose precise pixels are computed on demand, on any thread.

    `compute_pixels` receives the precise pixels of `inputs`, converted to `colour_format`. It
    returns float32 pixels of the same shape as `image`, and must not modify its arguments.
    """
    proxy = np.ascontiguousarray(image).view(_ProxyImage)
    checksum = isal_zlib.crc32(proxy.data) if proxy.flags.writeable else None
    proxy.precision = _Precision(colour_format, compute_pixels, inputs, checksum)
    return proxy


def get_colour_format(image: object) -> ColourFormat | None:
    """Returns the format of an image's precise pixels, or None if it has only 8 bits."""
    precision = _get_precision(image)
    return precision.colour_format if precision else None


def compute_precise_pixels(image: np.ndarray, colour_format: ColourFormat) -> np.ndarray:
    """Returns any image or matte as float32, converted to `colour_format`. Do not modify it."""
    return _compute_pixels(image, colour_format, {})


def count_retained_bytes(image: np.ndarray) -> int:
    """Returns the size of an array, plus an estimate of what its precise pixels keep in memory."""
    byte_counts, pending = {}, [image]
    while pending:
        if id(array := pending.pop()) not in byte_counts:
            byte_counts[id(array)] = array.nbytes
            if precision := _get_precision(array):
                pending += precision.inputs
                if not precision.inputs:  # A reader retains float32 or 16-bit samples.
                    is_float = precision.colour_format.transfer == ColourFormat.LINEAR
                    byte_counts[id(array)] += array.size * (4 if is_float else 2)
    return sum(byte_counts.values())


def _get_precision(image: object) -> _Precision | None:
    if not isinstance(image, _ProxyImage) or not (precision := image.precision):
        return None
    # Outside the engine, a caller may draw on a frame, which invalidates its precise pixels.
    is_modified = image.flags.writeable and isal_zlib.crc32(image.data) != precision.checksum
    return None if is_modified else precision


def _compute_pixels(
    image: np.ndarray, target: ColourFormat, results: dict[int, np.ndarray]
) -> np.ndarray:
    """Returns the pixels of `image` in the format `target`.

    `results` maps the `id` of an image to its pixels, so a shared input is computed once.
    """
    if not (precision := _get_precision(image)):
        pixels = np.divide(image, 255, dtype=np.float32)
        return pixels if image.ndim == 2 else ColourFormat().convert_pixels(pixels, target)
    source = precision.colour_format
    if id(image) not in results:
        inputs = [_compute_pixels(array, source, results) for array in precision.inputs]
        results[id(image)] = precision.compute_pixels(*inputs)
    return source.convert_pixels(results[id(image)], target)
