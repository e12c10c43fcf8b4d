"""Thread-safe, frame-accurate random access to a video file."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice

import av

from nodeflow import Image, InputError, Origin, Sound, Timeline, is_path, redacted, threads, warn
from nodeflow_nodes.media.reading.colour_tags import ColourTags
from nodeflow_nodes.media.reading.decoding import (
    create_decoder,
    decode_packets,
    get_time_base,
    select_video_stream,
)
from nodeflow_nodes.media.reading.frame_conversion import FrameConverter, deinterlace_frame
from nodeflow_nodes.media.reading.index import build_index, compute_timing
from nodeflow_nodes.media.reading.input_container import InputFile
from nodeflow_nodes.media.reading.interpretation import AUTOMATIC_INTERPRETATION, Interpretation
from nodeflow_nodes.media.reading.seekable_decoder import SeekableDecoder

_MAX_DECODERS = 10
_MAX_IDLE_REQUESTS = 300  # A decoder unused for this many requests is released to free its memory.
# The idle limit for a decoder at the last frame. Every pass leaves one, and it is rarely reused.
_MAX_IDLE_REQUESTS_AT_END = 3 * _MAX_DECODERS
# Frames cached in addition to one per thread, since threads request frames slightly out of order.
_CACHE_MARGIN = 3
# These formats store one packet per frame with a correct timestamp, so probing needs one frame.
_RELIABLE_FORMATS = ("mov", "matroska", "gif")
_PROBE_FRAME_COUNT = 8  # Frames that are decoded to verify the index of any other format.
_HIGH_RESOLUTION_PIXELS = 1920 * 1200  # Larger frames are decoded with the whole thread budget.


@dataclass(eq=False)
class _DecoderSlot:
    """A pooled decoder, with its target frame and the sequence number of its latest request."""

    decoder: SeekableDecoder
    target_index: int
    last_request: int


class VideoReader:
    """Reads frames through a pool with one decoder per read position, to avoid repeated seeks."""

    def __init__(
        self, location: str, interpretation: Interpretation = AUTOMATIC_INTERPRETATION
    ) -> None:
        self._interpretation = interpretation
        self._file, self._name = InputFile(location), redacted(location)
        self._thread_count = threads()
        self._cache_size = self._thread_count + _CACHE_MARGIN
        self._lock, self._request_counter = threading.Lock(), count()
        self._slots: list[_DecoderSlot] = []
        with self._translate_read_errors():
            self._probe_file()

    def read_image(self, frame_index: int) -> Image:
        frame = self._decode_frame(frame_index)
        if frame.interlaced_frame:
            neighbours = [
                self._decode_frame(index)
                for index in (frame_index - 1, frame_index + 1)
                if 0 <= index < self._index.length
            ] or [frame]
            frame = deinterlace_frame([neighbours[0], frame, neighbours[-1]])
        return self._converter.convert_frame(frame)

    def _probe_file(self) -> None:
        """Initializes the frame converter, the index and the timeline."""
        with self._file.open_container() as container:
            stream = select_video_stream(container, self._name)
            container_tags = ColourTags.read_tags(stream.codec_context)
            decoder = create_decoder(stream, thread_count=1)
            frames = filter(None, decode_packets(decoder, container.demux(stream)))
            is_reliable = container.format.name.startswith(_RELIABLE_FORMATS)
            probed_frames = list(islice(frames, 1 if is_reliable else _PROBE_FRAME_COUNT))
            if not probed_frames:
                raise InputError(f"{self._name} has no decodable video frames.")
            self._converter = FrameConverter(
                self._name, stream, probed_frames[0], self._interpretation, container_tags
            )
            pixel_count = probed_frames[0].width * probed_frames[0].height
            self._is_high_resolution = pixel_count > _HIGH_RESOLUTION_PIXELS
        with self._file.open_container() as container:
            stream = select_video_stream(container, self._name)
            probed_pts = [frame.pts for frame in probed_frames]
            index = build_index(container, stream).align_with_decoded_frames(probed_pts)
            start_pts = (stream.start_time or 0) if index.pts is None else int(index.pts[0])
            start_seconds = start_pts * get_time_base(stream)
            audio = Sound(self._file.location, start_seconds) if container.streams.audio else None
            self._index = index
            self.timeline = Timeline(
                index.length,
                *compute_timing(index, stream),
                sound=audio,
                origin=Origin(self._file.location, start_seconds),
                bit_depth=max(8, self._converter.colour_format.bit_depth),
            )
        if index.is_truncated:
            warn(f"{self._name} is truncated. Only its first {index.length} frames are read.")

    def _decode_frame(self, frame_index: int) -> av.VideoFrame:
        decoder = self._select_decoder(frame_index)
        with decoder.lock, self._translate_read_errors():
            frame, is_corrupt = decoder.decode_frame(frame_index), decoder.has_corrupt_frames
        if is_corrupt or frame is None:
            self._file.check_file_unchanged()
            if frame is None:
                raise InputError(f"{self._name} is corrupt: frame {frame_index} cannot be decoded.")
            warn(f"{self._name} is corrupt. Undecodable frames are replaced by adjacent frames.")
        return frame

    @contextmanager
    def _translate_read_errors(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            hint = "" if is_path(self._file.location) else " Download it first."
            raise InputError(f"{self._name} cannot be read: {error.strerror}.{hint}") from None

    def _get_decoder_thread_count(self) -> int:
        """Returns the thread count for a new decoder.

        Inside the engine's frame pool, half of the threads are reserved for other nodes, unless
        the video has a high resolution.
        """
        is_in_frame_pool = threads() < self._thread_count
        if is_in_frame_pool and not self._is_high_resolution:
            return max(1, self._thread_count // 2)
        return self._thread_count

    def _is_expired(self, slot: _DecoderSlot, request: int) -> bool:
        is_at_end = slot.target_index >= self._index.length - 1
        max_idle_requests = _MAX_IDLE_REQUESTS_AT_END if is_at_end else _MAX_IDLE_REQUESTS
        return request - slot.last_request >= max_idle_requests

    def _select_decoder(self, frame_index: int) -> SeekableDecoder:
        """Returns the decoder nearest to `frame_index` that needs no backward seek.

        If there is none, it creates a decoder or, in a full pool, reuses the least recently used.
        """
        with self._lock:
            request = next(self._request_counter)
            slots = [slot for slot in self._slots if not self._is_expired(slot, request)]
            self._slots = slots
            max_target_index = frame_index + self._cache_size
            if candidates := [slot for slot in slots if slot.target_index <= max_target_index]:
                slot = max(candidates, key=lambda slot: slot.target_index)
                slot.target_index = max(slot.target_index, frame_index)
            elif len(slots) < _MAX_DECODERS:
                # Additional decoders are single-threaded, because they run concurrently.
                thread_count = self._get_decoder_thread_count() if len(slots) < 2 else 1
                decoder = SeekableDecoder(
                    self._file.open_video_stream, self._index, thread_count, self._cache_size
                )
                slots.append(slot := _DecoderSlot(decoder, frame_index, request))
            else:
                slot = min(slots, key=lambda slot: slot.last_request)
                slot.target_index = frame_index
            slot.last_request = request
            return slot.decoder
