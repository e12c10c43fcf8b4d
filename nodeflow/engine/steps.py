"""The steps of an execution plan, and references to their outputs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from nodeflow.graph.keyframes import Keyframes
from nodeflow.sdk.locations import Access, is_path
from nodeflow.sdk.ports import Port, PortType
from nodeflow.sdk.spec import NodeSpec

type FrameSpan = tuple[int, int | None]
"""A start index and an exclusive stop index. A stop of None means the end of the clip."""


@dataclass(frozen=True)
class OutputRef:
    """A reference to one output of a step."""

    step: Step
    output: str
    type: PortType

    @property
    def port(self) -> Port:
        return self.step.spec.outputs[self.output]

    @property
    def timeline(self) -> OutputRef | None:
        """The clip output that defines this output's frames, or None for a single value."""
        return self if self.port.mode == "clip" else self.step.timeline

    @property
    def key(self) -> str:
        return f"{self.step.key}.{self.output}"

    def extract_value(self, result: Any) -> Any:
        """Returns this output's value from the node's return value."""
        spec = self.step.spec
        return result[list(spec.outputs).index(self.output)] if spec.unpacks else result


@dataclass(eq=False, repr=False)
class Step:
    """A node with its inputs and settings resolved.

    Attributes:
        animated: The settings that have keyframes.
        timeline: The clip output for whose frames the step runs, or None if it runs once.
        lag: The delay of the `Previous` ports, in frames.
        feedback: The sources of the `Previous` ports, which `inputs` excludes.
        span: The frames to which the step's output clip is trimmed, or None for all frames.
        is_causal: Whether the step's `Time` argument forbids reading later frames.
        input_range: A timeline and a range of frames, to which the clip inputs are restricted.
        key: A hash of everything that the result depends on.
        is_history_dependent: Whether the result depends on earlier frames of the timeline.
        is_stored: Whether the result is a single value derived from a whole clip, and therefore
            eligible for the disk cache.
    """

    name: str
    spec: NodeSpec
    inputs: dict[str, OutputRef]
    settings: dict[str, Any]
    animated: dict[str, Keyframes]
    timeline: OutputRef | None
    lag: int = 1
    feedback: dict[str, OutputRef] = field(default_factory=dict)
    span: FrameSpan | None = None
    is_causal: bool = False
    input_range: tuple[OutputRef, range] | None = None
    key: str = ""
    is_history_dependent: bool = field(init=False)
    is_disk_cache_candidate: bool = field(init=False)

    def __post_init__(self) -> None:
        refs = self.inputs.values()
        self.is_history_dependent = self.is_ordered or any(
            ref.step.is_history_dependent and ref.timeline == self.timeline for ref in refs
        )
        has_only_value_outputs = {port.mode for port in self.spec.outputs.values()} == {"value"}
        depends_on_clip = any(ref.timeline or ref.step.is_disk_cache_candidate for ref in refs)
        self.is_disk_cache_candidate = (
            self.timeline is None and has_only_value_outputs and depends_on_clip
        )

    @property
    def is_ordered(self) -> bool:
        """Whether the step must process every frame of its timeline, in order."""
        has_feedback = any(port.mode == "previous" for port in self.spec.inputs.values())
        return self.timeline is not None and (self.spec.has_state or has_feedback)

    @property
    def input_timeline(self) -> OutputRef | None:
        """The step's timeline or, for a run-once step, the timeline of its first clip input."""
        input_timelines = (ref.timeline for ref in self.inputs.values())
        return self.timeline or next(filter(None, input_timelines), None)

    def get_sources(self) -> list[Step]:
        """Returns the steps that are connected to the input and feedback ports."""
        return [ref.step for ref in (*self.inputs.values(), *self.feedback.values())]

    def get_locations(self, access: Access) -> Iterator[str]:
        """Yields the locations that the step reads or writes, depending on `access`."""
        for name, setting in self.spec.settings.items():
            value = self.settings.get(name, setting.default)
            if setting.access is access and value is not None:
                yield str(value)

    def get_non_file_inputs(self) -> list[str]:
        """Returns the URLs and devices that the step reads. `key` cannot reflect their content."""
        return [location for location in self.get_locations(Access.READ) if not is_path(location)]

    def __repr__(self) -> str:
        return f"Step({self.name})"


def find_upstream_steps(
    steps: Iterable[Step], get_sources: Callable[[Step], Iterable[Step]] = Step.get_sources
) -> list[Step]:
    """Returns `steps` and all steps reachable through `get_sources`, in depth-first post-order.

    A step therefore follows its sources, except within a cycle.
    """
    order: list[Step] = []
    visited: set[Step] = set()
    stack = [(step, False) for step in steps][::-1]
    while stack:
        step, is_expanded = stack.pop()
        if is_expanded:
            order.append(step)
        elif step not in visited:
            visited.add(step)
            stack += [(step, True), *[(source, False) for source in get_sources(step)][::-1]]
    return order
