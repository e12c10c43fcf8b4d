"""Opening of files and URLs with FFmpeg, with specific error messages."""

import errno
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Discard, Stream

from nodeflow import InputError, is_path, redacted
from nodeflow_nodes.media.reading.decoding import select_video_stream
from nodeflow_nodes.media.tls import (
    DEFAULT_PORT_BY_TLS_SCHEME,
    diagnose_certificate,
    get_tls_options,
)

_TIMEOUTS = 10, 5  # Seconds to open a URL, and seconds to read from it.
# The stream analysis duration, in microseconds. FFmpeg's default is five seconds.
_PROBE_OPTIONS = {"analyzeduration": "500000"}
# Disables persistent HTTP connections, because FFmpeg can reuse only those that it opened.
_HLS_OPTIONS = _PROBE_OPTIONS | {"http_persistent": "0"}
_RTSP_OPTIONS = {"rtsp_flags": "prefer_tcp"}  # UDP loses packets under load, corrupting frames.
_OPTIONS_BY_SCHEME: dict[str, dict[str, str]] = {
    "rtsp": _RTSP_OPTIONS,
    "rtsps": _RTSP_OPTIONS,
    "udp": {"overrun_nonfatal": "1"},
    **{scheme: {} for scheme in ("http", "https", "rtmp", "rtmps", "tcp")},
}


def open_url(url: str) -> InputContainer:
    """Opens `url`. FFmpeg's exceptions contain its credentials, so they are never propagated."""
    scheme, _, remainder = url.partition("://")
    if (scheme := scheme.lower()) not in _OPTIONS_BY_SCHEME:
        raise InputError(
            f"{redacted(url)} has an unsupported URL scheme. Use one of: "
            f"{', '.join(_OPTIONS_BY_SCHEME)}."
        )
    url, is_http = f"{scheme}://{remainder}", scheme.startswith("http")
    options = _PROBE_OPTIONS | _OPTIONS_BY_SCHEME[scheme]
    if is_http or scheme in DEFAULT_PORT_BY_TLS_SCHEME:  # HTTP may redirect to HTTPS.
        options |= get_tls_options()
    requires_hls_client = is_http and "ca_file" in options
    if requires_hls_client:  # FFmpeg then rejects a playlist with EINVAL, and requests no segment.
        options["format_whitelist"] = ",".join(av.formats_available - {"hls"})
    try:
        return av.open(url, options=options, timeout=_TIMEOUTS)
    except av.FFmpegError as error:
        is_playlist, cause = error.errno == errno.EINVAL, describe_connection_error(error, url)
    if requires_hls_client and is_playlist:
        # The import is deferred, because the HTTP client would slow the start of every run.
        from nodeflow_nodes.media.reading.hls import HlsClient

        client = HlsClient()
        try:
            return av.open(
                url, "r", "hls", _HLS_OPTIONS, timeout=_TIMEOUTS, io_open=client.open_resource
            )
        except av.FFmpegError as error:
            cause = client.last_error or describe_error(error)
    raise InputError(f"{redacted(url)} cannot be opened: {cause}. Check the URL and credentials.")


def describe_error(error: av.FFmpegError) -> str:
    """Returns the cause of `error` without the URL. PyAV raises `ExitError` on a timeout."""
    return "the connection timed out" if isinstance(error, av.ExitError) else str(error.strerror)


def describe_connection_error(error: av.FFmpegError, url: str) -> str:
    """Returns the cause of a failure to connect to `url`, which may be its TLS certificate."""
    return (error.errno == errno.EIO and diagnose_certificate(url)) or describe_error(error)


def is_fragmented_mp4(container: InputContainer) -> bool:
    """Returns whether `container` is an MP4 whose header lists no frames."""
    is_mp4 = container.format.name.startswith("mov")
    return is_mp4 and not any(stream.frames for stream in container.streams)


def discard_other_streams(container: InputContainer, stream: Stream) -> None:
    """Configures the demuxer to skip the packets of all streams except `stream`."""
    for other_stream in container.streams:
        if other_stream.index != stream.index:
            other_stream.discard = Discard.all


class InputFile:
    """A media file or URL that is opened repeatedly. A local file is checked for replacement."""

    def __init__(self, location: str) -> None:
        self.location = location
        self._initial_stat = Path(location).stat() if is_path(location) else None

    def open_container(self) -> InputContainer:
        if not self._initial_stat:
            return open_url(self.location)
        self.check_file_unchanged()
        if not self._initial_stat.st_size:
            raise InputError(f"{self.location} is an empty file.")
        try:
            return av.open(f"file:{self.location}")
        except OSError as error:
            raise InputError(f"{self.location} cannot be read: {error.strerror}.") from None
        except av.FFmpegError:
            with Path(self.location).open("rb") as file:
                is_mp4 = file.read(8).endswith(b"ftyp")
        if is_mp4:
            raise InputError(
                f"{self.location} is an incomplete recording or copy: its MP4 index (the moov "
                "atom) is missing. Copy it again from its source."
            )
        raise InputError(f"{self.location} is not a video or an image, or is corrupt.")

    def open_video_stream(self) -> av.VideoStream:
        container = self.open_container()
        stream = select_video_stream(container, redacted(self.location))
        discard_other_streams(container, stream)
        return stream

    def check_file_unchanged(self) -> None:
        """Raises `InputError` if the file was removed, replaced or truncated.

        A size increase is allowed, because the file may still be being recorded.
        """
        if initial := self._initial_stat:
            path = Path(self.location)
            current = path.stat() if path.exists() else None
            if not current or current.st_ino != initial.st_ino or current.st_size < initial.st_size:
                raise InputError(f"{path} was changed or removed while it was being read.")
