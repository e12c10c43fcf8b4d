"""H.264 streaming to an RTMP, SRT or UDP URL, with automatic reconnection."""

import shutil
import time
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace

import av
import numpy as np
from av.container import OutputContainer

from nodeflow import InputError, Send, Time, inform, redacted
from nodeflow_nodes.media.reading.input_container import describe_connection_error
from nodeflow_nodes.media.tls import get_tls_options
from nodeflow_nodes.media.writing.alpha_removal import composite_image_over_black
from nodeflow_nodes.media.writing.formats import ContainerFormat, WriteOptions
from nodeflow_nodes.media.writing.muxer import LOW_LATENCY_OPTIONS, open_muxer
from nodeflow_nodes.media.writing.srt_process import SrtProcess

# Streaming services reject an RTMP stream unless it has exactly one mono or stereo track.
_FLV = ContainerFormat("flv", ("h264",), "aac", requires_stereo_track=True)
MUXER_BY_SCHEME = {
    "rtmp": _FLV,
    "rtmps": _FLV,
    "srt": ContainerFormat("nut", ("h264",), "aac"),  # The format of the pipe to `SrtProcess`.
    "udp": ContainerFormat("mpegts", ("h264",), "aac"),
}
_UDP_OPTIONS = {"pkt_size": "1316"}  # Bytes: seven MPEG-TS packets, which fit in an Ethernet frame.
_RTMP_OPTIONS = {"tcp_nodelay": "1", "flvflags": "no_duration_filesize"}
_NETWORK_TIMEOUT_SECONDS = 5
_NO_RESPONSE = "no response from the server"
_RETRY_DELAY_SECONDS = 1
# At the reference quality, 1080p30 is limited to 6 Mbit/s, as streaming services recommend.
_BITS_PER_PIXEL, _REFERENCE_QUALITY = 0.1, 80
_QUALITY_PER_DOUBLING = 20  # The increase in 'quality' that doubles the bit rate limit.
_MAX_BUDGET_FRAME_RATE = 60  # Frames per second. Higher rates do not increase the bit rate limit.
_MIN_BIT_RATE = 500_000  # Bits per second: the lower bound of the limit, for small frames.


def check_stream_url(url: str) -> None:
    """Raises `InputError` if `url` requires the `ffmpeg` executable and it is not on the PATH."""
    if url.lower().startswith("srt:") and not shutil.which("ffmpeg"):
        raise InputError(
            "SRT output requires the ffmpeg executable, because PyAV does not support SRT. "
            "Install ffmpeg, or use RTMP."
        )


class StreamWriter(AbstractContextManager[Send]):
    """Streams frames to `url`.

    A failed initial connection raises `InputError`. A lost connection is retried indefinitely.
    """

    def __init__(self, url: str, options: WriteOptions) -> None:
        scheme, _, remainder = url.partition("://")
        self._scheme, self._name = scheme.lower(), redacted(url)
        self._url, self._format = f"{self._scheme}://{remainder}", MUXER_BY_SCHEME[self._scheme]
        self._options = replace(options, codec="h264", alpha="drop")
        self._exit_stack = ExitStack()
        self._write_frame: Send | None = None
        self._srt_process: SrtProcess | None = None
        self._has_connected = False
        self._disconnect_time: float | None = None

    def __enter__(self) -> Send:
        return self._send_frame

    def __exit__(self, *_: object) -> None:
        if self._write_frame:
            self._close_connection(_NO_RESPONSE)

    def _send_frame(self, image: np.ndarray, frame_time: Time) -> None:
        if (
            not self._write_frame
            and self._disconnect_time
            and time.monotonic() - self._disconnect_time < _RETRY_DELAY_SECONDS
        ):
            return
        frame_time = replace(frame_time, live=True)  # Use low-latency encoding for any source.
        try:
            self._write_frame = self._write_frame or self._open_connection(image, frame_time)
            self._write_frame(composite_image_over_black(image), frame_time)
        except (OSError, av.FFmpegError) as error:
            cause = _NO_RESPONSE
            if isinstance(error, av.FFmpegError) and not self._srt_process:
                cause = describe_connection_error(error, self._url)
            self._close_connection(cause)
            if self._disconnect_time is None:
                inform(f"{self._name} disconnected: {cause}. Reconnecting.")
            self._disconnect_time = time.monotonic()
            return
        if not self._srt_process or self._srt_process.connected.is_set():
            if self._disconnect_time:
                inform(f"{self._name} reconnected.")
            self._has_connected, self._disconnect_time = True, None

    def _open_connection(self, image: np.ndarray, frame_time: Time) -> Send:
        rate = float(frame_time.timeline.rate)
        pixel_rate = image.shape[0] * image.shape[1] * min(rate, _MAX_BUDGET_FRAME_RATE)
        quality_scale = 2 ** ((self._options.quality - _REFERENCE_QUALITY) / _QUALITY_PER_DOUBLING)
        bit_rate = str(max(_MIN_BIT_RATE, round(pixel_rate * _BITS_PER_PIXEL * quality_scale)))
        extra_options = {"g": str(max(1, round(rate))), "maxrate": bit_rate, "bufsize": bit_rate}
        container = self._exit_stack.enter_context(self._open_container())
        return self._exit_stack.enter_context(
            open_muxer(container, self._name, self._format, self._options, extra_options)
        )

    def _open_container(self) -> OutputContainer:
        """Returns a container that connects when its first packet is muxed."""
        muxer, options = self._format.muxer, LOW_LATENCY_OPTIONS
        if self._scheme == "srt":
            self._srt_process = self._exit_stack.enter_context(SrtProcess(self._url))
            return av.open(self._srt_process.pipe, "w", muxer, container_options=options)
        options = options | (_UDP_OPTIONS if self._scheme == "udp" else _RTMP_OPTIONS)
        if self._scheme == "rtmps":
            options |= get_tls_options()
        return av.open(
            self._url, "w", muxer, container_options=options, timeout=_NETWORK_TIMEOUT_SECONDS
        )

    def _close_connection(self, cause: str) -> None:
        """Raises `InputError` with `cause` if no connection has ever succeeded."""
        self._write_frame = None
        with suppress(OSError, av.FFmpegError):
            self._exit_stack.close()
        if self._srt_process:
            self._has_connected |= self._srt_process.connected.is_set()
        if not self._has_connected:
            raise InputError(
                f"Cannot connect to {self._name}: {cause}. Check the URL and the stream key."
            ) from None
