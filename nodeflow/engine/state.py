"""The state of one pass over a timeline: stateful node instances and feedback values."""

from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Any, Self

from nodeflow.engine.node_invocation import instantiate_node
from nodeflow.engine.steps import Step
from nodeflow.errors import Cancelled
from nodeflow.sdk.context import warn

PREVIEW_ORIGIN = -1
"""The origin of approximate state. It keeps such results apart from exact ones in the cache."""

type Slot = tuple[str, str | None, int]
"""A state key, a `Previous` port name (None for the node instance), and a sequence number."""


def get_state_key(step: Step) -> str:
    """Returns the step's name and cache key, so that steps with equal keys have separate state."""
    return f"{step.name}:{step.key}"


class PassState:
    """Passes node instances and feedback values from one frame to later frames.

    Frames have sequence numbers in order of admission, and wait only for earlier frames. A frame
    stores a node instance in the slot of the next frame, and feedback in the slot `lag` frames
    later. A slot has one producer and one consumer, so no lock is required, and storing a value
    wakes only the thread that waits on its slot.

    Attributes:
        origin: The index of the frame at which the state was initialized, or `PREVIEW_ORIGIN`.
        next_index: The index of the next frame to process.
        exit_stack: Exits the node instances that are context managers when it is closed.
        instances: The node instances by state key.
    """

    def __init__(self, origin: int, next_index: int) -> None:
        self.origin, self.next_index = origin, next_index
        self.exit_stack = ExitStack()
        self.instances: dict[str, Callable[..., Any]] = {}
        self._node_exit_stacks: dict[str, ExitStack] = {}
        self._values: dict[Slot, Any] = {}
        self._waiters: dict[Slot, SimpleQueue[None]] = {}
        self._is_cancelled = False

    @classmethod
    def create_preroll_state(cls, start: int, preroll_length: int) -> Self:
        """Creates an empty state that begins up to `preroll_length` frames before `start`."""
        origin = max(0, start - preroll_length)
        return cls(origin, origin)

    def begin_pass(self, steps: Iterable[Step], preroll_length: int = 0) -> None:
        """Restarts at sequence number 0, reusing the existing instances and feedback of `steps`.

        All other instances are exited. Sinks skip the first `preroll_length` frames.
        """
        previous_instances, steps_by_key = (
            self.instances,
            {get_state_key(step): step for step in steps},
        )
        self.discard_nodes(retained_keys=previous_instances.keys() & steps_by_key)
        unconsumed = sorted(self._values.items(), key=lambda item: item[0][2])
        self.instances, self._values, self._is_cancelled = {}, {}, False
        for key, step in steps_by_key.items():
            if key in previous_instances:
                self.instances[key] = previous_instances[key]
            else:
                self._node_exit_stacks[key] = self.exit_stack.enter_context(ExitStack())
                self.instances[key] = instantiate_node(step, self._node_exit_stacks[key])
            first_number = preroll_length if step.spec.is_sink else 0
            self.put_value((key, None, first_number), self.instances[key])
            for port in step.feedback:
                history = [None] * step.lag
                history += [value for slot, value in unconsumed if slot[:2] == (key, port)]
                for sequence_number, value in enumerate(history[-step.lag :]):
                    self.put_value((key, port, sequence_number), value)

    def finalize_nodes(self) -> None:
        """Exits the node instances after a complete pass, and raises the first exception.

        An exception is not passed to the remaining nodes, because a sink would then discard its
        finished output. Later exceptions are reported as warnings.
        """
        with self.exit_stack:
            errors = self._exit_nodes()
        for later_error in errors[1:]:
            warn(str(later_error))
        if errors:
            raise errors[0]

    def discard_nodes(self, retained_keys: Collection[str] = ()) -> None:
        """Exits the instances that a preview no longer uses, and reports exceptions as warnings."""
        for error in self._exit_nodes(retained_keys):
            warn(str(error))

    def put_value(self, slot: Slot, value: object) -> None:
        self._values[slot] = value
        if waiter := self._waiters.get(slot):
            waiter.put(None)

    def wait_for_value(self, slot: Slot) -> Any:
        """Blocks until an earlier frame has filled `slot`, then removes and returns the value."""
        if slot not in self._values:
            waiter = self._waiters[slot] = SimpleQueue()
            # Check again: a value or a cancellation may have preceded the waiter's registration.
            if slot not in self._values and not self._is_cancelled:
                waiter.get()
            del self._waiters[slot]
        if self._is_cancelled:
            raise Cancelled
        return self._values.pop(slot)

    def cancel_waiters(self) -> None:
        """Makes all current and future calls to `wait_for_value` raise `Cancelled`."""
        self._is_cancelled = True
        for waiter in self._waiters.copy().values():
            waiter.put(None)

    def _exit_nodes(self, retained_keys: Collection[str] = ()) -> list[Exception]:
        """Exits the instances in reverse order of creation, and returns their exceptions."""
        errors: list[Exception] = []
        for key in reversed(list(self._node_exit_stacks)):
            if key not in retained_keys:
                try:
                    self._node_exit_stacks.pop(key).close()
                except Exception as error:
                    errors.append(error)
        return errors
