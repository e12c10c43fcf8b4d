"""Tests cue selection in the default matte, on a synthetic call with the real person model."""

import cv2
import numpy as np
import pytest

import nodeflow
from nodeflow import Clip
from nodeflow.engine.plan import make_plan
from nodeflow.engine.session import Session
from nodeflow.graph.library import Library
from nodeflow_nodes.media import save
from nodeflow_nodes.people.model import PersonModel
from support.synthetic_call import draw_background, measure_iou, measure_leak, render_call

EVENT_FRAME = 16


@pytest.fixture
def compute_mattes(tmp_path):
    """A function that computes all mattes. `causal` simulates a stream that drops no frames."""

    def run_graph(frames, *, graph="matte", has_background_image=False, causal=False):
        save(tmp_path / "call.mkv", Clip.of(frames))
        save(tmp_path / "background.png", draw_background())
        parameters = {"input": tmp_path / "call.mkv"}
        parameters |= {"background": tmp_path / "background.png"} if has_background_image else {}
        library = Library()
        plan = make_plan(library.open(graph), library, parameters, causal=causal)
        with Session() as session:
            return [
                frame.values[0] for frame in session.stream_frames([plan.get_ref("matte.matte")])
            ]

    return run_graph


def draw_screen_activation(background, index):
    if index >= EVENT_FRAME:
        background[20:80, 10:95] = 245
        cv2.putText(background, str(100 + index // 4), (16, 60), 0, 0.9, (10, 10, 10), 2)


def draw_opening_door(background, index):
    width = np.clip(4 * (index - EVENT_FRAME), 0, 70)
    background[30:, 15 : 15 + width] = draw_background(seed=5)[30:, 15 : 15 + width] // 2


def draw_new_furniture(background, index):
    if index >= EVENT_FRAME:
        background[150:, 50:170] = 40, 150, 60


@pytest.mark.parametrize("causal", [False, True], ids=["file", "stream"])
def test_matte_includes_seated_person_from_first_frame(compute_mattes, causal):
    frames, masks = render_call(20)
    assert measure_iou(compute_mattes(frames, causal=causal), masks).min() > 0.93


@pytest.mark.parametrize("has_background_image", [True, False])
@pytest.mark.parametrize(
    "draw_change", [draw_screen_activation, draw_opening_door, draw_new_furniture]
)
def test_matte_excludes_stationary_background_change(
    compute_mattes, draw_change, has_background_image
):
    frames, masks = render_call(40, draw_change)
    mattes = compute_mattes(frames, has_background_image=has_background_image)
    assert measure_leak(mattes, masks) < 0.005
    assert measure_iou(mattes, masks).mean() > 0.93


def test_causal_matte_excludes_background_revealed_by_exiting_person(compute_mattes):
    frames, masks = render_call(50, get_offset=lambda index: 9 * max(0, index - EVENT_FRAME))
    mattes = compute_mattes(frames, causal=True)
    assert measure_leak(mattes, masks) < 0.005
    assert not np.any(mattes[-5:])


@pytest.mark.parametrize(("graph", "is_kept"), [("matte", True), ("blur-background", False)])
def test_matte_excludes_moving_object_only_in_privacy_graph(compute_mattes, graph, is_kept):
    def draw_rolling_ball(background, index):
        cv2.circle(background, (3 * index - 30, 60), 29, (230, 30, 30), -1)
        cv2.circle(background, (3 * index - 30, 60), 9, (250, 240, 30), -1)

    frames, _ = render_call(34, draw_rolling_ball)
    matte = compute_mattes(frames, graph=graph, has_background_image=True)[-1]
    assert matte[50:70, 59:79].mean() == (255 if is_kept else 0)


def test_missing_model_logs_one_warning_and_disables_caching(tmp_path, monkeypatch, caplog):
    frames, masks = render_call(20)
    save(input_path := tmp_path / "call.mkv", Clip.of(frames))
    with monkeypatch.context() as patch:
        patch.setattr("nodeflow.sdk.models.ModelFile.find_path", lambda _: None)
        without_model = list(nodeflow.iterate("matte", input=input_path))
    assert caplog.text.count("selfie_segmenter.tflite is not installed") == 1
    assert measure_iou(nodeflow.iterate("matte", input=input_path), masks).min() > 0.93
    assert np.array_equal(
        without_model, list(nodeflow.iterate("matte", input=input_path, method="change"))
    )


def test_matte_excludes_false_positive_of_person_network(compute_mattes, monkeypatch):
    def segment_image_with_false_positive(model, *arguments, **options):
        probability = original_segment(model, *arguments, **options)
        probability[20:70, 110:200] = 255
        return probability

    original_segment = PersonModel.segment_image
    monkeypatch.setattr(PersonModel, "segment_image", segment_image_with_false_positive)
    frames, masks = render_call(8)
    assert measure_leak(compute_mattes(frames, has_background_image=True), masks) < 0.005
