"""Conversion of HDR and wide-gamut video to SDR BT.709.

The signal is linearized according to BT.2100, scaled so that reference white (203 nits, BT.2408) is
1, and converted to the BT.709 primaries. Highlights are then compressed with a hue-preserving
roll-off.
"""

from functools import cache

import numpy as np

from nodeflow import ColourFormat, Image, kernel

_GAMMA = 2.4  # The display gamma of BT.1886.
# The HLG peak luminance, relative to reference white, for a display with a system gamma of 1.2.
_HLG_PEAK = 1000 / 203
_MAX_CODE = 1023  # The largest 10-bit code value, and the last index of each lookup table.


def is_hdr_or_wide_gamut(colour_format: ColourFormat) -> bool:
    """Returns whether video in this format requires `convert_to_bt709`."""
    return colour_format.is_hdr or colour_format.primaries != ColourFormat.BT709


def convert_to_bt709(planes: list[np.ndarray], width: int, colour_format: ColourFormat) -> Image:
    """Converts 10-bit green, blue and red uint16 `planes` to a (height, `width`, 3) uint8 image.

    It approximates `ColourFormat.convert_pixels` with lookup tables, which are much faster.
    """
    green, blue, red = planes
    rgb = np.empty((len(green), width, 3), np.uint8)
    gamut = colour_format.get_gamut_matrix(ColourFormat()).round(4).astype(np.float32)
    knee = np.float32(ColourFormat.KNEE if colour_format.is_hdr else np.finfo(np.float32).max)
    tables = _build_lookup_tables(colour_format.transfer)
    _tone_map_pixels(red, green, blue, *tables, gamut, knee, rgb)
    return rgb


@cache
def _build_lookup_tables(transfer: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns three lookup tables for the transfer characteristic `transfer`.

    They map a code value to linear light, the square root of luminance to a gain, and the square
    root of linear light to an 8-bit output value.
    """
    signal = np.linspace(0, 1, _MAX_CODE + 1)
    grey_ramp = ColourFormat(transfer=transfer).decode_signal(np.dstack([signal] * 3))
    linear, gain = grey_ramp[0, :, 0] ** _GAMMA, np.ones_like(signal)
    if transfer == ColourFormat.HLG:  # HLG's system gamma applies to luminance, not per channel.
        linear, gain = (linear / _HLG_PEAK) ** (1 / 1.2), signal**0.4 * _HLG_PEAK
    output_values = np.rint(255 * signal ** (2 / _GAMMA)).astype(np.uint8)
    return linear.astype(np.float32), gain.astype(np.float32), output_values


@kernel
def _tone_map_pixels(
    red: np.ndarray,
    green: np.ndarray,
    blue: np.ndarray,
    linear_lut: np.ndarray,
    gain_lut: np.ndarray,
    output_lut: np.ndarray,
    gamut: np.ndarray,
    knee: np.float32,
    rgb: np.ndarray,
) -> None:
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    lut_scale = np.float32(_MAX_CODE)
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            r = linear_lut[red[y, x] & _MAX_CODE]
            g = linear_lut[green[y, x] & _MAX_CODE]
            b = linear_lut[blue[y, x] & _MAX_CODE]
            luminance = np.float32(0.2627) * r + np.float32(0.678) * g + np.float32(0.0593) * b
            gain = gain_lut[np.uint32(np.sqrt(min(luminance, one)) * lut_scale + half)]
            bt709 = (
                gamut[0, 0] * r + gamut[0, 1] * g + gamut[0, 2] * b,
                gamut[1, 0] * r + gamut[1, 1] * g + gamut[1, 2] * b,
                gamut[2, 0] * r + gamut[2, 1] * g + gamut[2, 2] * b,
            )
            peak = gain * max(bt709[0], bt709[1], bt709[2])
            if peak > knee:
                excess, headroom = peak - knee, one - knee
                gain *= (knee + headroom * excess / (excess + headroom)) / peak
            for channel in range(3):
                linear = min(max(bt709[channel] * gain, zero), one)
                rgb[y, x, channel] = output_lut[np.uint32(np.sqrt(linear) * lut_scale + half)]
