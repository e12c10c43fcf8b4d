"""Interpretation of decoded values as colours: the colour space and the alpha mode."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nodeflow import ColourFormat, Image, attach_precise_pixels
from nodeflow_nodes.imaging.channels import has_alpha, quantize_pixels, unpremultiply_alpha
from nodeflow_nodes.media.primaries import ACES_AP0, ACES_AP1, BT2020, DISPLAY_P3

type ColourSpaceName = Literal[
    "auto", "srgb", "display-p3", "rec2020", "pq", "hlg", "linear", "acescg", "aces2065-1"
]
type InputAlphaMode = Literal["auto", "straight", "premultiplied"]

_COLOUR_SPACES = {
    "srgb": (1, ColourFormat.BT709),
    "display-p3": (ColourFormat.SRGB, DISPLAY_P3),
    "rec2020": (1, BT2020),
    "pq": (ColourFormat.PQ, BT2020),
    "hlg": (ColourFormat.HLG, BT2020),
    "linear": (ColourFormat.LINEAR, ColourFormat.BT709),
    "acescg": (ColourFormat.LINEAR, ACES_AP1),
    "aces2065-1": (ColourFormat.LINEAR, ACES_AP0),
}
# A premultiplied pixel with colour but zero alpha, such as a glow, has no straight equivalent. This
# alpha preserves its colour, and rounds to zero in every format up to half-float.
_EMISSIVE_ALPHA = 2.0**-30


@dataclass(frozen=True)
class Interpretation:
    """The settings of the `read` node that override a file's tags."""

    colour_space: ColourSpaceName = "auto"
    alpha: InputAlphaMode = "auto"

    def override_format(self, colour_format: ColourFormat) -> ColourFormat:
        if self.colour_space == "auto":
            return colour_format
        transfer, primaries = _COLOUR_SPACES[self.colour_space]
        return replace(colour_format, transfer=transfer, primaries=primaries)

    def is_premultiplied(self, *, default: bool = False) -> bool:
        return default if self.alpha == "auto" else self.alpha == "premultiplied"


AUTOMATIC_INTERPRETATION = Interpretation()


def create_image(
    load_signal: Callable[[], np.ndarray],
    colour_format: ColourFormat,
    *,
    is_premultiplied: bool,
    proxy: Image | None = None,
) -> Image:
    """Returns an 8-bit image, which has precise pixels if `colour_format` has more than 8 bits.

    Args:
        load_signal: Returns the file's RGB or RGBA values as float32, normalized to 1.
        colour_format: The encoding of those values.
        is_premultiplied: Whether they are multiplied by alpha.
        proxy: The 8-bit image, if the caller has a faster conversion. It defers `load_signal`.
    """

    def compute_pixels() -> np.ndarray:
        signal = load_signal()
        return colour_format.decode_signal(
            _unpremultiply_signal(signal) if is_premultiplied else signal
        )

    get_pixels = compute_pixels
    if proxy is None:
        pixels = compute_pixels()
        pixels.setflags(write=False)
        proxy = quantize_pixels(colour_format.convert_pixels(pixels, ColourFormat()))
        get_pixels = pixels.view
    if colour_format.bit_depth <= 8:
        return proxy
    return attach_precise_pixels(proxy, colour_format, get_pixels)


def normalize_samples(samples: np.ndarray, bit_depth: int) -> np.ndarray:
    """Converts full-range integer samples, or float samples, to float32 with white at 1."""
    white_level = 1 if samples.dtype.kind == "f" else 2**bit_depth - 1
    return np.asarray(np.divide(samples, white_level, dtype=np.float32))


def _unpremultiply_signal(signal: np.ndarray) -> np.ndarray:
    if has_alpha(signal):
        signal = signal.copy()
        signal[(signal[..., 3] == 0) & signal[..., :3].any(-1), 3] = _EMISSIVE_ALPHA
    return unpremultiply_alpha(signal)
