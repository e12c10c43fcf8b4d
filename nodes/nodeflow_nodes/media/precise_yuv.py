"""Conversion between Y'CbCr of 9 to 16 bits and float32 R'G'B'.

Unlike swscale, it does not clip values outside the RGB cube. Chroma is replicated when it is read
and averaged when it is written, so a round trip restores every code value.
"""

import av
import numpy as np

from nodeflow import ColourFormat, kernel
from nodeflow_nodes.media.yuv import (
    COLOUR_MATRICES,
    LUMA_WEIGHTS,
    get_planes,
    make_read_only_view,
)

CHROMA_SHIFTS = {"420": (1, 1), "422": (1, 0), "444": (0, 0)}


def get_pixel_format(colour_format: ColourFormat, *, has_alpha: bool) -> str:
    """Returns FFmpeg's name for planar Y'CbCr in `colour_format`."""
    layout = next(
        key for key, shift in CHROMA_SHIFTS.items() if shift == colour_format.chroma_shift
    )
    return f"yuv{'a' * has_alpha}{layout}p{colour_format.bit_depth}le"


def convert_yuv_to_signal(frame: av.VideoFrame, colour_format: ColourFormat) -> np.ndarray:
    """Converts a frame with the pixel format of `colour_format` to float32 RGB or RGBA."""
    luma, cb, cr, *alpha = map(make_read_only_view, get_planes(frame, np.uint16))
    signal = np.empty((frame.height, frame.width, 3 + len(alpha)), np.float32)
    matrix = np.linalg.inv(_build_matrix(colour_format)).astype(np.float32)
    _convert_planes_to_signal(luma, cb, cr, colour_format.chroma_shift, matrix, signal)
    if alpha:
        signal[..., 3] = alpha[0][:, : frame.width] / np.float32(2**colour_format.bit_depth - 1)
    return signal


def convert_signal_to_yuv(signal: np.ndarray, colour_format: ColourFormat) -> av.VideoFrame:
    """Converts float32 RGB or RGBA to a frame with the pixel format of `colour_format`."""
    height, width, channel_count = signal.shape
    pixel_format = get_pixel_format(colour_format, has_alpha=channel_count == 4)
    frame = av.VideoFrame(width, height, pixel_format)
    luma, cb, cr, *alpha = get_planes(frame, np.uint16)
    max_code = np.float32(2**colour_format.bit_depth - 1)
    matrix, shift = _build_matrix(colour_format).astype(np.float32), colour_format.chroma_shift
    _convert_signal_to_planes(make_read_only_view(signal), shift, matrix, max_code, luma, cb, cr)
    if alpha:
        alpha[0][:, :width] = np.rint(np.fmin(np.fmax(signal[..., 3], 0), 1) * max_code)
    return frame


def _build_matrix(colour_format: ColourFormat) -> np.ndarray:
    """Returns the homogeneous 4 x 4 matrix from R'G'B' to code values (ITU-T H.273)."""
    kr, kb = LUMA_WEIGHTS[COLOUR_MATRICES[colour_format.matrix]]
    luma = np.array([kr, 1 - kr - kb, kb])
    cb, cr = ((0, 0, 1) - luma) / (2 - 2 * kb), ((1, 0, 0) - luma) / (2 - 2 * kr)
    unit = 2 ** (colour_format.bit_depth - 8)
    luma_range, chroma_range, black_level = 219 * unit, 224 * unit, 16 * unit
    if colour_format.is_full_range:
        luma_range, chroma_range, black_level = 256 * unit - 1, 256 * unit - 1, 0
    matrix = np.eye(4)
    matrix[:3, :3] = luma * luma_range, cb * chroma_range, cr * chroma_range
    matrix[:3, 3] = black_level, 128 * unit, 128 * unit
    return matrix


@kernel
def _convert_planes_to_signal(
    luma: np.ndarray,
    cb: np.ndarray,
    cr: np.ndarray,
    shift: tuple[int, int],
    matrix: np.ndarray,
    signal: np.ndarray,
) -> None:
    luma_gain, red_v, blue_u = matrix[0, 0], matrix[0, 2], matrix[2, 1]
    green_u, green_v = matrix[1, 1], matrix[1, 2]
    red_offset, green_offset, blue_offset = matrix[0, 3], matrix[1, 3], matrix[2, 3]
    for row in range(len(signal)):
        y_row, cb_row, cr_row, out = (
            luma[row],
            cb[row >> shift[1]],
            cr[row >> shift[1]],
            signal[row],
        )
        for x in range(len(out)):
            y = luma_gain * np.float32(y_row[x])
            u, v = np.float32(cb_row[x >> shift[0]]), np.float32(cr_row[x >> shift[0]])
            out[x, 0] = y + red_v * v + red_offset
            out[x, 1] = y + green_u * u + green_v * v + green_offset
            out[x, 2] = y + blue_u * u + blue_offset


@kernel
def _convert_signal_to_planes(
    signal: np.ndarray,
    shift: tuple[int, int],
    matrix: np.ndarray,
    max_code: np.float32,
    luma: np.ndarray,
    cb: np.ndarray,
    cr: np.ndarray,
) -> None:
    height, width = signal.shape[:2]
    for row in range(height):
        pixels, y_row = signal[row], luma[row]
        for x in range(width):
            y_row[x] = _compute_code(matrix, 0, pixels[x, 0], pixels[x, 1], pixels[x, 2], max_code)
    quarter = np.float32(0.25)
    for row in range(len(cb)):
        # Without subsampling, or at an odd edge, the two rows or the two columns coincide.
        top = signal[row << shift[1]]
        bottom = signal[min((row << shift[1]) + shift[1], height - 1)]
        for x in range((width + shift[0]) >> shift[0]):
            left = x << shift[0]
            right = min(left + shift[0], width - 1)
            r = quarter * (top[left, 0] + top[right, 0] + bottom[left, 0] + bottom[right, 0])
            g = quarter * (top[left, 1] + top[right, 1] + bottom[left, 1] + bottom[right, 1])
            b = quarter * (top[left, 2] + top[right, 2] + bottom[left, 2] + bottom[right, 2])
            cb[row, x] = _compute_code(matrix, 1, r, g, b, max_code)
            cr[row, x] = _compute_code(matrix, 2, r, g, b, max_code)


@kernel
def _compute_code(
    matrix: np.ndarray, row: int, r: float, g: float, b: float, max_code: np.float32
) -> np.uint16:
    value = matrix[row, 0] * r + matrix[row, 1] * g + matrix[row, 2] * b + matrix[row, 3]
    return np.uint16(min(value + np.float32(0.5), max_code) if value > 0 else np.float32(0))
