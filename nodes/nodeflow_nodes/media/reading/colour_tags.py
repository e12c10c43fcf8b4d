"""The colour tags of a video stream or frame, as ITU-T H.273 codes."""

from typing import NamedTuple, Self

import av

from nodeflow import ColourFormat
from nodeflow_nodes.media.primaries import BT2020, PRIMARIES_BY_CODE

_UNSPECIFIED = 2
_UNSPECIFIED_CODES = 0, _UNSPECIFIED  # ProRes uses 0 for "unknown".


class ColourTags(NamedTuple):
    transfer: int = _UNSPECIFIED
    primaries: int = _UNSPECIFIED
    matrix: int = _UNSPECIFIED

    @classmethod
    def read_tags(cls, source: av.VideoFrame | av.VideoCodecContext) -> Self:
        """Reads the tags of `source`. Decoding overwrites a codec context's container tags."""
        codes = source.color_trc, source.color_primaries, source.colorspace
        return cls(*(_UNSPECIFIED if code in _UNSPECIFIED_CODES else code for code in codes))

    def apply_defaults(self, defaults: ColourTags) -> ColourTags:
        """Replaces each unspecified code with the one in `defaults`."""
        pairs = zip(self, defaults, strict=True)
        return ColourTags(*(default if code == _UNSPECIFIED else code for code, default in pairs))

    def convert_to_colour_format(self) -> ColourFormat:
        """Returns a format with the transfer characteristic and the primaries."""
        if self.primaries == _UNSPECIFIED and ColourFormat(transfer=self.transfer).is_hdr:
            return ColourFormat(transfer=self.transfer, primaries=BT2020)
        primaries = PRIMARIES_BY_CODE.get(self.primaries, ColourFormat.BT709)
        return ColourFormat(transfer=self.transfer, primaries=primaries)


NO_TAGS = ColourTags()
