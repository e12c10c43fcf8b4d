"""Lazy clips and their timelines."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import count
from typing import Any

from nodeflow.errors import InputError
from nodeflow.sdk.live_source import Capture, LiveSource

# The tolerance in seconds for comparing timestamps, which containers round to milliseconds.
_TIMESTAMP_TOLERANCE = Fraction(1, 1000)


class EndOfClip(IndexError):
    """Raised for a frame index past the end of a clip, which may precede its declared length."""


@dataclass(frozen=True)
class Sound:
    """An audio source: a file path and a time range.

    Attributes:
        path: The file that contains the audio stream.
        start: The timestamp in that file that corresponds to time 0 of the clip, in seconds.
        stop: The timestamp at which the audio is cut, or None for the end of the file.
    """

    path: str
    start: Fraction = Fraction(0)
    stop: Fraction | None = None


@dataclass(frozen=True)
class Origin:
    """The position of a clip in its video file, from which a writer copies the metadata.

    Attributes:
        path: The video file.
        start: The timestamp in that file that corresponds to time 0 of the clip, in seconds.
        first_index: The index in that file of the clip's first frame.
        offset: The time from the file's first frame to the clip's first frame, in seconds.
    """

    path: str
    start: Fraction = Fraction(0)
    first_index: int = 0
    offset: Fraction = Fraction(0)


@dataclass(frozen=True, eq=False)
class Timeline:
    """The length, timestamps and source metadata of a clip.

    Attributes:
        length: The number of frames, or None if that is unknown.
        rate: Frames per second. For a variable frame rate, it is the nominal rate.
        times: The timestamps in seconds from the first frame, if they are not evenly spaced.
        sound: The audio source that a writer muxes with the frames.
        files: The path of every frame, for an image sequence.
        feed: The live source that delivers the frames of a camera or a stream.
        origin: The video file that the frames come from, if they are consecutive.
        bit_depth: The bits per channel of the source, or None if that is unknown.
    """

    length: int | None
    rate: Fraction = Fraction(30)
    times: Sequence[Fraction] | None = field(default=None, repr=False)
    sound: Sound | None = None
    files: Sequence[str] = field(default=(), repr=False)
    feed: LiveSource[Any] | None = None
    origin: Origin | None = None
    bit_depth: int | None = None

    @property
    def live(self) -> bool:
        """Whether the frames come from a camera or a stream."""
        return self.feed is not None

    def end(self, stop: int | None) -> int | None:
        """Returns the minimum of `stop` and the length, or None if both are None."""
        return min((end for end in (stop, self.length) if end is not None), default=None)

    def seconds(self, index: int) -> Fraction:
        """Returns the timestamp of frame `index`, or the duration if `index` equals the length."""
        if not self.times:
            return index / self.rate
        clamped_index = min(index, len(self.times) - 1)
        return self.times[clamped_index] + (index - clamped_index) / self.rate

    def index_at(self, seconds: Fraction | float) -> int:
        """Returns the index of the frame that is displayed at `seconds`, clamped to the clip."""
        timestamp = seconds + _TIMESTAMP_TOLERANCE
        times = self.times
        index = bisect_right(times, timestamp) - 1 if times else int(timestamp * self.rate)
        return max(0, index if self.length is None else min(index, self.length - 1))


@dataclass(frozen=True)
class Time:
    """The index and timestamp of the current frame. It is injected by parameter type.

    Attributes:
        live: Whether the run is synchronized to a clock, and may therefore skip frame indices.
        causal: Whether a file is processed as a stream, as with `--live`, so that later frames
            must not be read.
    """

    index: int = 0
    seconds: Fraction = Fraction(0)
    timeline: Timeline = field(default_factory=lambda: Timeline(1))
    live: bool = False
    causal: bool = False

    @property
    def can_look_ahead(self) -> bool:
        """Whether a node may use frames after this one."""
        return not (self.causal or self.timeline.live)


class Clip[T]:
    """A lazy sequence of frames, with thread-safe random access.

    Iterating over a clip that the engine supplied prefetches its frames in parallel.
    """

    def __init__(self, frame: Callable[[int], T], timeline: Timeline) -> None:
        self._compute_frame, self.timeline = frame, timeline

    @staticmethod
    def of[V](frames: Sequence[V], rate: Fraction | int = 30) -> Clip[V]:
        """Creates a clip from frames that are already in memory."""
        return Clip(frames.__getitem__, Timeline(len(frames), Fraction(rate)))

    @staticmethod
    def live[V](capture: Capture[V], rate: Fraction | int = 30) -> Clip[V]:
        """Creates a clip from a camera or a stream. Every index returns the latest frame."""
        source = LiveSource(capture)
        timeline = Timeline(None, Fraction(rate), feed=source)
        return Clip(lambda _: source.read_latest_frame(), timeline)

    def select(self, indices: Sequence[int]) -> Clip[T]:
        """Returns a clip of the frames at `indices`, with the same frame rate and no audio."""
        source = self.timeline
        files = [source.files[index] for index in indices] if source.files else ()
        timeline = Timeline(len(indices), source.rate, files=files, bit_depth=source.bit_depth)
        return Clip(lambda index: self[indices[index]], timeline)

    def trim(self, start: int, stop: int | None = None) -> Clip[T]:
        """Returns frames `start` to `stop` (exclusive), with their timestamps and their audio."""
        source = self.timeline
        if source.live:
            raise InputError(
                f"A live clip (a camera or a stream) cannot be trimmed, but 'start' is {start} and "
                f"'stop' is {stop}. Record it to a file first."
            )
        end = source.end(stop)
        if end is not None and start >= end:
            raise InputError(f"'start' must be less than the end frame {end}, but it is {start}.")
        offset, audio = source.seconds(start), source.sound
        if audio:
            is_end_trimmed = end is not None and end != source.length
            audio_stop = audio.start + source.seconds(end or 0) if is_end_trimmed else audio.stop
            audio = replace(audio, start=audio.start + offset, stop=audio_stop)
        times = [time - offset for time in source.times[start:end]] if source.times else None
        length = None if end is None else end - start
        if origin := source.origin:
            origin = Origin(
                origin.path,
                origin.start + offset,
                origin.first_index + start,
                origin.offset + offset,
            )
        files = source.files[start:end]
        timeline = replace(
            source, length=length, times=times, sound=audio, files=files, origin=origin
        )
        return Clip(lambda index: self[start + index], timeline)

    def __len__(self) -> int:
        if self.timeline.length is None:
            raise InputError(
                "This node requires a clip of known length, but its input is unbounded. Use a file."
            )
        return self.timeline.length

    def __bool__(self) -> bool:
        return self.timeline.length != 0

    def __getitem__(self, index: int) -> T:
        length = self.timeline.length
        absolute_index = int(index) + len(self) if index < 0 else int(index)
        if absolute_index < 0 or (length is not None and absolute_index >= length):
            raise EndOfClip(f"Frame index {index} is out of range for a clip of {length} frames.")
        return self._get_frame(absolute_index)

    def __iter__(self) -> Iterator[T]:
        for index in count():
            try:
                frame = self[index]
            except EndOfClip:
                return
            yield frame

    def _get_frame(self, index: int) -> T:
        """Computes the frame at a validated, non-negative `index`. Subclasses may override it."""
        return self._compute_frame(index)
