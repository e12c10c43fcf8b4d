"""Evaluates run-once nodes, and wraps per-frame outputs as clips."""

import threading
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from cachetools import LRUCache

from nodeflow.engine.cache import MISSING, DiskCache, MemoryCache, StaticResult, is_cacheable_type
from nodeflow.engine.graph_clip import GraphClip
from nodeflow.engine.node_invocation import NodeInvoker, instantiate_node
from nodeflow.engine.program import Program
from nodeflow.engine.ranges import RangeClip, restrict_steps
from nodeflow.engine.steps import OutputRef, Step, find_upstream_steps
from nodeflow.engine.thread_pool import limit_opencv_threads
from nodeflow.errors import Cancelled
from nodeflow.sdk import context
from nodeflow.sdk.clip import Clip, Time

# The maximum number of cached results for frame ranges. The frames in flight span at most two
# ranges per value, so this suffices for three values.
_MAX_RANGE_RESULTS = 6


class DeferredValueError(Cancelled):
    """Aborts a request that requires the value `key`, which another process must compute."""

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.key = key


class StaticEvaluator:
    """Computes a run-once value on first use, on the calling thread and in its context.

    Attributes:
        deferred_keys: The keys of values that may be loaded from a cache, but not computed.
    """

    def __init__(
        self,
        memory_cache: MemoryCache,
        disk_cache: DiskCache,
        invoker: NodeInvoker,
        thread_count: int,
    ) -> None:
        self._memory_cache, self._disk_cache = memory_cache, disk_cache
        self._invoker, self._thread_count = invoker, thread_count
        self._range_results = LRUCache[tuple[str, range], StaticResult](_MAX_RANGE_RESULTS)
        self._range_results_lock = threading.Lock()
        self._results: dict[str, StaticResult] = {}
        self.deferred_keys: Collection[str] = ()
        self._uncacheable_keys: set[str] = set()
        self._locks: dict[str, threading.RLock] = {}

    def get_value(self, ref: OutputRef) -> Any:
        """Returns the single value of `ref`, or a clip if it has frames."""
        if ref.timeline is None:
            return self._evaluate_output(ref)
        timeline = self._evaluate_output(ref.timeline).timeline
        build_program = partial(self.build_program, ref.timeline, [ref])
        return GraphClip(timeline, build_program, self._memory_cache)

    def build_program(
        self, timeline_ref: OutputRef, outputs: list[OutputRef], sinks: Iterable[Step] = ()
    ) -> Program:
        """Compiles `outputs` and `sinks`, and computes the run-once values that they require."""
        return Program(
            timeline_ref,
            self._evaluate_output(timeline_ref),
            outputs,
            list(sinks),
            self.get_value,
            self.get_range_value,
            self._invoker,
        )

    def get_range_value(self, ref: OutputRef, timeline_ref: OutputRef, frames: range | None) -> Any:
        """Computes the run-once output `ref` from `frames` of a timeline. None means all frames.

        Only the latest results stay in memory, so a long clip can be processed range by range.
        """
        length = self._evaluate_output(timeline_ref).timeline.length
        if frames is None or (length is not None and frames == range(length)):
            return self.get_value(ref)
        key = ref.step.key, frames
        with self._locks.setdefault(f"{ref.step.key}:ranges", threading.RLock()):
            with self._range_results_lock:
                result = self._range_results.get(key)
            if result is None:
                copies = restrict_steps(ref.step, timeline_ref, frames)
                try:
                    result = self.evaluate_step(copies.get(ref.step, ref.step))
                finally:
                    for copy in copies.values():
                        self._results.pop(copy.key, None)
                        self._locks.pop(copy.key, None)
                with self._range_results_lock:
                    self._range_results[key] = result
        return ref.extract_value(result.value)

    def evaluate_step(self, step: Step) -> StaticResult:
        """Returns the result of a run-once step, and re-emits its warnings."""
        for dependency in find_upstream_steps([step], self._get_sources_if_uncached):
            with self._locks.setdefault(dependency.key, threading.RLock()):
                if not self._load_cached_result(dependency):
                    self._results[dependency.key] = self._compute_result(dependency)
        result = self._results.pop(step.key) if step.spec.is_sink else self._results[step.key]
        for message in result.warnings:
            context.warn(message)
        return result

    def export_values(self, steps: Iterable[Step], disk_cache: DiskCache) -> dict[str, Step]:
        """Computes the disk-cacheable values that `steps` depend on, and stores them.

        A value on a lazy port may never be requested. Unless it is already cached, it is skipped,
        and its step is returned by key.
        """
        deferred_steps: dict[str, Step] = {}

        def get_required_sources(step: Step) -> list[Step]:
            if _is_disk_cacheable(step):
                return []
            uncached = {
                source
                for source in _get_sources_by_mode(step, "lazy")
                if _is_disk_cacheable(source) and not self._load_cached_result(source)
            }
            deferred_steps.update({source.key: source for source in uncached})
            skipped = uncached.union(_get_sources_by_mode(step, "lazy_range"))
            return [source for source in step.get_sources() if source not in skipped]

        for step in filter(_is_disk_cacheable, find_upstream_steps(steps, get_required_sources)):
            disk_cache.put(step.key, self.evaluate_step(step))
        return deferred_steps

    def retain_results(self, steps: Iterable[Step]) -> None:
        """Releases all results except those of `steps`, and closes unused live sources."""
        for key in self._results.keys() - {step.key for step in steps}:
            result = self._results.pop(key)
            clips = _get_clips(result)
            for live_source in filter(None, (clip.timeline.feed for clip in clips)):
                if not any(
                    clip.timeline.feed is live_source
                    for retained in self._results.values()
                    for clip in _get_clips(retained)
                ):
                    live_source.close()
            if not clips:
                self._memory_cache.put(key, result)

    def _evaluate_output(self, ref: OutputRef) -> Any:
        return ref.extract_value(self.evaluate_step(ref.step).value)

    def _get_sources_if_uncached(self, step: Step) -> list[Step]:
        """Stops the traversal at a cached step, so that its sources are not computed or loaded."""
        if self._load_cached_result(step):
            return []
        if step.key in self.deferred_keys:
            raise DeferredValueError(step.key)
        ports = step.spec.inputs
        eager_refs = (ref for name, ref in step.inputs.items() if not ports[name].is_lazy)
        return [(ref.timeline or ref).step for ref in eager_refs]

    def _load_cached_result(self, step: Step) -> bool:
        """Loads the step's result from the memory or disk cache. Returns False on a miss."""
        if step.key not in self._results:
            if (result := self._memory_cache.get(step.key)) is not MISSING:
                self._results[step.key] = result
            elif _is_disk_cacheable(step) and (
                disk_result := self._disk_cache.get(step.key, step.spec.result)
            ):
                self._results[step.key] = disk_result
        return step.key in self._results

    def _compute_result(self, step: Step) -> StaticResult:
        warnings: list[str] = []
        # Use all threads even if a single-threaded frame requested this lazy value, because the
        # other frames are blocked until it is computed.
        step_context = replace(
            context.get_context(),
            task=step.name,
            warnings=warnings,
            thread_count=self._thread_count,
            result_flags=context.ResultFlags(),
        )
        with (
            context.use_context(step_context),
            limit_opencv_threads(self._thread_count),
            ExitStack() as exit_stack,
        ):
            arguments = [self._resolve_argument(step, port) for port in step.spec.arguments]
            context.progress(0)
            function = instantiate_node(step, exit_stack)
            value = self._invoker.call_node(step, None, function, arguments, step.settings)
        result = StaticResult(value.trim(*step.span) if step.span else value, tuple(warnings))
        is_live = any(clip.timeline.live for clip in _get_clips(result))
        if step.get_non_file_inputs() or is_live or not step_context.result_flags.is_cacheable:
            self._uncacheable_keys.add(step.key)
        if _is_disk_cacheable(step) and not self._has_uncacheable_dependency(step):
            self._disk_cache.put(step.key, result)
        return result

    def _resolve_argument(self, step: Step, port: str | None) -> Any:
        """Returns the argument for the input `port`, or the `Time` argument if it is None."""
        if port is None:
            return Time(causal=step.is_causal)
        if port not in step.inputs:
            return None
        ref, mode = step.inputs[port], step.spec.inputs[port].mode
        if mode == "lazy":
            return partial(self.get_value, ref)
        if mode == "lazy_range":
            assert step.input_timeline
            return partial(self.get_range_value, ref, step.input_timeline)
        if step.input_range and ref.timeline == step.input_range[0]:
            return RangeClip(self.get_value(ref), step.input_range[1])
        return self.get_value(ref)

    def _has_uncacheable_dependency(self, step: Step) -> bool:
        """Returns whether `step` depends on data that no key identifies, such as a live source."""
        keys = self._uncacheable_keys
        return bool(keys) and any(source.key in keys for source in find_upstream_steps([step]))


def _get_clips(result: StaticResult) -> list[Clip[Any]]:
    outputs = result.value if isinstance(result.value, tuple) else [result.value]
    return [output for output in outputs if isinstance(output, Clip)]


def _get_sources_by_mode(step: Step, port_mode: str) -> list[Step]:
    ports = step.spec.inputs
    return [ref.step for name, ref in step.inputs.items() if ports[name].mode == port_mode]


def _is_disk_cacheable(step: Step) -> bool:
    return step.is_disk_cache_candidate and is_cacheable_type(step.spec.result)
