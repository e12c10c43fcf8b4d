"""Builds the execution plan: the nodes that run, with their timelines and cache keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nodeflow.engine.cache_keys import assign_keys
from nodeflow.engine.steps import FrameSpan, OutputRef, Step, find_upstream_steps
from nodeflow.errors import Diagnostic, GraphError, InputError, format_suggestion
from nodeflow.graph.connections import Connections, Output, resolve_connections
from nodeflow.graph.flat_graph import FlatNode
from nodeflow.graph.flatten import flatten_graph, format_option_name
from nodeflow.graph.library import Library
from nodeflow.graph.model import Graph
from nodeflow.graph.port_selection import find_bypass_source
from nodeflow.sdk.locations import Access, is_path
from nodeflow.sdk.ports import Port


@dataclass
class ExecutionPlan:
    """The runnable nodes of a graph. Nodes that are invalid or require an unset value are omitted.

    Attributes:
        steps: The steps by dotted node name, in topological order.
        refs: The outputs of nodes and subgraphs by `node.output`, and those of the graph by name.
        results: The graph's declared outputs, followed by the inputs of its sinks.
        missing_parameters: Maps a required parameter that is unset to whether only sinks use it.
        unset_sink_parameter: An optional parameter that is unset, so that a sink was pruned.
    """

    steps: dict[str, Step] = field(default_factory=dict)
    refs: dict[str, OutputRef] = field(default_factory=dict)
    results: list[OutputRef] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    missing_parameters: dict[str, bool] = field(default_factory=dict)
    unset_sink_parameter: str = ""

    @property
    def sinks(self) -> list[Step]:
        return [step for step in self.steps.values() if step.spec.is_sink]

    def get_locations(self, access: Access) -> list[str]:
        """Returns the locations that the steps read or write, depending on `access`."""
        return [location for step in self.steps.values() for location in step.get_locations(access)]

    def get_paths(self, access: Access) -> list[Path]:
        """Returns the locations from `get_locations` that are file system paths."""
        return [Path(location) for location in self.get_locations(access) if is_path(location)]

    def check_validity(self, *, writing: bool = True) -> None:
        """Raises `InputError` if the graph is invalid or a required parameter is missing.

        If `writing` is false, parameters that only sinks use are not required.
        """
        if self.diagnostics:
            raise GraphError(self.diagnostics)
        missing = [
            name
            for name, is_sink_only in self.missing_parameters.items()
            if writing or not is_sink_only
        ]
        if writing and self.unset_sink_parameter and not missing and not self.sinks:
            missing = [self.unset_sink_parameter]
        if missing:
            options = " and ".join(map(format_option_name, missing))
            raise InputError(f"This graph requires {options}.")

    def get_result_ref(self) -> OutputRef:
        """Returns the first entry of `results`."""
        if not self.results:
            raise InputError("This graph has no outputs and no sinks. Specify a node's output.")
        return self.results[0]

    def get_ref(self, name: str) -> OutputRef:
        """Returns the output called `name`. A node name refers to the node's first output."""
        node_outputs = (ref for key, ref in self.refs.items() if key.rpartition(".")[0] == name)
        if ref := self.refs.get(name) or next(node_outputs, None):
            return ref
        raise InputError(
            f"The graph computes no output '{name}'.{format_suggestion(name, self.refs)}"
        )


def make_plan(
    graph: Graph,
    library: Library,
    parameters: Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    base_directory: Path | None = None,
    *,
    causal: bool = False,
    spans: Mapping[str, FrameSpan] | None = None,
) -> ExecutionPlan:
    """Plans the valid nodes and collects all diagnostics, without opening media or running nodes.

    Args:
        base_directory: The base of relative paths in `parameters` and `overrides`. The default is
            the working directory.
        causal: Makes nodes treat a file as a stream, so that they do not read later frames.
        spans: The frames to which a node's output clip is trimmed, by dotted node name.
    """
    flat_graph = flatten_graph(
        graph, library, parameters or {}, overrides or {}, base_directory or Path.cwd()
    )
    connections = resolve_connections(flat_graph)
    plan = ExecutionPlan(
        diagnostics=flat_graph.diagnostics, missing_parameters=flat_graph.missing_parameters
    )
    _Planner(connections, plan, spans or {}).populate_plan()
    for step in plan.steps.values():
        step.is_causal = causal and None in step.spec.arguments
    assign_keys(list(plan.steps.values()), library.registry)
    plan.diagnostics.sort(
        key=lambda diagnostic: (diagnostic.location.source, diagnostic.location.line or 0)
    )
    return plan


def validate_graph(graph: Graph, library: Library) -> None:
    """Raises `GraphError` with the diagnostics that do not depend on the graph's input files."""
    # Placeholders for the file parameters prevent branches from being pruned before validation.
    placeholders = {
        setting.name: setting.name
        for setting in library.infer_signature((graph,)).settings.values()
        if setting.access and (setting.required or setting.default is None)
    }
    if diagnostics := make_plan(graph, library, placeholders).diagnostics:
        raise GraphError(diagnostics)


class _Planner:
    """Converts the nodes of a flattened graph into the steps of a plan."""

    def __init__(
        self, connections: Connections, plan: ExecutionPlan, spans: Mapping[str, FrameSpan]
    ) -> None:
        self._connections, self._plan, self._spans = connections, plan, spans
        self._refs: dict[Output, OutputRef] = {}

    def populate_plan(self) -> None:
        for node in self._connections.order:
            sources = self._connections.sources[node]
            inputs = {
                name: self._refs[sources[name]]
                for name, port in node.spec.inputs.items()
                if port.mode != "previous" and sources.get(name) in self._refs
            }
            required = (name for name, port in node.spec.inputs.items() if not port.optional)
            if node.bypass or node.spec.switch:
                self._forward_inputs(node, inputs)
            elif not node.is_disabled and all(name in inputs for name in required):
                self._add_step(node, inputs)
            if node.name not in self._plan.steps:
                self._propagate_missing_parameter(node)
        for node in self._connections.order:
            if step := self._plan.steps.get(node.name):
                self._connect_feedback(node, step)
        self._collect_outputs()

    def _collect_outputs(self) -> None:
        connections, refs = self._connections, self._refs
        named_outputs = connections.named_outputs.items()
        self._plan.refs = {name: refs[output] for name, output in named_outputs if output in refs}
        outputs = [output for name, output in named_outputs if "." not in name]
        for node in connections.order:
            if node.spec.is_sink:
                outputs += connections.sources[node].values()
        self._plan.results = [refs[output] for output in outputs if output in refs]

    def _propagate_missing_parameter(self, node: FlatNode) -> None:
        """Records which unset parameter, if any, caused `node` to be pruned."""
        upstream_parameters = (
            output.node.missing_parameter
            for name, output in self._connections.sources[node].items()
            if output not in self._refs
            and (node.spec.switch or not node.spec.inputs[name].optional)
        )
        if not node.missing_parameter:
            node.missing_parameter = next(filter(None, upstream_parameters), "")
        if node.spec.is_sink and not self._plan.unset_sink_parameter:
            self._plan.unset_sink_parameter = node.missing_parameter

    def _forward_inputs(self, node: FlatNode, inputs: dict[str, OutputRef]) -> None:
        """Maps every output of a bypassed or switch node to its first compatible input."""
        input_types = {name: ref.type for name, ref in inputs.items()}
        for name in node.spec.outputs:
            output_type = self._connections.types[Output(node, name)]
            if source := find_bypass_source(output_type, input_types):
                self._refs[Output(node, name)] = inputs[source]

    def _add_step(self, node: FlatNode, inputs: dict[str, OutputRef]) -> None:
        ports = node.spec.inputs
        value_refs = (ref for name, ref in inputs.items() if ports[name].mode in ("value", "lazy"))
        timeline = next((ref.timeline for ref in value_refs if ref.timeline), None)
        step = Step(
            node.name,
            node.spec,
            inputs,
            node.settings,
            node.animated,
            timeline,
            node.lag,
            span=self._spans.get(node.name),
        )
        diagnostics = [
            Diagnostic(node.source_locations[name], message, node.name)
            for name, message in _find_step_errors(step)
        ]
        self._plan.diagnostics += diagnostics
        if not diagnostics:
            self._plan.steps[node.name] = step
            for name in node.spec.outputs:
                output = Output(node, name)
                self._refs[output] = OutputRef(step, name, self._connections.types[output])

    def _connect_feedback(self, node: FlatNode, step: Step) -> None:
        for name, source in self._connections.sources[node].items():
            if node.spec.inputs[name].mode != "previous" or source not in self._refs:
                continue
            if step.timeline and self._refs[source].timeline == step.timeline:
                step.feedback[name] = self._refs[source]
            else:
                message = (
                    f"'{name}' must come from the same clip as the first input of '{node.name}'."
                )
                self._plan.diagnostics.append(
                    Diagnostic(node.source_locations[name], message, node.name)
                )


def _find_step_errors(step: Step) -> list[tuple[str, str]]:
    """Returns (port or setting name, message) for every conflict with the step's timeline."""
    ports = step.spec.inputs
    errors = [
        (name, message)
        for name, ref in step.inputs.items()
        if (message := _get_input_error(step, ports[name], ref))
    ]
    if not step.timeline:
        errors += [
            (name, f"'{step.name}' runs once, so its setting '{name}' cannot have keyframes.")
            for name in step.animated
        ]
    elif any(port.mode == "clip" for port in step.spec.outputs.values()):
        name = next(
            name for name, ref in step.inputs.items() if ref.timeline and ports[name].mode != "clip"
        )
        errors.append((name, f"'{step.name}' returns a clip, so '{name}' must be a single value."))
    return errors


def _get_input_error(step: Step, port: Port, ref: OutputRef) -> str | None:
    if port.mode == "clip" and not ref.timeline:
        return f"'{port.name}' requires a clip, but '{ref.step.name}' returns a single value."
    if port.mode == "lazy_range" and (ref.timeline or not step.input_timeline):
        return f"'{port.name}' requires a run-once value, and '{step.name}' requires a clip input."
    if port.mode == "lazy" and ref.timeline == step.timeline and ref.step.is_history_dependent:
        stateful_step = next(
            source
            for source in find_upstream_steps([ref.step])
            if source.is_ordered and source.timeline == ref.timeline
        )
        return (
            f"'{port.name}' is a lazy port, so it cannot depend on the stateful node "
            f"'{stateful_step.name}'."
        )
    return None
