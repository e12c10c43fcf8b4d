"""Renders the open document on a background thread, by the same code path as `nodeflow run`."""

import os
import re
import shlex
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from psygnal import Signal

from nodeflow.editor.document.document import Document
from nodeflow.editor.document.io_node_edits import guess_media_type
from nodeflow.editor.editor_model import Editor
from nodeflow.editor.preview.messages import MainThreadDispatcher, Progress
from nodeflow.editor.preview.planner import plan_document
from nodeflow.engine.farm.dispatch import run_job
from nodeflow.engine.farm.job import Job
from nodeflow.engine.path_validation import NULL_DESTINATION, OutputExistsError
from nodeflow.engine.render import Report
from nodeflow.engine.steps import Step
from nodeflow.errors import Cancelled
from nodeflow.graph.flatten import RUN_OPTIONS, format_option_name
from nodeflow.graph.library import Library
from nodeflow.graph.model import Graph
from nodeflow.sdk.context import Listener
from nodeflow.sdk.file_extension import FileExtension
from nodeflow.sdk.locations import Access
from nodeflow.sdk.settings import Setting


@dataclass(frozen=True)
class RenderOptions:
    """The options of one render. Every field corresponds to an option of `nodeflow run`."""

    parameters: Mapping[str, str]
    frame_range: tuple[int, int | None] = (0, None)
    overwrite: bool = False
    resume: bool = False
    overrides: Mapping[str, str] = field(default_factory=dict)

    def format_command(self, document: Document) -> str:
        """Returns the equivalent shell command, which requires `document` to be saved."""
        arguments = ["nodeflow"]
        for plugin in document.library.registry.plugins:
            if plugin.file:
                arguments += ["--plugin", str(plugin.file)]
        arguments += ["run", str(document.path or document.title)]
        for name, value in self.parameters.items():
            if name in RUN_OPTIONS:
                arguments += ["--set", f"{name}={value}"]
            else:
                arguments += [format_option_name(name), value]
        for key, value in self.overrides.items():
            arguments += ["--set", f"{key}={value}"]
        if self.frame_range != (0, None):
            start, stop = self.frame_range
            arguments += ["--frames", f"{start}:{stop or ''}"]
        if self.overwrite:
            arguments.append("--overwrite")
        if self.resume:
            arguments.append("--resume")
        return " ".join(
            map(quote_powershell_argument if os.name == "nt" else shlex.quote, arguments)
        )


def get_default_destination(editor: Editor, setting: Setting, sink: Step | None) -> str:
    """Returns the default of an output parameter, or a generated path if it has none."""
    if not setting.required:
        return str(setting.default) if isinstance(setting.default, str | Path) else ""
    document = editor.workspace.document
    return str(document.graph.directory / document.title) + _choose_extension(editor, setting, sink)


def find_sink(editor: Editor, parameter: str) -> Step | None:
    """Returns the sink that writes to the destination `parameter`, if it can run."""
    parameters = editor.planner.sample_inputs | {parameter: NULL_DESTINATION}
    sinks = plan_document(editor.workspace.document, parameters).sinks
    matches = (sink for sink in sinks if NULL_DESTINATION in sink.get_locations(Access.WRITE))
    return next(matches, None)


def _choose_extension(editor: Editor, setting: Setting, sink: Step | None) -> str:
    if declared := setting.get_annotation(FileExtension):
        return declared.default
    if sink is None:
        return ".mp4"
    if not sink.timeline:
        return ".png"
    has_alpha = sink.settings.get("alpha") == "keep" or _has_previewed_alpha(editor, sink)
    return ".mov" if has_alpha else ".mp4"


def _has_previewed_alpha(editor: Editor, sink: Step) -> bool:
    """Whether the viewer displays an input of `sink`, and that image has an alpha channel."""
    response = editor.player.displayed_response
    if not response or not response.request.ref:
        return False
    is_sink_input = response.request.ref.key in [ref.key for ref in sink.inputs.values()]
    image = getattr(response.content, "image", None)
    return is_sink_input and image is not None and image.shape[2:] == (4,)


def quote_powershell_argument(argument: str) -> str:
    """Quotes `argument` as a literal. PowerShell also treats typographic quotes as delimiters."""
    if re.fullmatch(r"[\w-]+", argument):
        return argument
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", argument) + "'"


class _DocumentLibrary(Library):
    """Resolves `graph_name` to the document's graph in memory, which may have unsaved edits.

    A `Job` refers to its graph by name, so only a job that runs in this process can use it.
    """

    def __init__(self, document: Document) -> None:
        super().__init__(document.library.registry)
        self.graph_name = str(document.path or document.title)
        self._document_graph = document.graph

    def open(self, graph: str | Path) -> Graph:
        return self._document_graph if str(graph) == self.graph_name else super().open(graph)


class RenderJob(Listener):
    """One render. Connect to its signals before `start`. They are emitted on the main thread."""

    progress_changed = Signal(Progress)  # If `node` is empty, the counts are output frames.
    message_posted = Signal(str)
    finished = Signal(bool, str)  # Whether the render succeeded, and a status message.

    def __init__(
        self, document: Document, options: RenderOptions, dispatch: MainThreadDispatcher
    ) -> None:
        self._library, self._dispatch = _DocumentLibrary(document), dispatch
        start, stop = options.frame_range
        self._job = Job(
            self._library.graph_name,
            options.parameters,
            options.overrides,
            start=start,
            stop=stop,
            overwrite=options.overwrite,
            resume=options.resume,
        )
        self._output_paths = plan_document(document, options.parameters).get_paths(Access.WRITE)
        self._cancel_event = threading.Event()
        self._thread = threading.Thread(target=self._run_render, name="render")

    @property
    def result_path(self) -> Path | None:
        """The first image or video file that was written, otherwise the output directory."""
        for path in self._output_paths:
            if guess_media_type(str(path)) in ("image", "video") and path.is_file():
                return path
        # Other file types are not returned, because the desktop could execute them when opened.
        return next((path.parent for path in self._output_paths if path.parent.is_dir()), None)

    def start(self) -> None:
        self._thread.start()

    def cancel(self) -> None:
        self._cancel_event.set()

    def report_warning(self, message: str) -> None:
        self._dispatch(partial(self.message_posted.emit, message))

    report_info = report_warning

    def report_progress(self, task: str, done: int, total: int | None) -> None:
        self._dispatch(partial(self.progress_changed.emit, Progress(task, done, total or 0)))

    def _run_render(self) -> None:
        try:
            report = run_job(self._job, self._library, self, self._cancel_event)
            outcome = True, _format_report(report)
        except Cancelled:
            outcome = False, "Cancelled."
        except OutputExistsError as error:
            outcome = False, f"{error.path} exists. Tick 'Overwrite' to replace it."
        except Exception as error:
            outcome = False, str(error)
        self._dispatch(partial(self.finished.emit, *outcome))


def _format_report(report: Report) -> str:
    status = "Done." if report.is_reliable else "Done, but the result is unreliable."
    if not report.frames:
        return status
    return f"{status} {report.frames} frames in {report.seconds:.1f} s, {report.rate:.1f} fps."
