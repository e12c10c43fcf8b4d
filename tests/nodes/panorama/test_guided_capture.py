from contextlib import nullcontext

import pytest

from nodeflow import Cancelled, Clip, InputError, Output
from nodeflow_nodes.panorama import guide_sweep, guided_capture
from support.synthetic_camera import add_foreground, render_frame


@pytest.fixture
def preview_images(monkeypatch):
    """The images that are written to a mock window, which closes after 100 images."""
    images = []

    def write_frame(image, _):
        if len(images) == 100:
            raise Cancelled
        images.append(image)

    window = Output("window", lambda _: nullcontext(write_frame))
    monkeypatch.setattr(guided_capture, "named_outputs", lambda: {"window": window})
    return images


def test_capture_starts_after_countdown_and_stops_when_camera_is_static(
    live_clip_factory, preview_images
):
    occluded, _ = add_foreground(render_frame(0), 160)
    pan = [render_frame(yaw) for yaw in range(0, 60, 3)]
    source = live_clip_factory([occluded] * 10 + pan + pan[-1:] * 50)
    captured = guide_sweep(source, countdown=1, rest=1)
    assert captured[0] is pan[0]
    assert 5 <= len(captured) <= 10
    assert len(preview_images) == pytest.approx(40, abs=2)
    # A pixel of the preview's middle row is observed if it differs from the background intensity.
    initial_coverage, final_coverage = (preview_images[i][270] != 24 for i in (10, -1))
    assert final_coverage.mean() > 1.3 * initial_coverage.mean()


@pytest.mark.usefixtures("preview_images")
def test_closed_window_keeps_captured_frames_or_raises_during_countdown(live_clip_factory):
    frames = [render_frame(0)] * 200
    assert guide_sweep(live_clip_factory(frames), countdown=0, rest=60)[0] is frames[0]
    with pytest.raises(InputError, match="ended during the countdown of 5 seconds"):
        guide_sweep(live_clip_factory(frames))


def test_capture_returns_file_clip_unchanged():
    clip = Clip.of([render_frame(0)])
    assert guide_sweep(clip) is clip
