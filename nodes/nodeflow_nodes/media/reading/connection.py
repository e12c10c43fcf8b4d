"""A connection to a camera or a stream, with timeouts that also apply to a blocked driver."""

import contextvars
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import av
from av.container import InputContainer

from nodeflow import InputError, check_cancelled

_OPEN_TIMEOUT_SECONDS = 30  # Includes the time to answer the system's request for camera access.
_FRAME_TIMEOUT_SECONDS = 5
_CLOSE_TIMEOUT_SECONDS = 1
_DEVICE_POLL_SECONDS = 0.002
_CANCEL_POLL_SECONDS = 0.02


class Connection:
    """Opens, demuxes and closes a container on a dedicated thread.

    FFmpeg's camera drivers ignore its timeouts, and may block for as long as the device is silent.
    Such a thread is abandoned, and closes the container if the driver ever returns.

    Attributes:
        container: The open container. Only its streams and properties may be accessed.
    """

    def __init__(self, name: str, open_container: Callable[[], InputContainer]) -> None:
        self._queue: queue.Queue[Any] = queue.Queue(maxsize=1)
        self._closed = threading.Event()
        run_in_context = contextvars.copy_context().run
        self._thread = threading.Thread(
            target=run_in_context, args=[self._run_demuxer, open_container], daemon=True
        )
        self._thread.start()
        try:
            self.container: InputContainer = self._receive_item(
                time.monotonic() + _OPEN_TIMEOUT_SECONDS,
                f"{name} did not open within {_OPEN_TIMEOUT_SECONDS} s.",
            )
        except BaseException:
            self._closed.set()
            raise

    def read_packets(self, video_stream: av.VideoStream) -> Iterator[av.Packet[Any]]:
        """Yields the packets of all streams. Raises `InputError` if `video_stream` stalls."""
        message = f"no frame was received for {_FRAME_TIMEOUT_SECONDS} s"
        deadline = time.monotonic() + _FRAME_TIMEOUT_SECONDS
        while (packet := self._receive_item(deadline, message)) is not None:
            is_video = packet.stream_index == video_stream.index
            yield packet
            if is_video:
                deadline = time.monotonic() + _FRAME_TIMEOUT_SECONDS

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_CLOSE_TIMEOUT_SECONDS)

    def _receive_item(self, deadline: float, timeout_message: str) -> Any:
        while time.monotonic() < deadline:
            check_cancelled()
            try:
                item = self._queue.get(timeout=_CANCEL_POLL_SECONDS)
            except queue.Empty:
                continue
            if isinstance(item, Exception):
                raise item
            return item
        raise InputError(timeout_message)

    def _send_item(self, item: object) -> bool:
        """Blocks until `item` is queued. Returns False if the connection is closed first."""
        while not self._closed.is_set():
            with suppress(queue.Full):
                self._queue.put(item, timeout=_CANCEL_POLL_SECONDS)
                return True
        return False

    def _run_demuxer(self, open_container: Callable[[], InputContainer]) -> None:
        try:
            container = open_container()
        except Exception as error:
            self._send_item(error)
            return
        with container:
            try:
                self._send_item(container)
                self._send_packets(container)
            except Exception as error:
                self._send_item(error)
            self._closed.wait()  # The consumer may access the streams until it closes.

    def _send_packets(self, container: InputContainer) -> None:
        """Queues every packet of `container` and then None. A non-blocking device is polled."""
        while not self._closed.is_set():
            try:
                if all(map(self._send_item, container.demux())):
                    self._send_item(None)
                return
            except av.BlockingIOError:
                self._closed.wait(_DEVICE_POLL_SECONDS)
