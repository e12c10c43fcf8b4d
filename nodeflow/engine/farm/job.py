"""A serializable description of a run, from which any process can create the same plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from nodeflow.engine.plan import ExecutionPlan, make_plan
from nodeflow.engine.steps import FrameSpan, Step
from nodeflow.graph.library import Library
from nodeflow.plugins.registry import get_installed_registry
from nodeflow.sdk.locations import Access, resolve_location

INPUT_PARAMETER = "input"
"""The name of the graph parameter that specifies the footage."""


@dataclass(frozen=True)
class Job:
    """The arguments of `nodeflow run`.

    Attributes:
        graph: A file path, or the name of an installed graph.
        overrides: Setting values by `node.setting`.
        chunk: The number of frames per chunk, if the user specified it.
        base_directory: The base of relative paths in `parameters` and `overrides`.
        plugin_files: The single-file plugins that another process must load first.
    """

    graph: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    overrides: Mapping[str, Any] = field(default_factory=dict)
    start: int = 0
    stop: int | None = None
    threads: int | None = None
    overwrite: bool = False
    live: bool = False
    resume: bool = False
    chunk: int | None = None
    base_directory: Path = field(default_factory=Path.cwd)
    plugin_files: tuple[Path, ...] = ()

    def create_plan(self, library: Library) -> ExecutionPlan:
        """Returns the plan. Raises `InputError` for an invalid graph or a missing parameter."""
        graph = library.open(self.graph)
        arguments = graph, library, self.parameters, self.overrides, self.base_directory
        plan = make_plan(*arguments, causal=self.live)
        plan.check_validity()
        is_single_result = not any(sink.timeline for sink in plan.sinks)
        if is_single_result and (spans := self.find_reader_spans(plan)):
            return make_plan(*arguments, causal=self.live, spans=spans)
        return plan

    def make_portable_copy(self) -> Self:
        """Returns a copy for a process with a different working directory and plugin registry."""
        graph = str(self.base_directory / self.graph) if Path(self.graph).is_file() else self.graph
        files = tuple(plugin.file for plugin in get_installed_registry().plugins if plugin.file)
        return replace(self, graph=graph, plugin_files=files)

    def find_reader_spans(self, plan: ExecutionPlan) -> dict[str, FrameSpan]:
        """Returns the `spans` for `make_plan` that apply the job's frame range to its input.

        A single result, such as a panorama, has no frames, so the range selects input frames.
        """
        span, input_value = (self.start, self.stop), self.parameters.get(INPUT_PARAMETER)
        if span == (0, None) or not input_value:
            return {}
        location = resolve_location(str(input_value), self.base_directory)
        return {
            name: span for name, step in plan.steps.items() if _is_location_reader(step, location)
        }


def _is_location_reader(step: Step, location: str) -> bool:
    """Returns whether `step` has no inputs, reads `location` and outputs exactly one clip."""
    output_modes = [port.mode for port in step.spec.outputs.values()]
    return (
        output_modes == ["clip"] and not step.inputs and location in step.get_locations(Access.READ)
    )
