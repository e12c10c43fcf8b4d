"""Frame-accurate seeking with a single decoder."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, dropwhile
from typing import Any

import av

from nodeflow import check_cancelled
from nodeflow_nodes.media.reading.decoding import create_decoder, decode_packets
from nodeflow_nodes.media.reading.index import FrameIndex

type _IndexedFrames = Iterator[tuple[int, av.VideoFrame]]
# Frames. A forward seek must skip more than this to offset the cost of refilling the decoder.
_MIN_SEEK_DISTANCE = 4
# After an overshoot, the seek target moves back by this many frames, then by this factor per retry.
_INITIAL_SEEK_BACKOFF, _SEEK_BACKOFF_FACTOR = 8, 4


class SeekableDecoder:
    """Decodes frames by index. It is fastest for recently decoded frames and those that follow.

    Attributes:
        lock: The lock that callers must hold.
        has_corrupt_frames: Whether a frame failed to decode completely.
    """

    def __init__(
        self,
        open_stream: Callable[[], av.VideoStream],
        index: FrameIndex,
        thread_count: int,
        cache_size: int,
    ) -> None:
        self.lock = threading.Lock()
        self.has_corrupt_frames = False
        self._open_stream, self._index = open_stream, index
        self._thread_count, self._cache_size = thread_count, cache_size
        self._stream_decoder: _StreamDecoder | None = None
        self._frames: _IndexedFrames | None = None
        self._cache: dict[int, av.VideoFrame] = {}
        self._cache_start = self._next_index = 0

    def decode_frame(self, frame_index: int) -> av.VideoFrame | None:
        """Returns the frame at `frame_index`, or None if no frame can be decoded.

        A corrupt frame is replaced by the next valid frame or, if there is none, by the last one.
        """
        # The iterator is restored only on success, so the call after an exception seeks again.
        frames, self._frames = self._frames, None
        is_far = self._index.find_keyframe(frame_index) > self._next_index + _MIN_SEEK_DISTANCE
        if frames is None or frame_index < self._cache_start or is_far:
            frames = self._seek_to_frame(frame_index)
        assert self._stream_decoder
        self._cache_start = max(self._cache_start, frame_index - self._cache_size)
        self._stream_decoder.skip_frames_before(self._cache_start)
        while self._next_index <= frame_index and (indexed_frame := next(frames, None)):
            check_cancelled()
            decoded_index, decoded_frame = indexed_frame
            self._cache = {i: frame for i, frame in self._cache.items() if i >= self._cache_start}
            self._cache[decoded_index], self._next_index = decoded_frame, decoded_index + 1
        self._frames = frames
        is_missing = frame_index not in self._cache
        self.has_corrupt_frames = self._stream_decoder.has_corrupt_frames or is_missing
        later_indices = (i for i in self._cache if i >= frame_index)
        return self._cache.get(min(later_indices, default=self._next_index - 1))

    def _seek_to_frame(self, frame_index: int) -> _IndexedFrames:
        """Returns an iterator that starts at or before `frame_index`.

        A container seek may overshoot, so this retries with earlier targets, and finally reopens
        the file.
        """
        self._cache, self._cache_start, self._next_index = {}, 0, 0
        keyframe_index, backoff = self._index.find_keyframe(frame_index), 0
        while keyframe_index > backoff:
            self._stream_decoder = self._stream_decoder or self._open_stream_decoder()
            with suppress(av.FFmpegError):
                frames = self._stream_decoder.decode_frames(keyframe_index - backoff)
                if (first := next(frames, None)) and first[0] <= frame_index:
                    self._cache_start = self._next_index = first[0]
                    return chain([first], frames)
            backoff = max(_INITIAL_SEEK_BACKOFF, _SEEK_BACKOFF_FACTOR * backoff)
        self._stream_decoder = self._open_stream_decoder()
        return self._stream_decoder.decode_frames(None)

    def _open_stream_decoder(self) -> _StreamDecoder:
        return _StreamDecoder(self._open_stream(), self._index, self._thread_count)


class _StreamDecoder:
    """Decodes an open stream sequentially, and assigns an index to each frame."""

    def __init__(self, stream: av.VideoStream, index: FrameIndex, thread_count: int) -> None:
        self._stream, self._index = stream, index
        self._decoder = create_decoder(stream, thread_count)
        # A container and its streams form a reference cycle. Without this finalizer, gigabytes can
        # accumulate before the garbage collector runs.
        weakref.finalize(self, stream.container.close).atexit = False
        self._min_required_pts: int | None = None
        self.has_corrupt_frames = False

    def skip_frames_before(self, frame_index: int) -> None:
        """Allows the decoder to skip non-reference frames before `frame_index`."""
        if self._index.pts is not None and self._index.keyframe_indices is not None:
            self._min_required_pts = int(self._index.pts[frame_index])

    def decode_frames(self, seek_index: int | None) -> _IndexedFrames:
        """Yields (index, frame) after a seek to `seek_index`, or from the start if it is None."""
        container: Any = self._stream.container
        packets, start_index, self._min_required_pts = container.demux(self._stream), 0, None
        if seek_index is not None:
            assert self._index.pts is not None
            container.seek(int(self._index.pts[seek_index]), stream=self._stream)
            self._decoder.flush_buffers()
            packets = dropwhile(lambda packet: not packet.is_keyframe, packets)
            if (keyframe_packet := next(packets, None)) is None:
                return
            packets = chain([keyframe_packet], packets)
            # The leading frames of an open GOP reference the skipped GOP, so they are discarded.
            start_index = max(0, self._index.find_frame(keyframe_packet.pts or 0))
        frame_index = start_index - 1
        for frame in decode_packets(self._decoder, self._apply_skip_mode(packets)):
            self.has_corrupt_frames |= frame.is_corrupt if frame else frame_index >= start_index
            if frame is not None:
                if self._index.keyframe_indices is None or frame.pts is None:
                    frame_index += 1
                else:
                    frame_index = self._index.find_frame(frame.pts)
                if frame_index >= start_index:
                    yield frame_index, frame

    def _apply_skip_mode(self, packets: Iterator[av.Packet[Any]]) -> Iterator[av.Packet[Any]]:
        """Yields `packets`, setting the decoder's `skip_frame` mode before each one."""
        # In HEVC, a higher temporal layer may depend on a frame that is marked as non-reference.
        can_skip = self._decoder.name == "h264"
        with suppress(av.InvalidDataError):  # Indexing stopped at the same invalid packet.
            for packet in packets:
                if can_skip:
                    min_pts, pts = self._min_required_pts, packet.pts
                    is_skippable = min_pts is not None and pts is not None and pts < min_pts
                    self._decoder.skip_frame = "NONREF" if is_skippable else "DEFAULT"
                yield packet
