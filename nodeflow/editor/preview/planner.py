"""Builds the execution plan of the open document, with sample files for unset inputs."""

import threading
from collections.abc import Iterable, Mapping
from functools import partial

from psygnal import Signal

from nodeflow.editor.document.document import Document
from nodeflow.editor.document.graph_scope import INPUTS, GraphScope, PortRef, walk_graphs
from nodeflow.editor.document.workspace import Workspace
from nodeflow.editor.preview.messages import MainThreadDispatcher
from nodeflow.engine.plan import ExecutionPlan, make_plan
from nodeflow.engine.steps import OutputRef
from nodeflow.errors import Cancelled, GraphError
from nodeflow.graph.model import Graph
from nodeflow.plugins.examples import get_sample_files
from nodeflow.sdk import context

type _SampleRequest = tuple[Document, tuple[str, ...]]
"""A document and the names of its required parameters that have no value."""


class Planner:
    """Rebuilds the plan after every document change that is not limited to the layout.

    Attributes:
        is_generating_samples: Whether a background thread is generating the sample files.
    """

    plan_changed = Signal()

    def __init__(self, workspace: Workspace, dispatch: MainThreadDispatcher) -> None:
        self._workspace, self._dispatch = workspace, dispatch
        self.plan, self.is_generating_samples = ExecutionPlan(), False
        self._plan_inputs: object = None
        self._sample_paths: dict[str, str] = {}
        self._sample_request: _SampleRequest | None = None
        self._closed_event = threading.Event()
        workspace.changed.connect(self._update_plan)

    def close(self) -> None:
        """Cancels the generation of sample files."""
        self._closed_event.set()

    @property
    def sample_inputs(self) -> dict[str, str]:
        """The paths of the sample files in use, by parameter. They are not saved in the document.

        An optional sample, such as a background pan, matches only the sample `input`, so it is
        dropped when `input` is set.
        """
        parameters = self._workspace.document.graph.parameters
        unset_paths = {
            name: path
            for name, path in self._sample_paths.items()
            if name in parameters and not parameters[name].default
        }
        return {
            name: path
            for name, path in unset_paths.items()
            if "input" in unset_paths or not parameters[name].optional
        }

    def refresh_stale_plan(self) -> None:
        """Rebuilds the plan if a file that the graph reads was modified, created or deleted."""
        plan = plan_document(self._workspace.document, self.sample_inputs)
        old_keys = [step.key for step in self.plan.steps.values()]
        if [step.key for step in plan.steps.values()] != old_keys:
            self.plan = plan
            self.plan_changed.emit()

    def get_output_name(self, scope: GraphScope, node: str, port: str = "") -> str | None:
        """Returns the engine's dotted name for an output of `node`, by default the first.

        For a node without outputs, returns the name of its first connected source.
        """
        outputs = scope.nodes[node].outputs
        if node == INPUTS:
            parent = scope.parent
            source = parent and parent.wires.get(PortRef(scope.name, port or next(iter(outputs))))
            return self.get_output_name(parent, *source) if parent and source else None
        if outputs:
            return scope.qualify_name(f"{node}.{port or next(iter(outputs))}")
        sources = (source for target, source in scope.wires.items() if target.node == node)
        return self.get_output_name(scope, *source) if (source := next(sources, None)) else None

    def get_output_ref(self, scope: GraphScope, node: str, port: str = "") -> OutputRef | None:
        return self.plan.refs.get(self.get_output_name(scope, node, port) or "")

    def get_unavailable_reason(self) -> str:
        """Returns a message with the most likely reason that an output cannot be computed."""
        missing_parameters = [
            name for name, is_sink_only in self.plan.missing_parameters.items() if not is_sink_only
        ]
        if self.is_generating_samples:
            return "Generating the demo footage…"
        if missing_parameters:
            name = missing_parameters[0]
            drop_hint = "drop a video here, or " if name == "input" else ""
            return f"The parameter '{name}' is required: {drop_hint}set it in the inspector."
        if self.plan.diagnostics:
            return self.plan.diagnostics[0].message
        if not self._workspace.document.graph.nodes:
            return "The graph is empty."
        return "This output depends on an unset parameter or an unconnected input."

    def _update_plan(self) -> None:
        document = self._workspace.document
        self._request_samples()
        plan_inputs = _get_plan_inputs(document.graph), document.library, self.sample_inputs
        if plan_inputs != self._plan_inputs:
            self._plan_inputs = plan_inputs
            self.plan = plan_document(document, self.sample_inputs)
        self.plan_changed.emit()

    def _request_samples(self) -> None:
        """Starts a thread that generates samples if a required parameter has no value or sample."""
        document = self._workspace.document
        parameters = document.graph.parameters
        required_names = [
            name for name, entry in parameters.items() if not (entry.default or entry.optional)
        ]
        request = document, tuple(required_names)
        if self._sample_request and self._sample_request[0] is not document:
            self._sample_paths, self._sample_request, self.is_generating_samples = {}, None, False
        missing_names = set(required_names) - {"output", *self._sample_paths}
        if request != self._sample_request and missing_names:
            self._sample_request, self.is_generating_samples = request, True
            names = list(parameters) if "input" in required_names else required_names
            arguments = request, document.title, names
            threading.Thread(target=self._generate_samples, args=arguments, name="samples").start()

    def _generate_samples(
        self, request: _SampleRequest, graph_name: str, parameters: Iterable[str]
    ) -> None:
        """Generates samples on a background thread, and dispatches them to the main thread."""
        try:
            with context.use_context(context.Context(cancel_events=(self._closed_event,))):
                paths = get_sample_files(self._workspace.registry, graph_name, list(parameters))
        except Cancelled:
            return
        except Exception as error:
            paths, message = {}, f"Failed to generate the demo footage: {error}"
            self._dispatch(partial(self._workspace.error_posted.emit, message))
        self._dispatch(partial(self._store_samples, request, paths))

    def _store_samples(self, request: _SampleRequest, paths: dict[str, str]) -> None:
        if request == self._sample_request:
            self._sample_paths, self.is_generating_samples = self._sample_paths | paths, False
            self._update_plan()


def plan_document(document: Document, parameters: Mapping[str, str]) -> ExecutionPlan:
    """Plans `document`. If it exceeds a size limit, the plan contains only that diagnostic."""
    try:
        return make_plan(document.graph, document.library, parameters)
    except GraphError as error:
        return ExecutionPlan(diagnostics=list(error.diagnostics))


def _get_plan_inputs(root_graph: Graph) -> list[object]:
    """Returns the fields that affect the plan, which excludes layout and comments."""
    return [
        (key_path, graph.path, graph.parameters, graph.inputs, graph.nodes, graph.outputs)
        for key_path, graph in walk_graphs(root_graph)
    ]
