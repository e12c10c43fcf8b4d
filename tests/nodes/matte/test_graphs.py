"""End-to-end tests of the matte graphs, on synthetic footage with ground truth mattes."""

import random

import cv2
import numpy as np
import pytest

import nodeflow
from nodeflow import Clip
from nodeflow.engine.plan import make_plan
from nodeflow.engine.session import Session
from nodeflow.graph.library import Library
from nodeflow_nodes.demo import demo_sweep, demo_take
from nodeflow_nodes.media import save

SIZE = {"width": 384, "height": 216}
DEMO = demo_take(**SIZE, frames=24)


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    directory = tmp_path_factory.mktemp("footage")
    save(directory / "input.mkv", DEMO.image)
    save(directory / "pan.mkv", demo_sweep(**SIZE, frames=12, degrees=50).image)
    nodeflow.run("panorama", input=directory / "pan.mkv", output=directory / "background.pano")
    return {"input": directory / "input.mkv", "background": directory / "background.pano"}


@pytest.fixture
def compute_mattes(footage, tmp_path):
    """A function that adds sensor noise to frames, and runs the `matte` graph on them."""

    def run_graph(frames):
        rng = np.random.default_rng(0)
        noisy_frames = [
            (frame + rng.normal(0, 3, frame.shape)).clip(0, 255).astype(np.uint8)
            for frame in frames
        ]
        save(input_path := tmp_path / "noisy.mkv", Clip.of(noisy_frames))
        return np.array(list(nodeflow.iterate("matte", **footage | {"input": input_path})))

    return run_graph


def measure_clip_iou(mattes, expected_mattes):
    actual, expected = np.array(list(mattes)) > 127, np.array(list(expected_mattes)) > 127
    return (actual & expected).sum() / (actual | expected).sum()


@pytest.mark.parametrize(("graph", "min_iou"), [("matte", 0.9), ("paper-matte", 0.75)])
def test_matte_exceeds_minimum_iou_on_demo_footage(footage, graph, min_iou):
    assert measure_clip_iou(nodeflow.iterate(graph, **footage), DEMO.matte) > min_iou


def test_matte_is_independent_of_thread_count_cache_and_access_order(footage):
    expected = list(nodeflow.iterate("matte", threads=1, **footage))
    assert np.array_equal(list(nodeflow.iterate("matte", threads=4, **footage)), expected)
    library = Library()
    output_ref = make_plan(library.open("matte"), library, footage, None).get_result_ref()
    indices = random.Random(0).sample(range(len(expected)), 6)
    with Session(threads=4) as session:
        for _ in "cold cache", "warm cache":
            clip = session.get_value(output_ref)
            assert all(np.array_equal(clip[index], expected[index]) for index in indices)


def test_matte_of_empty_scene_stays_empty_after_lighting_change(compute_mattes):
    gain = 1 + np.linspace(0, 0.3, SIZE["width"])[:, None] * (1, 0.85, 0.6)
    frames = [plate.image * (gain if index > 10 else 0.8) for index, plate in enumerate(DEMO.plate)]
    assert not compute_mattes(frames).any()


def test_matte_of_stationary_foreground_is_temporally_stable(compute_mattes):
    mattes = compute_mattes([DEMO.image[0]] * 90)
    assert measure_clip_iou(mattes[-1:], [DEMO.matte[0]]) > 0.9
    flip_counts = np.diff(mattes[10:] > 127, axis=0).sum((1, 2))
    assert flip_counts.mean() < 0.01 * np.count_nonzero(DEMO.matte[0])


def test_matte_is_empty_during_tracking_loss_and_recovers(compute_mattes, caplog):
    frames = list(DEMO.image)
    frames[8:14] = [cv2.flip(frame, 0) for frame in frames[8:14]]
    mattes = compute_mattes(frames)
    assert not mattes[8:14].any()
    assert measure_clip_iou(mattes[17:], list(DEMO.matte)[17:]) > 0.88
    assert "frames are unreliable (8-13)" in caplog.text


def test_cutout_alpha_channel_equals_matte(footage):
    frames = range(2)
    cutouts = np.array(list(nodeflow.iterate("cutout", frames=frames, **footage)))
    assert np.array_equal(
        cutouts[..., 3], list(nodeflow.iterate("matte", frames=frames, **footage))
    )
