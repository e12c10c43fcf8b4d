"""Demand-driven evaluation of one frame's operations, on a single thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from nodeflow.engine.cache import MISSING, MemoryCache
from nodeflow.engine.state import PassState
from nodeflow.sdk import context
from nodeflow.sdk.clip import Time
from nodeflow.sdk.live_source import CapturedFrame


class StateRequiredError(Exception):
    """Raised when a frame that depends on earlier frames is evaluated without state."""


@dataclass(eq=False)
class Operation:
    """A node in the dependency graph of one frame.

    Attributes:
        function: Called with the frame, followed by the values of `dependencies`.
        cache_key: The key under which the value is cached. None disables caching.
        is_history_dependent: Whether the value depends on earlier frames.
        is_ordered: Whether the operation must run for every frame, in order.
        reference_count: The number of consumers. The value is released after the last one has run.
    """

    function: Callable[..., Any]
    dependencies: Sequence[Operation] = ()
    cache_key: str | None = None
    is_history_dependent: bool = False
    is_ordered: bool = False
    reference_count: int = 0

    def __post_init__(self) -> None:
        for dependency in self.dependencies:
            dependency.reference_count += 1

    def retain_value(self) -> Self:
        """Keeps this operation's value for the lifetime of the frame. Returns `self`."""
        self.reference_count += 1
        return self


@dataclass(eq=False)
class Frame:
    """The values of one frame. An operation is evaluated at most once per frame.

    Attributes:
        origins: The state origins whose cached history-dependent values are acceptable. New values
            are cached under the last origin.
        state: The state of the pass, or None for stateless evaluation.
        sequence_number: The frame's position in the pass, in order of admission.
        captured_frame: The frame's content, if the source is live.
    """

    time: Time
    cache: MemoryCache | None = None
    origins: Sequence[int] = (0,)
    state: PassState | None = None
    sequence_number: int = 0
    captured_frame: CapturedFrame[Any] | None = None
    values: dict[Operation, Any] = field(default_factory=dict)
    _use_counts: dict[Operation, int] = field(default_factory=dict)

    def evaluate_operation(self, target: Operation) -> Any:
        """Returns the value of `target`, evaluating only the dependencies that it requires."""
        values, use_counts, cache = self.values, self._use_counts, self.cache
        stack = [(target, False)]
        while stack:
            operation, is_ready = stack.pop()
            dependencies = operation.dependencies
            if is_ready:
                context.check_cancelled()
                values[operation] = operation.function(self, *map(values.__getitem__, dependencies))
                if cache and operation.cache_key:
                    cache.put(self._make_cache_key(operation, self.origins[-1]), values[operation])
                for dependency in dependencies:
                    use_counts[dependency] = use_counts.get(dependency, 0) + 1
                    if use_counts[dependency] == dependency.reference_count:
                        values[dependency] = None
            elif operation not in values and not (
                cache and self._load_cached_value(operation, cache)
            ):
                if operation.is_ordered and self.state is None:
                    raise StateRequiredError
                stack.append((operation, True))
                stack += [
                    (dependency, False)
                    for dependency in reversed(dependencies)
                    if dependency not in values
                ]
        return values[target]

    def _load_cached_value(self, operation: Operation, cache: MemoryCache) -> bool:
        """Copies the operation's cached value into `values`. Returns False on a miss."""
        # An ordered operation bypasses the cache during a pass, because it must update its state.
        if operation.cache_key is None or (operation.is_ordered and self.state):
            return False
        for origin in self.origins:
            if (value := cache.get(self._make_cache_key(operation, origin))) is not MISSING:
                self.values[operation] = value
                return True
        return False

    def _make_cache_key(self, operation: Operation, origin: int) -> tuple[object, ...]:
        origin_key = origin if operation.is_history_dependent else None
        return operation.cache_key, self.time.index, origin_key
