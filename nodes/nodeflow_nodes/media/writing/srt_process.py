"""An `ffmpeg` subprocess that sends a stream over SRT, which PyAV's wheels do not support."""

import subprocess
import threading
from contextlib import AbstractContextManager, suppress

_FFMPEG_COMMAND = (
    "ffmpeg -nostdin -v quiet -progress pipe:1 -probesize 32 -f nut -i pipe:0 "
    "-c copy -flush_packets 1 -f mpegts"
)
_EXIT_TIMEOUT_SECONDS = 3


class SrtProcess(AbstractContextManager["SrtProcess"]):
    """A subprocess that sends a stream to `url`.

    Attributes:
        pipe: The standard input of the subprocess, which accepts the NUT format.
        connected: An event that is set when the connection is established.
    """

    def __init__(self, url: str) -> None:
        self._process = subprocess.Popen(
            [*_FFMPEG_COMMAND.split(), url],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # FFmpeg's log messages contain the unredacted URL.
            start_new_session=True,  # Only the parent receives Ctrl-C, and then closes the stream.
            bufsize=0,
        )
        assert self._process.stdin
        self.pipe, self.connected = self._process.stdin, threading.Event()
        self._status_thread = threading.Thread(target=self._read_status_lines, daemon=True)
        self._status_thread.start()

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self.pipe.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_TIMEOUT_SECONDS)
        self._process.kill()
        self._process.wait()
        self._status_thread.join()

    def _read_status_lines(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if line.startswith(b"progress="):
                    self.connected.set()
