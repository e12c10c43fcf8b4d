"""Playback statistics: frame rate, latency, dropped frames and the execution time per node."""

import time
from collections import defaultdict, deque
from collections.abc import Mapping
from statistics import median

from nodeflow.engine.node_invocation import Timing
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.plan_queries import find_per_frame_steps

_WINDOW_FRAME_COUNT = 30  # The length of the sliding window for frame rate and latency.
_COLD_START_SECONDS = 0.25  # A slower first call probably includes compilation or model loading.


class PlaybackStats:
    """Statistics of the frames that the viewer has displayed."""

    def __init__(self) -> None:
        self.dropped_count = 0
        # Display timestamps and latencies, in seconds.
        self._samples: deque[tuple[float, float]] = deque(maxlen=_WINDOW_FRAME_COUNT)
        self._last_index: int | None = None

    def record_frame(self, index: int, latency: float) -> None:
        if self._last_index is not None:
            self.dropped_count += max(0, index - self._last_index - 1)
        self._last_index = index
        self._samples.append((time.perf_counter(), latency))

    def record_seek(self) -> None:
        """Excludes the gap before the next frame from `dropped_count`."""
        self._last_index = None

    def __str__(self) -> str:
        if len(self._samples) < 2:
            return ""
        frame_rate = (len(self._samples) - 1) / (self._samples[-1][0] - self._samples[0][0])
        latency_ms = 1000 * median(latency for _, latency in self._samples)
        return f"{frame_rate:.1f} fps · {latency_ms:.0f} ms latency · {self.dropped_count} dropped"


class NodeTimings:
    """The mean execution time of the most recent calls of every node.

    The time of a subgraph is the sum over the steps that it runs on every frame. A slow first call
    is labelled as such, because it is not representative.
    """

    def __init__(self, timings: Mapping[str, Timing]) -> None:
        self._timings = timings
        # Call counts and seconds by step name: the totals, and their most recent increments.
        self._totals: dict[str, tuple[int, float]] = {}
        self._increments: dict[str, tuple[int, float]] = {}

    def format_labels(self, plan: ExecutionPlan, prefix: str) -> dict[str, str]:
        """Returns timing labels by node name, for the scope with the dotted `prefix`."""
        self._update_increments()
        outputs = (ref for name, ref in plan.refs.items() if _is_scope_output(name, prefix))
        per_frame_steps = set(find_per_frame_steps(outputs))
        per_frame_seconds: dict[str, float] = defaultdict(float)
        run_once_seconds: dict[str, float] = defaultdict(float)
        cold_nodes: set[str] = set()
        for name, (call_count, seconds) in self._increments.items():
            if name.startswith(prefix) and (step := plan.steps.get(name)):
                node = name.removeprefix(prefix).partition(".")[0]
                if step in per_frame_steps:
                    per_frame_seconds[node] += seconds / call_count
                    if self._totals[name][0] == 1 and seconds > _COLD_START_SECONDS:
                        cold_nodes.add(node)
                elif not step.timeline:
                    run_once_seconds[node] += seconds / call_count
        labels = {
            node: f"{_format_duration(seconds)} once" for node, seconds in run_once_seconds.items()
        }
        for node, seconds in per_frame_seconds.items():
            labels[node] = _format_duration(seconds) + (" at first" if node in cold_nodes else "")
        return labels

    def _update_increments(self) -> None:
        # Iterate over a copy, because worker threads add entries concurrently.
        for name, timing in dict(self._timings).items():
            call_count, seconds = self._totals.get(name, (0, 0.0))
            if timing.call_count > call_count:
                self._increments[name] = timing.call_count - call_count, timing.seconds - seconds
                self._totals[name] = timing.call_count, timing.seconds


def _is_scope_output(name: str, prefix: str) -> bool:
    """Whether `name` has the form `node.output` after `prefix`."""
    return name.startswith(prefix) and name.count(".") == prefix.count(".") + 1


def _format_duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1000:.1f} ms" if seconds < 0.01 else f"{seconds * 1000:.0f} ms"
