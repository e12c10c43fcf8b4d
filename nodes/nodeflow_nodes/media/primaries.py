"""Colour primaries, as the CIE x and y of red, green, blue and white."""

from nodeflow import ColourFormat

_D65_WHITE, _ACES_WHITE = (0.3127, 0.329), (0.32168, 0.33767)
BT2020 = (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, *_D65_WHITE)
DISPLAY_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, *_D65_WHITE)
ACES_AP0 = (0.7347, 0.2653, 0, 1, 0.0001, -0.077, *_ACES_WHITE)
ACES_AP1 = (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, *_ACES_WHITE)

PRIMARIES_BY_CODE = {1: ColourFormat.BT709, 9: BT2020, 12: DISPLAY_P3}
"""The ITU-T H.273 codes that are supported. Other primaries are treated as BT.709."""

CODE_BY_PRIMARIES = {primaries: code for code, primaries in PRIMARIES_BY_CODE.items()}
