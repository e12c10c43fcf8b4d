"""The colour encoding of a source, and conversions of its precise pixels.

Precise pixels are float32 with straight alpha, and have the primaries of their source. They are
display-encoded like an 8-bit image, with black at 0 and reference white at 1, but are not clipped.
The methods below accept RGB or RGBA, and do not change alpha.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import cv2
import numpy as np

type Primaries = tuple[float, ...]
"""The CIE x and y of red, green, blue and white."""

type _Curve = Callable[[np.ndarray], np.ndarray]

_DISPLAY_GAMMA = 2.4  # The exponent of the ITU-R BT.1886 display transfer function.
_REFERENCE_WHITE_NITS = 203  # The luminance of HDR reference white in ITU-R BT.2408.
_PQ_PEAK = 10000 / _REFERENCE_WHITE_NITS
_PQ_M1, _PQ_M2 = 2610 / 16384, 2523 / 32
_PQ_C1, _PQ_C2, _PQ_C3 = 107 / 128, 2413 / 128, 2392 / 128
# The upper limit of a PQ signal. Invalid Y'CbCr can exceed 1, and the PQ curve has a pole near 2.
_MAX_PQ_SIGNAL = 1.5
# The HLG peak luminance, relative to reference white, and system gamma of a 1000-nit display.
_HLG_PEAK, _HLG_SYSTEM_GAMMA = 1000 / _REFERENCE_WHITE_NITS, 1.2
_HLG_A, _HLG_B, _HLG_C = 0.17883277, 0.28466892, 0.55991073
_BT2020_LUMA = np.array([0.2627, 0.678, 0.0593], np.float32)
_TINY = 1e-20  # An epsilon that prevents division by zero, far below any visible intensity.
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)


@dataclass(frozen=True)
class ColourFormat:
    """How a file encodes colour. The defaults describe 8-bit RGB with the BT.709 primaries.

    Attributes:
        bit_depth: Bits per channel.
        transfer: The transfer characteristic, as an ITU-T H.273 code.
        primaries: The CIE x and y of red, green, blue and white.
        matrix: The Y'CbCr matrix, as an H.273 code. It is 0 for RGB.
        is_full_range: Whether Y'CbCr uses every code value, instead of the limited video range.
        chroma_shift: The binary logarithm of the horizontal and vertical chroma subsampling.
    """

    BT709: ClassVar[Primaries] = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)
    LINEAR, SRGB, PQ, HLG = 8, 13, 16, 18
    LOG_DECADES: ClassVar[dict[int, float]] = {9: 2, 10: 2.5}  # The range of each log curve.
    KNEE = 0.6  # The fraction of reference white at which tone mapping starts.

    bit_depth: int = 8
    transfer: int = 1
    primaries: Primaries = BT709
    matrix: int = 0
    is_full_range: bool = False
    chroma_shift: tuple[int, int] = (0, 0)

    @property
    def is_hdr(self) -> bool:
        """Whether the 8-bit image of this format is tone-mapped."""
        return self.transfer in (self.PQ, self.HLG)

    @property
    def is_display_encoded(self) -> bool:
        """Whether `transfer` is a display curve, so the file's values are the precise pixels."""
        return self.transfer not in (self.LINEAR, self.PQ, self.HLG, *self.LOG_DECADES)

    def decode_signal(self, signal: np.ndarray) -> np.ndarray:
        """Converts a file's R'G'B' values, normalized to 1, to precise pixels."""
        if self.is_display_encoded:
            return signal
        return _map_magnitudes(
            signal, lambda rgb: self._encode_display(self._linearize_signal(rgb))
        )

    def encode_signal(self, pixels: np.ndarray) -> np.ndarray:
        """Converts precise pixels to a file's R'G'B' values: the inverse of `decode_signal`."""
        if self.is_display_encoded:
            return pixels
        return _map_magnitudes(
            pixels, lambda rgb: self._encode_linear_light(self._decode_display(rgb))
        )

    def convert_pixels(self, pixels: np.ndarray, target: ColourFormat) -> np.ndarray:
        """Converts precise pixels to those of `target`, tone-mapping HDR for an SDR target."""
        has_roll_off = self.is_hdr and not target.is_hdr and target.transfer != self.LINEAR
        is_hdr_to_linear = self.is_hdr and target.transfer == self.LINEAR
        if self.primaries == target.primaries and not (has_roll_off or is_hdr_to_linear):
            return pixels
        # An SDR BT.709 image is displayed with the curve of whichever format it is combined with.
        source_curve = target if self._is_standard else self
        target_curve = self if target._is_standard else target
        linear = _map_magnitudes(pixels, source_curve._decode_display)
        linear[..., :3] = cv2.transform(linear[..., :3], self.get_gamut_matrix(target))
        if has_roll_off:
            _scale_peaks(linear, _compress_highlights)
        return _map_magnitudes(linear, target_curve._encode_display)

    def expand_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Converts an edited 8-bit image of this format, normalized to 1, to precise pixels.

        It reverses the tone mapping of HDR, up to 1000 nits.
        """
        if self.is_hdr:
            linear = _map_magnitudes(pixels, self._decode_display)
            _scale_peaks(linear, _expand_highlights)
            pixels = _map_magnitudes(linear, self._encode_display)
        return ColourFormat().convert_pixels(pixels, self)

    def get_gamut_matrix(self, target: ColourFormat) -> np.ndarray:
        """Returns the 3 x 3 matrix from linear RGB in this format to linear RGB in `target`."""
        return np.linalg.solve(
            _compute_cone_response_matrix(target.primaries),
            _compute_cone_response_matrix(self.primaries),
        )

    @property
    def _is_standard(self) -> bool:
        return self.primaries == self.BT709 and not self.is_hdr and self.transfer != self.LINEAR

    def _encode_display(self, linear: np.ndarray) -> np.ndarray:
        encoded: np.ndarray = linear ** (1 / _DISPLAY_GAMMA)
        if self.transfer not in (self.LINEAR, self.SRGB):
            return encoded
        return np.asarray(np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * encoded - 0.055))

    def _decode_display(self, encoded: np.ndarray) -> np.ndarray:
        if self.transfer not in (self.LINEAR, self.SRGB):
            return np.asarray(encoded**_DISPLAY_GAMMA)
        upper_segment: np.ndarray = ((encoded + 0.055) / 1.055) ** 2.4
        return np.where(encoded <= 0.04045, encoded / 12.92, upper_segment)

    def _linearize_signal(self, signal: np.ndarray) -> np.ndarray:
        """Returns linear light, with reference white at 1 (ITU-R BT.2100, ITU-T H.273)."""
        if self.transfer == self.PQ:
            power = np.minimum(signal, _MAX_PQ_SIGNAL) ** (1 / _PQ_M2)
            ratio = np.maximum(power - _PQ_C1, 0) / (_PQ_C2 - _PQ_C3 * power)
            return np.asarray(_PQ_PEAK * ratio ** (1 / _PQ_M1))
        if self.transfer == self.HLG:
            upper_segment = (np.exp((signal - _HLG_C) / _HLG_A) + _HLG_B) / 12
            scene = np.where(signal <= 0.5, signal**2 / 3, upper_segment)
            gain = _HLG_PEAK * (scene @ _BT2020_LUMA) ** (_HLG_SYSTEM_GAMMA - 1)
            return np.asarray(scene * gain[..., None])
        if decades := self.LOG_DECADES.get(self.transfer):
            return np.asarray(10 ** (decades * (signal - 1)))
        return signal

    def _encode_linear_light(self, linear: np.ndarray) -> np.ndarray:
        if self.transfer == self.PQ:
            power = (linear / _PQ_PEAK) ** _PQ_M1
            return np.asarray(((_PQ_C1 + _PQ_C2 * power) / (1 + _PQ_C3 * power)) ** _PQ_M2)
        if self.transfer == self.HLG:
            luminance = np.maximum(linear @ _BT2020_LUMA / _HLG_PEAK, _TINY)
            scene = linear * (luminance ** (1 / _HLG_SYSTEM_GAMMA - 1) / _HLG_PEAK)[..., None]
            upper_segment = _HLG_A * np.log(np.maximum(12 * scene - _HLG_B, _TINY)) + _HLG_C
            return np.asarray(np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper_segment))
        if decades := self.LOG_DECADES.get(self.transfer):
            return np.asarray(np.maximum(1 + np.log10(np.maximum(linear, _TINY)) / decades, 0))
        return linear


def _map_magnitudes(pixels: np.ndarray, curve: _Curve) -> np.ndarray:
    """Applies `curve` to RGB, mirrored for negative values, which are outside the gamut."""
    result = np.empty_like(pixels)
    result[..., 3:] = pixels[..., 3:]
    with np.errstate(invalid="ignore", over="ignore"):  # A float image may contain infinity or NaN.
        for row, result_row in zip(pixels[..., :3], result[..., :3], strict=True):
            np.copysign(curve(np.abs(row)), row, out=result_row)  # One row fits in the CPU's cache.
    return result


def _scale_peaks(linear: np.ndarray, curve: _Curve) -> None:
    """Maps each pixel's largest channel through `curve` above the knee, preserving its hue."""
    peaks = np.maximum(np.maximum(linear[..., 0], linear[..., 1]), linear[..., 2])
    peaks = np.maximum(peaks, ColourFormat.KNEE)
    linear[..., :3] *= (curve(peaks) / peaks)[..., None]


def _compress_highlights(peaks: np.ndarray) -> np.ndarray:
    excess, headroom = peaks - ColourFormat.KNEE, 1 - ColourFormat.KNEE
    return np.asarray(ColourFormat.KNEE + headroom * excess / (excess + headroom))


def _expand_highlights(peaks: np.ndarray) -> np.ndarray:
    excess = (1 - ColourFormat.KNEE) * (peaks - ColourFormat.KNEE) / np.maximum(1 - peaks, _TINY)
    return np.asarray(np.minimum(ColourFormat.KNEE + excess, _HLG_PEAK))


@cache
def _compute_cone_response_matrix(primaries: Primaries) -> np.ndarray:
    """Returns the matrix from linear RGB to Bradford cone responses, with white at (1, 1, 1)."""
    x, y = np.reshape(primaries, (4, 2)).T
    responses = _BRADFORD @ np.array([x, y, 1 - x - y])
    colours, white = responses[:, :3], responses[:, 3]
    return np.asarray(colours * np.linalg.solve(colours, white) / white[:, None])
