"""The `window` output backend, which displays the frames of a run.

The window runs in a child process. Qt requires the main thread, which the run occupies, and a
separate process also prevents the two from blocking each other.
"""

import os
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from nodeflow.editor.display import require_display, require_qt
from nodeflow.errors import Cancelled, InputError
from nodeflow.plugins.hooks import hookimpl
from nodeflow.sdk.clip import Time
from nodeflow.sdk.outputs import Output, Send

# A frame's header: height, width, channel count and a still-image flag. uint8 pixels follow it.
_FRAME_HEADER = struct.Struct("3I?")


@hookimpl
def nodeflow_outputs() -> list[Output]:
    return [Output("window", _open_window, _check_display)]


def _check_display(_: str) -> None:
    require_display("Alternatively, write the output to a file.")


@contextmanager
def _open_window(_: str) -> Iterator[Send]:
    command = [sys.executable, "-P", "-m", "nodeflow.editor.window_output"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        pipe = process.stdin
        assert pipe
        assert process.stdout
        # Wait for the ready byte, because a live run would drop frames while the child starts.
        if not process.stdout.read(1):
            raise InputError(
                "The output 'window' cannot be opened: its process exited during startup with "
                f"exit code {process.wait()}."
            )

        def send_frame(image: np.ndarray, time: Time) -> None:
            is_still = time.timeline.length == 1 and not time.live
            try:
                pipe.write(_FRAME_HEADER.pack(*np.atleast_3d(image).shape, is_still))
                pipe.write(np.ascontiguousarray(image).data)
                pipe.flush()
            except OSError:
                raise Cancelled from None  # The user closed the window.

        try:
            yield send_frame
        finally:
            with suppress(OSError):
                pipe.close()


def _receive_frames() -> Iterator[tuple[np.ndarray, bool]]:
    """Writes the ready byte to stdout, then yields frames and still-image flags from stdin."""
    os.write(1, b".")
    # `sys.stdin` is avoided, because a thread must not hold its lock when the interpreter exits.
    with open(0, "rb", closefd=False) as pipe:
        while len(header := pipe.read(_FRAME_HEADER.size)) == _FRAME_HEADER.size:
            *shape, is_still = _FRAME_HEADER.unpack(header)
            frame = np.empty(shape, np.uint8)
            if pipe.readinto(frame.data) == frame.size:
                yield frame, is_still


if __name__ == "__main__":
    try:
        require_qt()
    except InputError as error:
        sys.exit(str(error))
    from nodeflow.editor.qt.output_window import show_frames

    show_frames(_receive_frames())
    os._exit(0)  # A normal exit would destroy Qt objects that the reader thread still uses.
