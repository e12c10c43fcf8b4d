"""Stub nodes that exit, hang or race with another process. The file is a single-file plugin."""

import ctypes
import os
import sys
import time
from pathlib import Path
from typing import Literal

from nodeflow import Clip, Destination, node, parallel_map, staged

HANG_SECONDS = 200
HANG_MARKER = Path("hanging")
"""Created when a node starts to hang. It contains the process ID."""


def mark_hang() -> None:
    Path("pid").write_text(str(os.getpid()))
    Path("pid").replace(HANG_MARKER)


@node
def exit_process(a: int) -> int:
    sys.exit(0)


@node
class ExitInMethod:
    def __init__(self) -> None:
        self.exit_process_if_selected("__init__")

    def __enter__(self) -> None:
        self.exit_process_if_selected("__enter__")

    def __call__(self, a: int) -> int:
        return a

    def __exit__(self, *_: object) -> None:
        self.exit_process_if_selected("__exit__")

    def exit_process_if_selected(self, method: str) -> None:
        if method == os.environ["EXITING_METHOD"]:
            sys.exit(0)


@node
def exit_during_capture() -> Clip[int]:
    def capture_frames():
        yield 0, int
        sys.exit(0)

    return Clip.live(capture_frames)


@node
def hang_at_value(a: int, *, at: int = 3) -> int:
    if a == at:
        mark_hang()
        time.sleep(HANG_SECONDS)
    return a


@node
def hang_once(*, mode: Literal["python", "parallel", "native"]) -> Clip[int]:
    def hang(_: object) -> None:
        mark_hang()
        time.sleep(HANG_SECONDS)

    if mode == "native":  # Locking a mutex twice blocks in C, and a signal does not interrupt it.
        mutex, lock_mutex = ctypes.create_string_buffer(64), ctypes.CDLL(None).pthread_mutex_lock
        lock_mutex(mutex)
        mark_hang()
        lock_mutex(mutex)
    elif mode == "parallel":
        parallel_map(hang, [0])
    else:
        hang(0)
    return Clip.of([0])


@node
class WriteStaged:
    """Writes the last value through `staged`."""

    def __enter__(self) -> None:
        pass

    def __call__(self, a: int, *, path: Destination) -> None:
        self.value, self.path = a, path

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None:
            with staged(self.path) as partial_path:
                partial_path.write_text(str(self.value))


@node
def create_file(a: int, *, name: str) -> int:
    Path(name).write_text("unrelated")
    return a
