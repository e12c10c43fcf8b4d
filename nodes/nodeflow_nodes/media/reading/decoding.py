"""Video stream selection and decoding, shared by files and live sources."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, cast

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from nodeflow import InputError
from nodeflow_nodes.media.size_limits import MAX_FRAME_PIXELS, check_size

DEFAULT_FRAME_RATE = Fraction(30)  # Frames per second, for a source that declares no valid rate.
MPEG_CLOCK_RATE = 90000  # Hz. The timestamp resolution for live and variable-frame-rate video.
_ALPHA_DECODERS = {"vp9": "libvpx-vp9", "vp8": "libvpx"}  # FFmpeg's native decoders ignore alpha.


def select_video_stream(container: InputContainer, name: str) -> av.VideoStream:
    """Returns the default video stream, ignoring cover art. `name` is for error messages."""
    streams = [
        stream
        for stream in container.streams.video
        if Disposition.attached_pic not in stream.disposition
    ]
    if not streams or container.format.name == "tty":  # The tty demuxer renders text as video.
        detail = ", only audio" if container.streams.audio else ""
        raise InputError(f"{name} has no video stream{detail}.")
    best = container.streams.best("video")
    stream = next((stream for stream in streams if best and stream.index == best.index), streams[0])
    if stream.codec_context is None:
        raise InputError(f"{name} uses an unsupported video codec. Convert it to H.264.")
    check_size(name, stream.codec_context.width, stream.codec_context.height, MAX_FRAME_PIXELS)
    return stream


def get_time_base(stream: Stream) -> Fraction:
    """Returns the duration of one timestamp unit of `stream`, in seconds."""
    return Fraction(1) * stream.time_base if stream.time_base else Fraction(1, av.time_base)


def get_declared_rates(stream: av.VideoStream) -> list[Fraction]:
    """Returns the frame rates in the stream's headers, in descending order of reliability."""
    return [Fraction(1) * rate for rate in (stream.guessed_rate, stream.average_rate) if rate]


def has_alpha_side_data(stream: av.VideoStream) -> bool:
    """Returns whether alpha is stored as packet side data, as in WebM."""
    return {key.lower(): value for key, value in stream.metadata.items()}.get("alpha_mode") == "1"


def create_decoder(stream: av.VideoStream, thread_count: int, *, live: bool = False) -> Any:
    """Returns a codec context that decodes `stream`, including any alpha side data."""
    codec = stream.codec_context
    if has_alpha_side_data(stream) and codec.name in _ALPHA_DECODERS:
        codec = cast(av.VideoCodecContext, av.CodecContext.create(_ALPHA_DECODERS[codec.name], "r"))
    codec.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    codec.thread_count = thread_count
    # Frame threading adds one frame of latency per thread, so live sources use slice threading.
    codec.thread_type = "SLICE" if live else "AUTO"
    return codec


def decode_packets(
    decoder: Any, packets: Iterable[av.Packet[Any]]
) -> Iterator[av.VideoFrame | None]:
    """Yields the decoded frames, and None for each packet that fails to decode."""
    for packet in packets:
        if packet.size or packet.pts is None:  # An empty packet would signal the end of the stream.
            try:
                yield from decoder.decode(packet)
            except av.FFmpegError:
                yield None
