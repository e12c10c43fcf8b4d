"""Calls a node, measures its time, validates its result and wraps its exceptions."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from nodeflow.engine.cache import find_arrays
from nodeflow.engine.output_validation import get_result_error, get_value_error
from nodeflow.engine.running_nodes import NodeCall, calls_by_thread, list_running_calls
from nodeflow.engine.solver_validation import get_solution_error
from nodeflow.engine.steps import Step
from nodeflow.errors import Cancelled, InputError, NodeError, NodeInputError
from nodeflow.sdk.clip import EndOfClip
from nodeflow.sdk.ports import Port


@dataclass
class Timing:
    """A node's call count and total time, excluding the time of nested calls to other nodes."""

    call_count: int = 0
    seconds: float = 0.0


class _NestedCallTime(threading.local):
    """The time that the current call on this thread has spent in nested node calls."""

    seconds = 0.0


class NodeInvoker:
    """Calls nodes from any thread, and accumulates their `timings` by node name."""

    def __init__(self) -> None:
        self.timings: dict[str, Timing] = {}
        self._nested_time = _NestedCallTime()

    def call_node(
        self,
        step: Step,
        frame_index: int | None,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        settings: Mapping[str, Any],
        clip_port: Port | None = None,
    ) -> Any:
        """Returns the result of `function`, with its arrays read-only because nodes share them.

        If `clip_port` is provided, `function` is not the node, but returns one frame of the clip
        on that output port.
        """
        nested_time = self._nested_time
        sibling_seconds, nested_time.seconds = nested_time.seconds, 0.0
        start_time = perf_counter()
        try:
            result = _call_node_function(
                step, frame_index, function, arguments, settings, is_frame_read=bool(clip_port)
            )
        finally:
            elapsed = perf_counter() - start_time
            # No lock is used: a thread that lost the GIL while holding it would block the others.
            timing = self.timings.get(step.name) or self.timings.setdefault(step.name, Timing())
            timing.call_count += 1
            timing.seconds += elapsed - nested_time.seconds
            nested_time.seconds = sibling_seconds + elapsed
        spec = step.spec
        if clip_port:
            message = get_value_error(clip_port, result)
        else:
            message = get_result_error(spec, result) or get_solution_error(spec, arguments, result)
        if message:
            raise NodeError(step.name, frame_index, f"'{spec.name}' {message}.")
        for array in find_arrays(result):
            array.setflags(write=False)
        return result


def instantiate_node(step: Step, exit_stack: ExitStack) -> Callable[..., Any]:
    """Returns the callable for `step`. If it is a context manager, `exit_stack` exits it."""
    if not step.spec.has_state:
        return step.spec.target
    node_exit_stack = ExitStack()

    def exit_node(*exception_info: Any) -> None:
        if not any(call.step is step and call.is_abandoned for call in list_running_calls()):
            _call_node_function(step, None, node_exit_stack.__exit__, exception_info, {})

    function = _call_node_function(step, None, step.spec.create_callable, [node_exit_stack], {})
    exit_stack.push(exit_node)
    return function


def call_sink_method[R](
    sink: Step, method: Callable[..., R], /, *arguments: Any, **settings: Any
) -> R:
    """Calls a static method of `sink`, and attributes an unexpected exception to that node."""
    try:
        return _call_node_function(sink, None, method, arguments, settings)
    except NodeInputError as error:
        raise InputError(error.reason) from None


def iterate_node_items[T](step: Step, items: Iterator[T]) -> Iterator[T]:
    """Yields `items`, and attributes an exception to `step`, the node that produces them."""
    while item := _call_node_function(step, None, next, (items, None), {}, is_frame_read=True):
        yield item


def format_node_error(error: BaseException) -> str:
    """Formats a node's exception, with a hint if the node wrote to a read-only array."""
    if isinstance(error, SystemExit):
        return f"The node called sys.exit({error.code!r}); expected a return value or an exception"
    reason = f"{type(error).__name__}: {error}".strip()
    is_array_write = re.search("read-?only", reason) and not isinstance(error, OSError)
    return f"{reason} (arrays on wires are read-only: copy first)" if is_array_write else reason


def _call_node_function[R](
    step: Step,
    frame_index: int | None,
    function: Callable[..., R],
    arguments: Sequence[Any],
    settings: Mapping[str, Any],
    *,
    is_frame_read: bool = False,
) -> R:
    """Calls `function`, records the call while it runs, and wraps its exception in `NodeError`."""
    thread_id = threading.get_ident()
    outer_call = calls_by_thread.get(thread_id)
    try:
        calls_by_thread[thread_id] = NodeCall(step, frame_index)
        return function(*arguments, **settings)
    except KeyboardInterrupt as interrupt:
        if not hasattr(interrupt, "__notes__"):  # Annotate only the innermost node call.
            interrupt.add_note(f"The node {NodeCall(step, frame_index)} was running.")
        raise
    except BaseException as error:
        # Only the source clip may end a run. In a node, `EndOfClip` is an out-of-range read.
        if is_frame_read and isinstance(error, EndOfClip):
            raise
        raise _wrap_node_error(step, frame_index, error)  # noqa: B904 (it sets the cause)
    finally:
        if outer_call:
            calls_by_thread[thread_id] = outer_call
        else:
            calls_by_thread.pop(thread_id, None)


def _wrap_node_error(step: Step, frame_index: int | None, error: BaseException) -> Exception:
    if isinstance(error, NodeError | Cancelled):
        return error
    if isinstance(error, InputError):
        node_error: NodeError = NodeInputError(step.name, frame_index, str(error))
    else:
        node_error = NodeError(step.name, frame_index, format_node_error(error))
    node_error.__cause__ = error
    return node_error
