import threading
from contextlib import closing, suppress
from itertools import islice

import numpy as np
import pytest

from nodeflow import Clip, Image, InputError, View
from nodeflow.editor.preview.evaluator import PreviewEvaluator
from nodeflow.editor.preview.messages import PreviewRequest
from nodeflow.editor.preview.preview_pass import PreviewPass
from nodeflow.engine.passes import FrameResult
from nodeflow.engine.plan import make_plan
from nodeflow.engine.session import Session
from nodeflow.graph.library import Library
from nodeflow.graph.serialization import loads
from nodeflow.sdk.clip import Time
from nodeflow_nodes.media import save

GRAPH_TEXT = """
nodeflow: 1
parameters: {input: {}}
nodes:
  reader: {node: read, path: $input}
  blur: {node: blur, picture: reader}
"""


@pytest.fixture
def plan(tmp_path):
    """The plan of a blur on a four-frame clip, whose intensity is 10 times the frame index."""
    frames = [np.full((16, 16, 3), 10 * index, np.uint8) for index in range(4)]
    save(tmp_path / "input.mkv", Clip.of(frames))
    return make_plan(loads(GRAPH_TEXT), Library(), {"input": str(tmp_path / "input.mkv")})


def evaluate_view(plan, view_function, response_count, **request_options):
    ref = plan.get_ref("blur")
    request = PreviewRequest(plan, [View("Test", Image, view_function)], ref, **request_options)
    with Session() as session:
        evaluator = PreviewEvaluator(session, threading.Event())
        with closing(evaluator.stream_responses(request, ref, [])) as responses:
            return [response.content for response, _ in islice(responses, response_count)]


def test_view_reads_output_outside_pass_without_exception(plan):
    def format_input_intensity(_, context):
        with suppress(BaseException):
            return str(context.input("picture").max())
        return "interrupted"

    assert evaluate_view(plan, format_input_intensity, 1, frame=2) == ["20"]


def test_adding_output_during_playback_neither_skips_nor_repeats_frames(plan):
    def format_footage_intensity(_, context):
        return str(context.footage().max()) if context.time.index >= 2 else "unread"

    contents = evaluate_view(
        plan, format_footage_intensity, 5, frame=0, loop_range=(0, None), pacing="Unthrottled"
    )
    assert contents == ["unread", "unread", "20", "30", "unread"]


def test_pass_raises_restart_error_again_after_view_catches_it():
    def open_stream(refs, start):
        if "invalid" in refs:
            raise InputError("The output is invalid.")
        yield FrameResult(Time(start), tuple(refs))

    preview_pass = PreviewPass(open_stream, ["valid"], 0)
    frames = iter(preview_pass)
    assert next(frames).values == ("valid",)
    with pytest.raises(InputError):
        preview_pass.add_output("invalid")
    with pytest.raises(InputError):
        next(frames)
