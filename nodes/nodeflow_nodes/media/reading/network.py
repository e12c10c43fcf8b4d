"""Reading of a URL, which is either a file or a live stream."""

import errno
import tempfile
import time
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
from av.container import InputContainer

from nodeflow import Clip, Image, check_cancelled, inform, redacted
from nodeflow_nodes.media.reading.capture import LiveOptions, create_live_clip
from nodeflow_nodes.media.reading.connection import Connection
from nodeflow_nodes.media.reading.input_container import is_fragmented_mp4, open_url

# A fragmented MP4 is live if its timestamps' lead over the wall clock increases by less than a
# second in this time.
_FRAGMENT_PROBE_SECONDS = 2
_MAX_LIVE_BACKLOG_SECONDS = 30  # A live server buffers less video than this for a new client.


def read_url(
    url: str, read_file: Callable[[str], Clip[Image]], options: LiveOptions
) -> Clip[Image]:
    """Returns a live clip, or the result of `read_file` if `url` refers to a file."""
    container = open_url(url)
    if url.lower().startswith("http") and container.format.name != "hls":
        if container.size:
            container.close()
            return read_file(url)
        if is_fragmented_mp4(container):
            with container:
                if _is_faster_than_live(container):
                    return _read_downloaded_file(url, read_file)
            container = open_url(url)
        elif container.duration and container.duration_estimation_method != "bitrate":
            container.close()
            return _read_downloaded_file(url, read_file)
    connection = Connection(redacted(url), lambda: container)
    return create_live_clip(redacted(url), connection, partial(open_url, url), options)


def _is_faster_than_live(container: InputContainer) -> bool:
    """Returns whether `container` delivers data faster than a live stream, by demuxing it."""
    gain_time, initial_lead, max_lead = time.monotonic(), None, 0.0
    try:
        for packet in container.demux():
            check_cancelled()
            if (now := time.monotonic()) > gain_time + _FRAGMENT_PROBE_SECONDS:
                return False
            lead = float((packet.pts or 0) * (packet.time_base or 0)) - now
            initial_lead = lead if initial_lead is None else initial_lead
            if lead - initial_lead >= max_lead + 1:
                gain_time, max_lead = now, lead - initial_lead
            if max_lead > _MAX_LIVE_BACKLOG_SECONDS:
                break
    except av.FFmpegError as error:
        # A file may be truncated, or may end by closing the connection, which is reported as EIO.
        return max_lead > 0 or error.errno == errno.EIO
    return True


def _read_downloaded_file(url: str, read_file: Callable[[str], Clip[Image]]) -> Clip[Image]:
    """Reads a temporary copy of `url`, because a response of unknown length is not seekable."""
    # The import is deferred, because the HTTP client would slow the start of every run.
    from nodeflow_nodes.media.reading.http_client import download_file

    inform(f"Downloading {redacted(url)}, because the server does not report its size.")
    directory = tempfile.TemporaryDirectory(prefix="nodeflow-", ignore_cleanup_errors=True)
    path = Path(directory.name, "download")
    try:
        download_file(url, path)
        clip = read_file(str(path))
    except BaseException:
        directory.cleanup()
        raise
    weakref.finalize(clip.timeline, directory.cleanup)
    return clip
