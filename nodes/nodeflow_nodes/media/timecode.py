"""SMPTE timecode arithmetic."""

import re
from fractions import Fraction
from typing import Any, NamedTuple, Self

_TIMECODE_PATTERN = re.compile(r"(\d+):(\d\d):(\d\d)([:;.])(\d+)")


class Timecode(NamedTuple):
    hours: int
    minutes: int
    seconds: int
    frames: int
    is_drop_frame: bool

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Parses `10:20:30:05`, or `10:20:30;05` for drop-frame. Returns None for other text."""
        if not (match := _TIMECODE_PATTERN.fullmatch(text)):
            return None
        hours, minutes, seconds, separator, frames = match.groups()
        return cls(int(hours), int(minutes), int(seconds), int(frames), separator != ":")

    @classmethod
    def from_exr_attribute(cls, value: Any) -> Self:
        return cls(value.hours, value.minutes, value.seconds, value.frame, value.dropFrame)

    def add_frames(self, frame_count: int, rate: Fraction) -> Timecode:
        """Returns the timecode `frame_count` frames later. It wraps after 24 hours."""
        base_rate = max(1, round(rate))
        # Drop-frame skips this many labels at the start of each minute, except every tenth minute.
        drop_count = base_rate // 15 if self.is_drop_frame else 0
        minutes = 60 * self.hours + self.minutes
        index = (60 * minutes + self.seconds) * base_rate + self.frames + frame_count
        index -= drop_count * (minutes - minutes // 10)
        period_count, remainder = divmod(index, 600 * base_rate - 9 * drop_count)
        short_minute_count = max(0, remainder - drop_count) // (60 * base_rate - drop_count)
        label = index + drop_count * (9 * period_count + short_minute_count)
        seconds, frames = divmod(label, base_rate)
        return Timecode(
            seconds // 3600 % 24, seconds // 60 % 60, seconds % 60, frames, self.is_drop_frame
        )

    def __str__(self) -> str:
        separator = ";" if self.is_drop_frame else ":"
        return f"{self.hours:02}:{self.minutes:02}:{self.seconds:02}{separator}{self.frames:02}"
