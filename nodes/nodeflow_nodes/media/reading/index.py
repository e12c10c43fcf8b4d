"""The frame index of a video file: presentation timestamps (PTS) and keyframes."""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from nodeflow import progress
from nodeflow_nodes.media.reading.decoding import (
    DEFAULT_FRAME_RATE,
    get_declared_rates,
    get_time_base,
    has_alpha_side_data,
)

# In these formats every frame depends on the previous one, regardless of its keyframe flag.
_SEQUENTIAL_FORMATS = ("gif", "apng")
_MAX_REORDER_DEPTH = 32  # Frames: the maximum offset between decoding and presentation order.
_PROGRESS_INTERVAL_PACKETS = 1024
# A file is truncated if its packets end this long before its declared duration.
_DURATION_TOLERANCE_SECONDS = 0.25
_MAX_BLOCK_HEADER_BYTES = 32  # More trailing data in a Matroska file indicates a partial block.
_TIMESTAMP_TOLERANCE_SECONDS = 0.001  # Containers may round timestamps to milliseconds.
_RATE_TOLERANCE = 0.1  # The maximum relative error of a declared rate against the median rate.


@dataclass(frozen=True)
class FrameIndex:
    """The frames of a video stream, in presentation order.

    Attributes:
        length: The number of frames.
        pts: The timestamp of each frame, in units of the stream's time base. None if the file's
            timestamps are missing or out of order.
        keyframe_indices: The frames at which decoding can start. None if the file is not seekable,
            in which case frames are identified by counting.
        is_truncated: Whether the file ends prematurely.
    """

    length: int
    pts: np.ndarray | None
    keyframe_indices: np.ndarray | None
    is_truncated: bool = False

    def find_frame(self, pts: int) -> int:
        """Returns the index of the frame nearest to `pts`, or -1 before the first frame."""
        assert self.pts is not None
        after = int(self.pts.searchsorted(pts, "right"))
        if 0 < after < self.length and self.pts[after] - pts < pts - self.pts[after - 1]:
            return after
        return after - 1

    def find_keyframe(self, frame_index: int) -> int:
        """Returns the index of the last keyframe at or before `frame_index`, or 0 if none."""
        keyframes = self.keyframe_indices
        if keyframes is None or not (count := keyframes.searchsorted(frame_index, "right")):
            return 0
        return int(keyframes[count - 1])

    def align_with_decoded_frames(self, decoded_pts: Sequence[int | None]) -> FrameIndex:
        """Returns a copy corrected with the timestamps of the first successfully decoded frames."""
        if self.pts is None or self.keyframe_indices is None:
            return self
        valid_pts = [pts for pts in decoded_pts if pts is not None]
        # Timestamps are missing or unordered in, for example, AVI files with B-frames.
        if len(valid_pts) < len(decoded_pts) or valid_pts != sorted(set(valid_pts)):
            return replace(self, pts=None, keyframe_indices=None)
        first = max(0, self.find_frame(valid_pts[0]))  # A capture may start between keyframes.
        alternate_pts = self.pts[first::2][: len(valid_pts)].tolist()
        # Camcorders store each field of an interlaced frame as a separate packet.
        step = 2 if len(valid_pts) > 2 and alternate_pts == valid_pts else 1
        pts = self.pts[first::step]
        keyframe_indices = (self.keyframe_indices[self.keyframe_indices >= first] - first) // step
        return replace(self, length=len(pts), pts=pts, keyframe_indices=keyframe_indices)


def build_index(container: InputContainer, stream: av.VideoStream) -> FrameIndex:
    """Indexes `stream` in a newly opened `container`, whose read position becomes undefined."""
    is_mp4 = container.format.name.startswith("mov")
    if is_mp4 and len(stream.index_entries) > 4 * _MAX_REORDER_DEPTH:
        with suppress(av.FFmpegError):
            if index := _read_sample_table(container, stream):
                return index
        container.seek(stream.index_entries[0].timestamp - 1, stream=stream)
    return _scan_packets(container, stream)


def _read_sample_table(container: InputContainer, stream: av.VideoStream) -> FrameIndex | None:
    """Builds the index from an MP4 sample table, or returns None if the table is insufficient.

    The table has only decoding timestamps (DTS). They determine the PTS unless frames are both
    reordered and unevenly spaced. Packets at both ends of the file are read to verify the result.
    """
    entries = stream.index_entries
    rows = ((entry.timestamp, entry.is_keyframe, entry.is_discard) for entry in entries)
    dts, is_keyframe, is_discarded = np.fromiter(rows, np.dtype((np.int64, 3))).T
    is_reordered = stream.codec_context.has_b_frames
    intervals, last_entry = np.diff(dts), entries[len(entries) - 1]
    is_complete = last_entry.pos + last_entry.size <= (container.size or 0)
    if not is_complete or is_discarded.any():
        return None
    if intervals.min() <= 0 or (is_reordered and np.ptp(intervals)):
        return None
    depth = _MAX_REORDER_DEPTH
    head_pts = sorted(islice(_read_packet_pts(container, stream), 2 * depth))[:depth]
    pts = dts - dts[0] + head_pts[0]
    container.seek(int(pts[-2 * depth]), stream=stream)
    tail_pts = sorted(_read_packet_pts(container, stream))[-depth:]
    if head_pts != pts[:depth].tolist() or tail_pts != pts[-depth:].tolist():
        return None
    return FrameIndex(len(pts), pts, np.flatnonzero(is_keyframe))


def _read_packet_pts(container: InputContainer, stream: av.VideoStream) -> Iterator[int]:
    return (packet.pts for packet in container.demux(stream) if packet.pts is not None)


def _scan_packets(container: InputContainer, stream: av.VideoStream) -> FrameIndex:
    """Builds the index by demuxing the whole file. Progress is reported in MiB."""
    pts, keyframe_pts, missing_pts_count = array("q"), array("q"), 0
    end_byte, end_seconds, is_truncated = 0, 0.0, False
    discarded_frame_seconds = 0.0
    try:
        for count, packet in enumerate((packet for packet in container.demux() if packet.size), 1):
            if count % _PROGRESS_INTERVAL_PACKETS == 0:
                progress((packet.pos or end_byte) >> 20, (container.size or 0) >> 20 or None)
            end_byte = max(end_byte, (packet.pos or 0) + packet.size)
            if packet.pts is not None:
                end_pts = packet.pts + (packet.duration or 0)
                end_seconds = max(end_seconds, end_pts * float(packet.time_base or 0))
            if packet.stream_index != stream.index:
                continue
            if packet.is_discard:
                discarded_frame_seconds = (packet.duration or 0) * float(packet.time_base or 0)
                continue
            is_truncated = packet.is_corrupt
            if packet.pts is None:
                missing_pts_count += 1
            else:
                pts.append(packet.pts)
                keyframe_pts.extend([packet.pts] * packet.is_keyframe)
    except av.InvalidDataError:
        is_truncated = True
    if container.duration:
        declared_seconds = container.duration / av.time_base
        # An edit list that starts inside a frame counts part of that frame, which FFmpeg discards.
        declared_seconds -= discarded_frame_seconds
        is_truncated |= 0 < end_seconds < declared_seconds - _DURATION_TOLERANCE_SECONDS
    elif container.format.name.startswith("matroska") and not has_alpha_side_data(stream):
        is_truncated |= (container.size or 0) - end_byte > _MAX_BLOCK_HEADER_BYTES
    # If every second packet has no timestamp, those packets are the second fields of frames.
    has_field_packets = abs(missing_pts_count - len(pts)) <= 1 and len(pts) > 1
    if (missing_pts_count and not has_field_packets) or (np.diff(keyframe_pts) <= 0).any():
        return FrameIndex(len(pts) + missing_pts_count, None, None, is_truncated)
    sorted_pts = np.sort(pts)
    can_seek = container.format.name not in _SEQUENTIAL_FORMATS and np.diff(sorted_pts).all()
    keyframe_indices = sorted_pts.searchsorted(keyframe_pts) if can_seek else None
    return FrameIndex(len(sorted_pts), sorted_pts, keyframe_indices, is_truncated)


def compute_timing(
    index: FrameIndex, stream: av.VideoStream
) -> tuple[Fraction, Sequence[Fraction] | None]:
    """Returns the frame rate and the frame times in seconds, which are None at a constant rate."""
    declared_rates = get_declared_rates(stream)
    if index.pts is None or index.length < 2:
        return next(iter(declared_rates), DEFAULT_FRAME_RATE), None
    pts, time_base = index.pts - index.pts[0], get_time_base(stream)
    median_rate = 1 / (time_base * max(1, int(np.median(np.diff(pts)))))
    for rate in *declared_rates, median_rate:
        errors = pts * float(time_base) - np.arange(index.length) / float(rate)
        if np.abs(errors).max() < _TIMESTAMP_TOLERANCE_SECONDS:
            return rate, None
    valid_rates = (rate for rate in declared_rates if abs(rate / median_rate - 1) < _RATE_TOLERANCE)
    return next(valid_rates, median_rate.limit_denominator(1001)), _FrameTimes(pts, time_base)


class _FrameTimes(Sequence[Fraction]):
    """Frame times in seconds, at 8 bytes per frame. A list of `Fraction` uses about 100 each."""

    def __init__(self, pts: np.ndarray, time_base: Fraction) -> None:
        self._pts, self._time_base = pts, time_base

    def __len__(self) -> int:
        return len(self._pts)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _FrameTimes(self._pts[index], self._time_base)
        return int(self._pts[index]) * self._time_base
