import numpy as np
import pytest

from nodeflow import ColourFormat
from nodeflow_nodes.media.primaries import ACES_AP1, BT2020

SDR = ColourFormat()


def make_grey(value):
    return np.full((1, 1, 3), value, np.float32)


@pytest.mark.parametrize(
    ("transfer", "signal", "expected"),
    [
        (ColourFormat.PQ, 0.5807, 1),  # BT.2408: reference white is 58% in PQ and 75% in HLG.
        (ColourFormat.HLG, 0.75, 1),
        (ColourFormat.LINEAR, 0.18, 117.6 / 255),
        (9, 0.5, 0.1 ** (1 / 2.4)),
    ],
)
def test_decoding_matches_reference_levels(transfer, signal, expected):
    pixels = ColourFormat(10, transfer).decode_signal(make_grey(signal))
    assert pixels == pytest.approx(make_grey(expected), abs=1e-3)


def test_gamut_matrices_match_published_values():
    bt2020_matrix = ColourFormat(primaries=BT2020).get_gamut_matrix(SDR)
    assert bt2020_matrix[0] == pytest.approx([1.6605, -0.5876, -0.0728], abs=1e-4)
    acescg_matrix = ColourFormat(primaries=ACES_AP1).get_gamut_matrix(SDR)
    assert acescg_matrix[0] == pytest.approx([1.70505, -0.62179, -0.08326], abs=1e-4)


def test_expansion_reverses_tone_mapping():
    hdr = ColourFormat(10, ColourFormat.PQ, BT2020)
    pixels = np.float32([[[0.3, 0.4, 0.35], [1.5, 1.4, 1.3]]])
    tone_mapped = hdr.convert_pixels(pixels, SDR)
    assert tone_mapped.max() < 1
    assert hdr.expand_pixels(tone_mapped) == pytest.approx(pixels, abs=1e-3)


def test_sdr_white_becomes_hdr_reference_white():
    hdr = ColourFormat(10, ColourFormat.HLG, BT2020)
    signal = hdr.encode_signal(SDR.convert_pixels(make_grey(1), hdr))
    assert signal == pytest.approx(make_grey(0.75), abs=1e-3)
