from fractions import Fraction

import pytest

from nodeflow_nodes.media.timecode import Timecode

NTSC_RATE = Fraction(30000, 1001)


@pytest.mark.parametrize(
    ("start", "frame_count", "rate", "expected"),
    [
        ("10:20:30:05", 21, 25, "10:20:31:01"),
        ("23:59:59:23", 1, Fraction(24000, 1001), "00:00:00:00"),
        ("00:00:59;29", 1, NTSC_RATE, "00:01:00;02"),
        ("00:09:59;29", 1, NTSC_RATE, "00:10:00;00"),
        ("00:00:00;00", 107892, NTSC_RATE, "01:00:00;00"),
        ("01:01:59;59", 1, 2 * NTSC_RATE, "01:02:00;04"),
    ],
)
def test_timecode_advances_by_frames(start, frame_count, rate, expected):
    assert str(Timecode.parse(start).add_frames(frame_count, rate)) == expected
