"""The engine's entry point: evaluates a plan's values and frames, with shared caches."""

import threading
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from threadpoolctl import threadpool_limits

from nodeflow.engine.cache import DiskCache, MemoryCache
from nodeflow.engine.node_invocation import NodeInvoker
from nodeflow.engine.passes import FrameResult, evaluate_stateless_frame, run_pass
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.program import Program
from nodeflow.engine.reliability import UnreliableFrames
from nodeflow.engine.state import PREVIEW_ORIGIN, PassState, get_state_key
from nodeflow.engine.static_evaluation import StaticEvaluator
from nodeflow.engine.steps import OutputRef, Step
from nodeflow.errors import Cancelled, InputError
from nodeflow.sdk import context

DEFAULT_MAX_MEMORY_BYTES = 256 * 2**20
# The maximum seek distance, in frames, at which a preview reuses its state and does not rebuild it.
_MAX_STATE_REUSE_DISTANCE = 8


class Session:
    """Evaluates plans, and caches their results across requests and plans.

    All methods may be called from any thread, but only one preview may run at a time. Setting the
    `cancel` event of a request makes it raise `Cancelled`.

    Args:
        threads: The number of threads. The default is the number of usable cores.
        memory: The capacity of the memory cache, in bytes.

    Attributes:
        timings: The accumulated call count and time of every node, by dotted name.
        unreliable_frames: The frames that nodes have flagged so far.
        new_outputs: The output paths at which `staged` must not replace a file.
    """

    def __init__(
        self,
        *,
        threads: int | None = None,
        memory: int = DEFAULT_MAX_MEMORY_BYTES,
        listener: context.Listener | None = None,
        disk_cache: DiskCache | None = None,
    ) -> None:
        self.threads = threads or context.count_usable_cores()
        self.unreliable_frames = UnreliableFrames()
        self.new_outputs: set[Path] = set()
        self.listener = _SessionListener(listener or context.Listener(), self.unreliable_frames)
        self._memory_cache = MemoryCache(memory)
        invoker = NodeInvoker()
        self.timings = invoker.timings
        self._evaluator = StaticEvaluator(
            self._memory_cache, disk_cache or DiskCache(), invoker, self.threads
        )
        self._preview_state: PassState | None = None
        # The matrices are small, and BLAS threads that spin between calls would waste cores.
        self._blas_limits = threadpool_limits(1, "blas")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes previewed nodes, cameras and network connections, and restores the BLAS limits."""
        self._discard_preview_state()
        self._evaluator.retain_results(())
        self._blas_limits.restore_original_limits()

    def release_unused_sources(self, plan: ExecutionPlan) -> None:
        """Closes the sources that `plan` does not use. Call it only between requests."""
        self._evaluator.retain_results(plan.steps.values())

    @contextmanager
    def activate_context(self, cancel: threading.Event | None = None) -> Iterator[context.Context]:
        """Activates a request context. Read the frames of a clip from `get_value` inside it."""
        run_context = context.Context(
            self.threads, (cancel,) if cancel else (), self.listener, new_outputs=self.new_outputs
        )
        with context.use_context(run_context):
            yield run_context

    def get_value(self, ref: OutputRef, *, cancel: threading.Event | None = None) -> Any:
        """Returns the single value of `ref`, or a clip if it has frames."""
        with self.activate_context(cancel):
            return self._evaluator.get_value(ref)

    def export_values(
        self, steps: Sequence[Step], disk_cache: DiskCache, *, cancel: threading.Event | None = None
    ) -> dict[str, Step]:
        """Stores the run-once values that `steps` depend on in `disk_cache`, for other sessions.

        Returns, by key, the steps that were skipped because only a lazy port depends on them.
        """
        with self.activate_context(cancel):
            return self._evaluator.export_values(steps, disk_cache)

    def set_deferred_keys(self, keys: Collection[str]) -> None:
        """Makes requests raise `DeferredValueError` on a cache miss for any of `keys`."""
        self._evaluator.deferred_keys = keys

    def run_static_sink(self, sink: Step, *, cancel: threading.Event | None = None) -> None:
        """Runs a sink whose inputs are single values or whole clips."""
        with self.activate_context(cancel):
            self._evaluator.evaluate_step(sink)

    def stream_frames(
        self,
        refs: Sequence[OutputRef],
        start: int = 0,
        stop: int | None = None,
        *,
        sinks: Sequence[Step] = (),
        live: bool = False,
        cancel: threading.Event | None = None,
    ) -> Generator[FrameResult]:
        """Yields frames `start` to `stop` of `refs`, and runs `sinks` on those frames.

        The first sink, or else the first per-frame output, defines the timeline. Other outputs are
        sampled by time. A pre-roll rebuilds the state. If `live` is true, a file plays in real
        time.

        The sinks are finalized if the stream completes, and aborted if it is closed or fails.
        A live stream normally ends by being stopped, which also finalizes them.
        """
        with self.activate_context(cancel) as run_context:
            program = self._build_program(refs, sinks, start)
        state = PassState.create_preroll_state(start, program.total_preroll)
        source_step = _get_timeline_ref(refs, sinks).step
        try:
            yield from run_pass(
                program, state, start, stop, run_context, live=live, source_step=source_step
            )
        except BaseException as error:
            is_stop_request = isinstance(error, KeyboardInterrupt | Cancelled | GeneratorExit)
            with context.use_context(run_context):
                if is_stop_request and (live or program.timeline.live):
                    state.finalize_nodes()
                else:
                    state.exit_stack.__exit__(type(error), error, error.__traceback__)
            raise
        with context.use_context(run_context):
            state.finalize_nodes()

    def preview_frames(
        self,
        refs: Sequence[OutputRef],
        start: int = 0,
        stop: int | None = None,
        *,
        live: bool = False,
        cancel: threading.Event | None = None,
    ) -> Generator[FrameResult]:
        """Yields frames like `stream`, but caches them and keeps the state for the next request.

        Frames after a pre-roll, a short seek or dropped frames only approximate those of a run
        from frame 0, so they are cached separately.
        """
        cache = self._memory_cache
        with self.activate_context(cancel) as run_context:
            program = self._build_program(refs, (), start)
            stateless_result = None
            if stop == start + 1 and not program.timeline.live:
                origins = [0, PREVIEW_ORIGIN]
                stateless_result = evaluate_stateless_frame(program, start, cache, origins)
        if stateless_result:
            yield stateless_result
            return
        state = self._get_preview_state(program, start)
        source_step = _get_timeline_ref(refs, ()).step
        results = run_pass(
            program, state, start, stop, run_context, cache, live=live, source_step=source_step
        )
        with closing(results):
            yield from results

    def _build_program(
        self, refs: Sequence[OutputRef], sinks: Sequence[Step], start: int
    ) -> Program:
        timeline_ref = _get_timeline_ref(refs, sinks)
        length = self._evaluator.get_value(timeline_ref).timeline.length
        if length is not None and start >= length:
            raise InputError(
                f"There is no frame {start}: the clip has {length} frames, indexed from 0."
            )
        return self._evaluator.build_program(timeline_ref, list(refs), sinks)

    def _get_preview_state(self, program: Program, start: int) -> PassState:
        """Returns the last preview's state if it can continue at `start`, or else a new state."""
        state, steps = self._preview_state, program.ordered_steps
        if not steps:
            return PassState(0, start)
        if state and program.timeline.live:
            return state
        if (
            state
            and all(get_state_key(step) in state.instances for step in steps)
            and start > 0
            and abs(state.next_index - start) <= _MAX_STATE_REUSE_DISTANCE
        ):
            if state.next_index > start:
                state.origin, state.next_index = PREVIEW_ORIGIN, start
            return state
        self._discard_preview_state()
        state = self._preview_state = PassState.create_preroll_state(start, program.max_preroll)
        state.origin = PREVIEW_ORIGIN if state.origin else 0
        return state

    def _discard_preview_state(self) -> None:
        state, self._preview_state = self._preview_state, None
        if state:
            with self.activate_context():
                state.discard_nodes()


def _get_timeline_ref(refs: Sequence[OutputRef], sinks: Sequence[Step]) -> OutputRef:
    timelines = [sink.timeline for sink in sinks] + [ref.timeline for ref in refs]
    if timeline_ref := next(filter(None, timelines), None):
        return timeline_ref
    names = [sink.name for sink in sinks] + [f"{ref.step.name}.{ref.output}" for ref in refs]
    raise InputError(
        f"Expected a clip, got a single value with no frames from {', '.join(map(repr, names))}."
    )


class _SessionListener(context.Listener):
    """Forwards events to another listener, deduplicates warnings and collects flagged frames."""

    def __init__(self, listener: context.Listener, unreliable_frames: UnreliableFrames) -> None:
        self._listener, self._unreliable_frames = listener, unreliable_frames
        self._reported_warnings: dict[str, object] = {}

    def report_warning(self, message: str) -> None:
        # `setdefault` is atomic, so exactly one thread stores its token for a message.
        if self._reported_warnings.setdefault(message, token := object()) is token:
            self._listener.report_warning(message)

    def report_info(self, message: str) -> None:
        self._listener.report_info(message)

    def flag_frame(self, index: int, cause: str) -> None:
        self._unreliable_frames.add_range(cause, range(index, index + 1))

    def report_progress(self, task: str, done: int, total: int | None) -> None:
        self._listener.report_progress(task, done, total)
