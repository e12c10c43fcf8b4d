"""A pass over frames to which outputs can be added while it runs."""

from collections.abc import Callable, Generator, Iterator
from typing import Any

from nodeflow.engine.passes import FrameResult
from nodeflow.engine.steps import OutputRef

type FrameStream = Generator[FrameResult]


class PreviewPass:
    """Iterates over the frames of `refs`, and restarts the engine's stream to add an output.

    An engine stream has a fixed set of outputs, but those that a view reads are known only once it
    runs. They cannot be read from their clips instead, because a live source has no random access
    and a stateful node would be replayed from frame 0.

    Attributes:
        refs: The outputs, in the order of `FrameResult.values`. `add_output` appends to it.
        is_frame_stale: Whether the pass has restarted since it yielded the current frame. The
            caller must then discard that frame, because the next iteration replaces it.
    """

    def __init__(
        self,
        open_stream: Callable[[list[OutputRef], int], FrameStream],
        refs: list[OutputRef],
        start: int,
    ) -> None:
        self._open_stream, self.refs, self._frame_index = open_stream, refs, start
        self._stream: FrameStream | None = None
        self._prefetched_frame: FrameResult | None = None
        self.is_frame_stale = False

    def __iter__(self) -> Iterator[FrameResult]:
        while frame := self._prefetched_frame or self._read_frame():
            self._prefetched_frame, self.is_frame_stale = None, False
            self._frame_index = frame.time.index
            yield frame

    def add_output(self, ref: OutputRef) -> Any:
        """Restarts at the current frame with `ref` added, and returns the value of `ref`.

        A live source continues at its next frame. If it has ended, the value is None.
        """
        self.close()
        if ref not in self.refs:
            self.refs.append(ref)
        self.is_frame_stale = True
        frame = self._prefetched_frame = self._read_frame()
        return frame.values[self.refs.index(ref)] if frame else None

    def close(self) -> None:
        stream, self._stream, self._prefetched_frame = self._stream, None, None
        if stream:
            stream.close()

    def _read_frame(self) -> FrameResult | None:
        # A failed stream is not kept, so that an error that a view catches is raised again by the
        # next iteration.
        stream, self._stream = self._stream, None
        stream = stream or self._open_stream(list(self.refs), self._frame_index)
        frame = next(stream, None)
        self._stream = stream
        return frame
