"""Bilinear resampling of a colour image on a warp grid: twice the speed of `cv2.remap` on RGB."""

from typing import Any

import cv2
import numpy as np

from nodeflow.sdk.kernel import kernel

f32, u32, u64 = np.float32, np.uint32, np.uint64

# Constants for arithmetic on the two 16-bit lanes of a uint32: the masks of their low and high
# bytes, and the rounding offset 0.5 in 8.8 fixed-point format.
_LOW_BYTES, _HIGH_BYTES, _ROUNDING = 0x00FF00FF, 0xFF00FF00, 0x00800080
_MAX_COORDINATE = 1e6  # The clamping limit, in pixels, that makes infinite coordinates finite.


def remap_colour_image(
    image: np.ndarray, points: np.ndarray, step: int, size: tuple[int, int], wraps: bool
) -> np.ndarray:
    """Resamples a uint8 RGB or RGBA image of at least 3 x 2 pixels at the points of a `Grid`."""
    (width, height), (rows, columns, channel_count) = size, image.shape
    source = np.ascontiguousarray(image).reshape(-1)
    source.setflags(write=False)  # numba would compile a second version for a writable array.
    grid_points = np.array(points, f32, order="C")
    output = np.empty((height, width), u32)
    _remap_pixels(source, columns, rows, channel_count, grid_points, step, wraps, output)
    rgba = output.view(np.uint8).reshape(height, width, 4)
    return rgba if channel_count == 4 else cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)


@kernel
def _remap_pixels(
    source: np.ndarray,
    columns: int,
    rows: int,
    channel_count: int,
    points: np.ndarray,
    step: int,
    wraps: bool,
    output: np.ndarray,
) -> None:
    """Fills `output` with packed RGBA pixels from the flattened image `source`.

    Coordinates are fixed-point, in 1/256 of a pixel. Every stage of a row is a separate loop, so
    that all stages except the loads are vectorized.
    """
    width = output.shape[1]
    source_x, source_y, offsets = np.empty(width, u32), np.empty(width, u32), np.empty(width, u32)
    upper_pairs, lower_pairs = np.empty(width, u64), np.empty(width, u64)
    xs, ys = _interpolate_grid_rows(points, 0, step), _interpolate_grid_rows(points, 1, step)
    # An unaligned 8-byte load reads two adjacent pixels.
    words = np.lib.stride_tricks.as_strided(source[:8].view(u64), (len(source) - 7,), (1,))
    stride, last_offset = u64(columns * channel_count), u64(len(source) - 8)
    period = f32(columns * 256)
    inverse_period = f32(1) / period if wraps else f32(0)
    max_x, max_y = (period - f32(1) if wraps else period - f32(256)), f32(rows * 256 - 256)
    for y in range(output.shape[0]):
        grid_y = (y + 0.5) / step + 0.5
        grid_row, fraction = int(grid_y), f32(grid_y - int(grid_y))
        above, below = xs[grid_row, step:], xs[grid_row + 1, step:]
        for x in range(width):
            value = above[x] + (below[x] - above[x]) * fraction + f32(0.5)
            value -= np.floor(value * inverse_period) * period
            source_x[x] = np.int32(min(max(value, f32(0)), max_x))
        above, below = ys[grid_row, step:], ys[grid_row + 1, step:]
        for x in range(width):
            value = above[x] + (below[x] - above[x]) * fraction + f32(0.5)
            source_y[x] = np.int32(min(max(value, f32(0)), max_y))
        max_offset = u32(0)
        for x in range(width):
            offsets[x] = ((source_y[x] >> 8) * columns + (source_x[x] >> 8)) * channel_count
            max_offset = max(max_offset, offsets[x])
        if max_offset + stride <= last_offset:
            for x in range(width):
                upper_pairs[x], lower_pairs[x] = words[offsets[x]], words[offsets[x] + stride]
        else:  # A load that would overrun `source` starts at `last_offset`, and is shifted.
            for x in range(width):
                upper_offset, lower_offset = u64(offsets[x]), offsets[x] + stride
                for pairs, offset in (upper_pairs, upper_offset), (lower_pairs, lower_offset):
                    overrun = max(offset, last_offset) - last_offset
                    pairs[x] = words[offset - overrun] >> min(overrun * u64(8), u64(56))
        output_row, pixel_bits = output[y], u64(8 * channel_count)
        for x in range(width):
            weight_x, weight_y = u32(source_x[x] & 255), u32(source_y[x] & 255)
            upper, lower = upper_pairs[x], lower_pairs[x]
            top = _interpolate_pixels(u32(upper), u32(upper >> pixel_bits), weight_x)
            bottom = _interpolate_pixels(u32(lower), u32(lower >> pixel_bits), weight_x)
            output_row[x] = _interpolate_pixels(top, bottom, weight_y)


@kernel
def _interpolate_grid_rows(points: np.ndarray, axis: int, step: int) -> np.ndarray:
    """Upsamples one coordinate of `points` horizontally, in 1/256 of a pixel. NaN becomes 0."""
    rows, columns = points.shape[0], points.shape[1]
    upsampled = np.zeros((rows, columns * step), f32)
    first_fraction = f32(step // 2 + 0.5) / f32(step) - f32(0.5)
    limit = f32(_MAX_COORDINATE)
    for row in range(rows):
        left = f32(0)
        for column in range(columns):
            value = points[row, column, axis]
            right = f32(0) if np.isnan(value) else f32(256) * min(max(value, -limit), limit)
            segment = upsampled[row, (column - 1) * step + step // 2 :]
            slope = (right - left) / f32(step)
            for n in range(step if column else 0):
                segment[n] = left + (right - left) * first_fraction + slope * f32(n)
            left = right
    return upsampled


@kernel
def _interpolate_pixels(a: Any, b: Any, weight: Any) -> Any:
    """Interpolates packed pixels, two channels at a time. `b` has the weight `weight` / 256."""
    complement = u32(256 - weight)
    even = u32(u32(a & _LOW_BYTES) * complement + u32(b & _LOW_BYTES) * weight + u32(_ROUNDING))
    odd_a, odd_b = u32((a >> 8) & _LOW_BYTES), u32((b >> 8) & _LOW_BYTES)
    odd = u32(odd_a * complement + odd_b * weight + u32(_ROUNDING))
    return u32(u32((even >> 8) & _LOW_BYTES) | u32(odd & _HIGH_BYTES))
