"""Compiles the steps of one timeline into the operations that run for every frame."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from nodeflow.engine.frame_evaluation import Frame, Operation
from nodeflow.engine.node_invocation import NodeInvoker
from nodeflow.engine.precision import PrecisionPropagator
from nodeflow.engine.state import get_state_key
from nodeflow.engine.steps import OutputRef, Step, find_upstream_steps
from nodeflow.errors import InputError
from nodeflow.sdk.clip import Clip, EndOfClip


class Program:
    """The operations that compute a set of outputs and sinks on one timeline.

    Args:
        get_value: Returns a single value, or a clip that this program does not compute per frame.
        get_range_value: Returns a single value that is computed from a range of frames.

    Attributes:
        ordered_steps: The steps that must process every frame, in order.
        total_preroll: The number of frames that rebuild their state. It is the sum of their
            pre-rolls, because one stateful step may depend on another.
        max_preroll: The longest of their pre-rolls, which approximates that state.
    """

    def __init__(
        self,
        timeline_ref: OutputRef,
        source: Clip[Any],
        outputs: Sequence[OutputRef],
        sinks: Sequence[Step],
        get_value: Callable[[OutputRef], Any],
        get_range_value: Callable[[OutputRef, OutputRef, range | None], Any],
        invoker: NodeInvoker,
    ) -> None:
        self._timeline_ref, self._invoker = timeline_ref, invoker
        self._get_value, self._get_range_value = get_value, get_range_value
        self.timeline = source.timeline
        # Operations must not reference the program: a cycle would delay the release of its clips.
        self._source_operation = Operation(
            partial(_read_source_frame, invoker, timeline_ref, source), cache_key=timeline_ref.key
        )
        self._call_operations: dict[Step, Operation] = {}
        self._output_operations: dict[OutputRef, Operation] = {}

        def filter_steps(steps: Iterable[Step]) -> list[Step]:
            return [step for step in steps if step.timeline == timeline_ref]

        targets = filter_steps([*(ref.step for ref in outputs), *sinks])
        required = find_upstream_steps(targets, lambda step: filter_steps(step.get_sources()))
        # A second traversal ignores feedback wires, which yields a topological order.
        steps = find_upstream_steps(
            required, lambda step: filter_steps(ref.step for ref in step.inputs.values())
        )
        for step in steps:
            self._call_operations[step] = self._create_call_operation(step)
        self.ordered_steps = [step for step in steps if step.is_ordered]
        self.total_preroll = sum(step.spec.preroll for step in self.ordered_steps)
        self.max_preroll = max((step.spec.preroll for step in self.ordered_steps), default=0)
        self._state_updates = self._schedule_state_updates(steps)
        self._outputs = [self._get_output_operation(ref).retain_value() for ref in outputs]
        self._sinks = [self._call_operations[step] for step in sinks]

    def compute_outputs(self, frame: Frame, *, is_preroll: bool = False) -> tuple[Any, ...]:
        """Runs the sinks and returns the output values. A pre-roll frame only updates state."""
        for operation in self._state_updates if frame.state else ():
            frame.evaluate_operation(operation)
        if is_preroll:
            return ()
        for operation in self._sinks:
            frame.evaluate_operation(operation)
        return tuple(map(frame.evaluate_operation, self._outputs))

    def _schedule_state_updates(self, steps: list[Step]) -> list[Operation]:
        """Returns the operations that update state, excluding sinks.

        They follow the order of `steps`, so that feedback is published as soon as it is computed.
        A feedback loop serializes frames, so its inputs are scheduled before the loop starts.
        """
        rank = {step: index for index, step in enumerate(steps)}
        # Entries are (rank, phase, operation). Phase 0, for loop inputs, precedes phase 1.
        schedule = [
            (rank[step], 1, self._call_operations[step])
            for step in self.ordered_steps
            if not step.spec.is_sink
        ]
        for step in self.ordered_steps:
            for port, ref in step.feedback.items():
                source_rank = rank.get(ref.step, -1)
                publish = partial(_publish_feedback, get_state_key(step), port, step.lag)
                operation = Operation(publish, [self._get_output_operation(ref)])
                schedule.append((source_rank, 1, operation))
                schedule += [
                    (rank[step], 0, self._get_output_operation(loop_input))
                    for loop_input in _find_loop_inputs(step, steps[rank[step] : source_rank + 1])
                    if loop_input.step in rank
                ]
        return [operation for *_, operation in sorted(schedule, key=lambda entry: entry[:2])]

    def _get_output_operation(self, ref: OutputRef) -> Operation:
        """Returns the operation that computes `ref` at the frame's time."""
        if ref not in self._output_operations:
            self._output_operations[ref] = self._create_output_operation(ref)
        return self._output_operations[ref]

    def _create_output_operation(self, ref: OutputRef) -> Operation:
        if ref == self._timeline_ref:
            return self._source_operation
        if ref.timeline == self._timeline_ref:
            call, spec = self._call_operations[ref.step], ref.step.spec
            index = list(spec.outputs).index(ref.output)
            return Operation(lambda _, result: result[index], [call]) if spec.unpacks else call
        value = self._get_value(ref)
        if ref.timeline is None:
            return Operation(lambda _: value)
        if value.timeline is self.timeline:
            return Operation(lambda frame: value[frame.time.index])
        return Operation(_ClipSampler(value, f"{ref.step.name}.{ref.output}"))

    def _create_argument_operation(self, step: Step, port: str | None) -> Operation:
        """Returns the operation for the input `port`, or for the `Time` argument if it is None."""
        if port is None:
            if step.is_causal:
                return Operation(lambda frame: replace(frame.time, causal=True))
            return Operation(lambda frame: frame.time)
        if port in step.feedback:
            state_key = get_state_key(step)
            return Operation(
                lambda frame: frame.state.wait_for_value((state_key, port, frame.sequence_number))
            )
        if port not in step.inputs:
            return Operation(lambda _: None)
        ref, mode = step.inputs[port], step.spec.inputs[port].mode
        if mode == "clip":
            clip = self._get_value(ref)
            return Operation(lambda _: clip)
        if mode == "lazy_range":
            get_range_value = partial(self._get_range_value, ref, self._timeline_ref)
            return Operation(lambda _: get_range_value)
        if mode == "lazy" and ref.timeline is None:
            get_value = partial(self._get_value, ref)
            return Operation(lambda _: get_value)
        operation = self._get_output_operation(ref)
        if mode == "lazy":
            operation.retain_value()
            return Operation(lambda frame: partial(frame.evaluate_operation, operation))
        return operation

    def _create_call_operation(self, step: Step) -> Operation:
        call_node = self._invoker.call_node
        state_key, has_state = get_state_key(step), step.spec.has_state
        attach_precision = PrecisionPropagator(step).attach_precision_to_result

        def run_step(frame: Frame, *arguments: Any) -> Any:
            index, settings = frame.time.index, step.settings
            if step.animated:
                settings = settings | {
                    name: keyframes.get_value(index) for name, keyframes in step.animated.items()
                }
            if not (has_state and frame.state):
                result = call_node(step, index, step.spec.target, arguments, settings)
                return attach_precision(result, arguments, settings)
            instance = frame.state.wait_for_value((state_key, None, frame.sequence_number))
            result = call_node(step, index, instance, arguments, settings)
            frame.state.put_value((state_key, None, frame.sequence_number + 1), instance)
            return attach_precision(result, arguments, settings)

        dependencies = [self._create_argument_operation(step, port) for port in step.spec.arguments]
        cache_key = None if step.spec.is_sink else step.key
        return Operation(
            run_step, dependencies, cache_key, step.is_history_dependent, step.is_ordered
        )


class _ClipSampler:
    """Samples a clip on another timeline at a frame's time.

    After the clip ends, its last frame is repeated, even if the clip is shorter than it declares.
    """

    def __init__(self, clip: Clip[Any], output_name: str) -> None:
        self._clip = clip
        self._output_name = output_name
        self._max_index: float = math.inf

    @cached_property
    def _still_frame(self) -> Any:
        """The only frame of a still image. Its identity is stable, so nodes can memoize on it."""
        return self._clip[0]

    def __call__(self, frame: Frame) -> Any:
        if self._clip.timeline.length == 1:
            with suppress(EndOfClip):
                return self._still_frame
        requested_index = self._clip.timeline.index_at(frame.time.seconds)
        for index in range(int(min(requested_index, self._max_index)), -1, -1):
            with suppress(EndOfClip):
                return self._clip[index]
            self._max_index = min(self._max_index, index - 1)
        raise InputError(f"The clip '{self._output_name}' has no frames: expected at least one.")


def _read_source_frame(
    invoker: NodeInvoker, ref: OutputRef, source: Clip[Any], frame: Frame
) -> Any:
    index = frame.time.index
    read_frame = frame.captured_frame.get_pixels if frame.captured_frame else lambda: source[index]
    return invoker.call_node(ref.step, index, read_frame, (), {}, ref.port)


def _publish_feedback(state_key: str, port: str, lag: int, frame: Frame, value: object) -> None:
    assert frame.state
    frame.state.put_value((state_key, port, frame.sequence_number + lag), value)


def _find_loop_inputs(first_step: Step, steps: list[Step]) -> list[OutputRef]:
    """Returns the eager inputs of the feedback loop from `first_step` to the last of `steps`.

    `steps` must be in topological order.
    """
    downstream = {first_step}
    for step in steps:
        if any(ref.step in downstream for ref in step.inputs.values()):
            downstream.add(step)
    loop_steps = find_upstream_steps(
        [step for step in steps[-1:] if step in downstream],
        lambda step: [ref.step for ref in step.inputs.values() if ref.step in downstream],
    )
    return [
        ref
        for step in loop_steps
        for port, ref in step.inputs.items()
        if ref.step not in downstream and step.spec.inputs[port].mode == "value"
    ]
