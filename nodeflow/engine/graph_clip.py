"""Exposes a per-frame output of a graph as a random-access `Clip`."""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property
from typing import Any

from nodeflow.engine import admission
from nodeflow.engine.cache import MemoryCache
from nodeflow.engine.frame_evaluation import Frame
from nodeflow.engine.passes import evaluate_stateless_frame, run_pass
from nodeflow.engine.program import Program
from nodeflow.engine.state import PassState
from nodeflow.sdk import context
from nodeflow.sdk.clip import Clip, Timeline


class GraphClip(Clip[Any]):
    """A per-frame output of a graph, as a clip.

    Random access returns the same frames as a sequential run from frame 0.
    """

    def __init__(
        self, timeline: Timeline, build_program: Callable[[], Program], cache: MemoryCache
    ) -> None:
        self.timeline = timeline
        self._build_program, self._cache = build_program, cache
        self._lock = threading.Lock()
        self._state: PassState | None = None
        self._state_finalizer: Callable[[], None] | None = None
        self._recent_frames: deque[tuple[int, Any]] = deque(maxlen=2 * context.threads())

    @cached_property
    def _program(self) -> Program:
        return self._build_program()

    def __iter__(self) -> Iterator[Any]:
        return self.iterate_range(0, None)

    def iterate_range(self, start: int, stop: int | None) -> Iterator[Any]:
        """Computes frames `start` to `stop` in parallel, after a pre-roll."""
        end = self.timeline.end(stop)
        state = PassState.create_preroll_state(start, self._program.total_preroll)
        results = run_pass(self._program, state, start, stop, context.get_context())
        with state.exit_stack, closing(results):
            for completed_count, result in enumerate(results, 1):
                context.progress(completed_count, end and end - start)
                yield result.values[0]

    def _get_frame(self, index: int) -> Any:
        if result := evaluate_stateless_frame(self._program, index, self._cache, [0]):
            return result.values[0]
        with self._lock:
            # The threads of a pass request frames slightly out of order. Serving those requests
            # from the recent frames avoids restarting the state from frame 0.
            if index not in dict(self._recent_frames):
                self._advance_state(index)
            return dict(self._recent_frames)[index]

    def _advance_state(self, target_index: int) -> None:
        state, self._state = self._state, None  # An exception discards the partly advanced state.
        if state is None or state.next_index > target_index:
            if self._state_finalizer:
                self._state_finalizer()
            state = PassState(0, 0)
            self._state_finalizer = weakref.finalize(self, state.discard_nodes)
            state.begin_pass(self._program.ordered_steps)
        stop = target_index + 1
        for request in admission.admit_all_frames(self.timeline, state.next_index, stop):
            index = request.time.index
            frame = Frame(request.time, self._cache, [0], state, sequence_number=index)
            self._recent_frames.append((index, self._program.compute_outputs(frame)[0]))
        state.next_index, self._state = stop, state
