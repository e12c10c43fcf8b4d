import queue

import numpy as np
import pytest

import nodeflow
from nodeflow import Clip
from nodeflow.editor.document.document import Document
from nodeflow.editor.render_job import RenderJob, RenderOptions
from nodeflow.graph.library import Library
from nodeflow.graph.serialization import loads
from nodeflow_nodes.media import save

GRAPH_TEXT = """
nodeflow: 1
parameters: {input: {}, output: {}}
nodes:
  reader: {node: read, path: $input}
  writer: {node: write, picture: reader, path: $output}
"""
DEFAULT_CHUNK_SIZE = 600
FRAME_COUNT = DEFAULT_CHUNK_SIZE + 20
TIMEOUT_SECONDS = 120


@pytest.fixture
def document():
    """A document that has never been saved."""
    return Document(loads(GRAPH_TEXT), Library(), is_saved=False)


@pytest.fixture
def parameters(tmp_path):
    frames = [np.full((16, 16, 3), index % 256, np.uint8) for index in range(FRAME_COUNT)]
    save(tmp_path / "input.mkv", Clip.of(frames))
    return {"input": str(tmp_path / "input.mkv"), "output": str(tmp_path / "output.mkv")}


class InterruptedRenderJob(RenderJob):
    """Simulates a cancellation during the second chunk."""

    def report_progress(self, task, done, total):
        if done > DEFAULT_CHUNK_SIZE:
            raise nodeflow.Cancelled


def run_render(document, options, job_class=RenderJob):
    """Runs a render to completion, and returns its status message."""
    callbacks, statuses = queue.SimpleQueue(), []
    job = job_class(document, options, callbacks.put)
    job.finished.connect(lambda _, status: statuses.append(status))
    job.start()
    while not statuses:
        callbacks.get(timeout=TIMEOUT_SECONDS)()
    return statuses[0]


def read_intensities(path):
    return [int(frame.max()) for frame in nodeflow.iterate("convert", input=path)]


def test_render_uses_unsaved_edits_instead_of_saved_file(document, parameters, tmp_path):
    document.save(tmp_path / "graph.yaml")
    with document.edit_graph("Set path") as graph:
        graph.nodes["writer"].values["path"] = "edited.mkv"
    status = run_render(document, RenderOptions(parameters, (3, 6)))
    assert status.startswith("Done. 3 frames")
    assert read_intensities(tmp_path / "edited.mkv") == [3, 4, 5]
    assert not (tmp_path / "output.mkv").exists()


def test_cancelled_render_of_unsaved_document_resumes_after_last_chunk(document, parameters):
    options = RenderOptions(parameters, resume=True)
    assert run_render(document, options, InterruptedRenderJob) == "Cancelled."
    status = run_render(document, options)
    assert status.startswith("Done. 20 frames")
    assert read_intensities(parameters["output"]) == [index % 256 for index in range(FRAME_COUNT)]


def test_resume_skips_completed_output(document, parameters):
    options = RenderOptions(parameters, (0, 3), resume=True)
    assert run_render(document, options).startswith("Done. 3 frames")
    assert run_render(document, options) == "Done."


def test_command_includes_resume_flag_only_if_enabled(document):
    assert RenderOptions({}).format_command(document) == "nodeflow run untitled"
    command = RenderOptions({}, resume=True).format_command(document)
    assert command == "nodeflow run untitled --resume"
