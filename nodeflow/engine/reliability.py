"""Collects the frames that nodes flag as unreliable, and summarizes them for the user."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

_WIDESPREAD_FRACTION = 1 / 3  # The minimum fraction of flagged frames in an unreliable output.
_MAX_LISTED_RANGES = 8  # The maximum number of frame ranges in a message, to keep it readable.


@dataclass
class UnreliableFrames:
    """Flagged frames, as index ranges by cause. The ranges may overlap."""

    ranges: dict[str, list[range]] = field(default_factory=dict)

    @property
    def frame_count(self) -> int:
        """The number of distinct frames, over all causes."""
        all_ranges = (frames for ranges in self.ranges.values() for frames in ranges)
        return sum(map(len, _merge_ranges(all_ranges)))

    def add_range(self, cause: str, frames: range) -> None:
        """Flags `frames`, extending the last range if they are adjacent. This is thread-safe."""
        ranges = self.ranges.setdefault(cause, [])
        last_index = len(ranges) - 1
        if last_index >= 0 and (last := ranges[last_index]).stop == frames.start:
            ranges[last_index] = range(last.start, frames.stop)
        elif frames:
            ranges.append(frames)

    def select_range(self, limits: range) -> UnreliableFrames:
        """Returns the flagged frames within `limits`, for example to exclude a pre-roll."""
        selected = UnreliableFrames()
        for cause, ranges in self.ranges.items():
            for frames in _merge_ranges(ranges):
                start, stop = max(frames.start, limits.start), min(frames.stop, limits.stop)
                if start < stop:
                    selected.add_range(cause, range(start, stop))
        return selected

    def is_above_fraction_limit(self, written_count: int) -> bool:
        """Returns whether an output of `written_count` frames counts as unreliable."""
        return written_count > 0 and self.frame_count >= _WIDESPREAD_FRACTION * written_count

    def format_messages(self) -> list[str]:
        """Returns one message per cause, which lists the affected frames."""
        messages = []
        for cause, unmerged in self.ranges.items():
            ranges = _merge_ranges(unmerged)
            count = sum(map(len, ranges))
            listing = ", ".join(map(_format_range, ranges[:_MAX_LISTED_RANGES]))
            listing += " and later" if len(ranges) > _MAX_LISTED_RANGES else ""
            prefix = "1 frame is" if count == 1 else f"{count} frames are"
            messages.append(f"{prefix} unreliable ({listing}). {cause}")
        return messages

    def serialize_json(self) -> str:
        items = self.ranges.items()
        return json.dumps(
            [(cause, frames.start, frames.stop) for cause, ranges in items for frames in ranges]
        )

    def update_from_json(self, text: str) -> None:
        """Adds the frame ranges from `text`, which is in the format of `serialize_json`."""
        for cause, start, stop in json.loads(text):
            self.add_range(cause, range(start, stop))


def _merge_ranges(ranges: Iterable[range]) -> list[range]:
    merged: list[range] = []
    for frames in sorted(ranges, key=lambda frames: frames.start):
        if merged and frames.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, frames.stop))
        else:
            merged.append(frames)
    return merged


def _format_range(frames: range) -> str:
    return f"{frames.start}-{frames[-1]}" if len(frames) > 1 else str(frames.start)
