"""Correctly rounded conversion between 8-bit Y'CbCr and RGB.

swscale's fast conversion to RGB is one to three levels too dark. Its accurate one, like both of its
conversions from RGB, is several times slower than these kernels.
"""

from functools import cache
from typing import Any

import av
import numpy as np
from av.video.reformatter import Colorspace

from nodeflow import Image, kernel

# Maps the matrix coefficient codes of ITU-T H.273 to swscale colour spaces.
COLOUR_MATRICES = {
    1: Colorspace.ITU709,
    4: Colorspace.FCC,
    5: Colorspace.ITU601,
    6: Colorspace.ITU601,
    7: Colorspace.SMPTE240M,
    9: Colorspace.BT2020,
}
# The weights of red and blue in luma (ITU-T H.273, table 4).
LUMA_WEIGHTS = {
    Colorspace.ITU709: (0.2126, 0.0722),
    Colorspace.ITU601: (0.299, 0.114),
    Colorspace.FCC: (0.30, 0.11),
    Colorspace.SMPTE240M: (0.212, 0.087),
    Colorspace.BT2020: (0.2627, 0.0593),
}


def get_planes(frame: av.VideoFrame, dtype: type = np.uint8) -> list[np.ndarray]:
    """Returns a (height, stride) view of each plane. Including row padding keeps it contiguous."""
    planes: tuple[Any, ...] = frame.planes
    return [np.frombuffer(plane, dtype).reshape(plane.height, -1) for plane in planes]


def convert_yuv_to_rgb(
    planes: list[np.ndarray], width: int, matrix: Colorspace, *, full_range: bool
) -> Image:
    """Converts uint8 4:2:0 or 4:2:2 planes to a (height, `width`, 3) RGB image."""
    luma, cb, cr = map(make_read_only_view, planes)
    rgb = np.empty((len(luma), width * 3), np.uint8)
    _convert_planes_to_rgb(luma, cb, cr, _compute_coefficients(matrix, full_range), rgb)
    return rgb.reshape(-1, width, 3)


def convert_rgb_to_yuv(image: Image) -> av.VideoFrame:
    """Converts an RGB image with even dimensions to limited-range BT.709 4:2:0."""
    height, width = image.shape[:2]
    frame = av.VideoFrame(width, height, "yuv420p")
    luma, cb, cr = get_planes(frame)
    _convert_rgb_to_planes(make_read_only_view(image).reshape(height, -1), luma, cb, cr)
    return frame


def make_read_only_view(array: np.ndarray) -> np.ndarray:
    """Returns a contiguous read-only view, so that Numba compiles one signature per kernel."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


@cache
def _compute_coefficients(matrix: Colorspace, full_range: bool) -> np.ndarray:
    """Returns the int16 fixed-point coefficients of the conversion to RGB.

    Five gains have 13 fractional bits. The final offset has 5, and includes the rounding term.
    """
    kr, kb = LUMA_WEIGHTS[matrix]
    kg = 1 - kr - kb
    luma_gain, chroma_gain, black_level = (1, 1, 0) if full_range else (255 / 219, 255 / 224, 16)
    red_gain, blue_gain = 2 * (1 - kr) * chroma_gain, 2 * (1 - kb) * chroma_gain
    gains = luma_gain, red_gain, -blue_gain * kb / kg, -red_gain * kr / kg, blue_gain
    offset = 32 * (0.5 - black_level * luma_gain) + 0.5
    return np.rint([*np.multiply(gains, 2**13), offset]).astype(np.int16)


@kernel
def _convert_planes_to_rgb(
    luma: np.ndarray, cb: np.ndarray, cr: np.ndarray, coefficients: np.ndarray, rgb: np.ndarray
) -> None:
    # The casts keep the inner loop in 16-bit SIMD lanes, which maximizes the pixels per vector.
    width = rgb.shape[1] // 3
    is_420 = len(cb) < len(luma)
    # Each uint32 packs two copies of an int16 chroma term, which upsamples chroma horizontally.
    pairs = np.empty((3, (width + 1) // 2), np.uint32)
    r_pairs, g_pairs, b_pairs = pairs[0], pairs[1], pairs[2]
    r, g, b = r_pairs.view(np.int16), g_pairs.view(np.int16), b_pairs.view(np.int16)
    luma_gain, red_v, green_u, green_v, blue_u, offset = coefficients
    low, high = np.int16(0), np.int16(255)
    for row in range(len(rgb)):
        if not (is_420 and row & 1):
            cb_row, cr_row = cb[row >> is_420], cr[row >> is_420]
            for x in range(len(r_pairs)):
                u, v = np.int32(cb_row[x]) - 128, np.int32(cr_row[x]) - 128
                green_term = np.int32(green_u * u + green_v * v)
                r_pairs[x] = ((np.int32(red_v * v) >> 8) + offset & 0xFFFF) * 0x10001
                g_pairs[x] = ((green_term >> 8) + offset & 0xFFFF) * 0x10001
                b_pairs[x] = ((np.int32(blue_u * u) >> 8) + offset & 0xFFFF) * 0x10001
        y_row, rgb_row = luma[row], rgb[row]
        for x in range(width):
            y = np.int16(
                np.uint32(np.uint16(y_row[x] << 8)) * np.uint32(np.uint16(luma_gain)) >> 16
            )
            rgb_row[3 * x] = min(max(np.int16(np.int16(y + r[x]) >> 5), low), high)
            rgb_row[3 * x + 1] = min(max(np.int16(np.int16(y + g[x]) >> 5), low), high)
            rgb_row[3 * x + 2] = min(max(np.int16(np.int16(y + b[x]) >> 5), low), high)


@kernel
def _convert_rgb_to_planes(
    rgb: np.ndarray, luma: np.ndarray, cb: np.ndarray, cr: np.ndarray
) -> None:
    # BT.709 coefficients with 16 fractional bits. Chroma sums four pixels, so it shifts by 18.
    width = rgb.shape[1] // 3
    r_sums, b_sums = np.zeros(width, np.int16), np.zeros(width, np.int16)  # Sums of R-G and B-G.
    for row in range(len(rgb)):
        rgb_row, y_row = rgb[row], luma[row]
        for x in range(width):
            r, g, b = rgb_row[3 * x], rgb_row[3 * x + 1], rgb_row[3 * x + 2]
            y_row[x] = np.int32(11966 * r + 40254 * g + 4064 * b + (33 << 15)) >> 16
            r_sums[x] += np.int16(r) - np.int16(g)
            b_sums[x] += np.int16(b) - np.int16(g)
        if row & 1:
            cb_row, cr_row = cb[row >> 1], cr[row >> 1]
            for x in range(width // 2):
                r, b = r_sums[2 * x] + r_sums[2 * x + 1], b_sums[2 * x] + b_sums[2 * x + 1]
                cb_row[x] = np.int32(28784 * b - 6596 * r + (257 << 17)) >> 18
                cr_row[x] = np.int32(28784 * r - 2639 * b + (257 << 17)) >> 18
            for x in range(width):
                r_sums[x] = b_sums[x] = 0
