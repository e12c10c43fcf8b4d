"""Tests the look-ahead matte for a translating camera, which has no panorama."""

import cv2
import numpy as np
import pytest

import nodeflow
from nodeflow import Clip, Time, Timeline
from nodeflow_nodes.matte.look_ahead.blocks import SaliencyBlock, select_saliency
from nodeflow_nodes.media import save
from nodeflow_nodes.shots.types import Shot
from support.synthetic_call import measure_iou

HEIGHT, WIDTH = 144, 256


def draw_texture(seed, base_colour, shape=(HEIGHT, 4 * WIDTH)):
    noise = np.random.default_rng(seed).normal(0, 28, (shape[0] // 4, shape[1] // 4, 1))
    texture = cv2.resize(noise + base_colour, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return texture.clip(0, 255).astype(np.uint8)


def render_tracking_shot(frame_count):
    """Returns frames and masks: three layers move at different speeds behind a fixed ellipse."""
    background = draw_texture(0, (90, 130, 80))
    foreground = draw_texture(1, (200, 60, 60), (HEIGHT, WIDTH))
    frames, masks = [], []
    for index in range(frame_count):
        bands = zip(np.array_split(background, 3), (2, 4, 6), strict=True)
        frame = np.vstack([band[:, speed * index :][:, :WIDTH] for band, speed in bands])
        mask = cv2.ellipse(np.zeros((HEIGHT, WIDTH), "u1"), (128, 72), (20, 38), 0, 0, 360, 1, -1)
        frames.append(np.where(mask[..., None], foreground, frame))
        masks.append(mask)
    return frames, masks


def test_motion_saliency_segments_every_frame_for_any_thread_count(tmp_path, monkeypatch):
    monkeypatch.setattr("nodeflow.engine.cache.DiskCache.get", lambda *_: None)
    frames, masks = render_tracking_shot(30)
    save(input_path := tmp_path / "input.mkv", Clip.of(frames))
    serial_mattes, parallel_mattes = (
        list(nodeflow.iterate("matte", input=input_path, method="change", threads=thread_count))
        for thread_count in (1, 4)
    )
    assert measure_iou(serial_mattes, masks).min() > 0.8
    assert np.array_equal(serial_mattes, parallel_mattes)


def test_incoherent_clip_writes_output_and_exits_with_code_3(cli, tmp_path):
    frames = [draw_texture(seed, (120, 120, 120), (HEIGHT, WIDTH)) for seed in range(12)]
    save(tmp_path / "static.mkv", Clip.of(frames))
    result = cli("run matte --input static.mkv --output out/%02d.png --method change")
    assert result.code == 3
    assert "frames are unreliable" in result.err
    assert len(list((tmp_path / "out").iterdir())) == 12


@pytest.mark.parametrize(
    ("index", "expected"), [(50, range(50, 162)), (150, range(138, 262)), (349, range(238, 350))]
)
def test_select_saliency_requests_overlapping_block_within_shot(index, expected):
    requests = []

    def compute_block(frames):
        requests.append(frames)
        return SaliencyBlock(tuple(frames))

    time = Time(index, timeline=Timeline(400))
    assert select_saliency(None, compute_block, Shot(50, 350), time) == index
    assert requests == [expected]


def test_select_saliency_returns_none_in_causal_run():
    time = Time(timeline=Timeline(400), causal=True)
    assert select_saliency(None, pytest.fail, Shot(), time) is None
