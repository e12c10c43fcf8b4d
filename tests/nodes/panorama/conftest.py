from unittest.mock import Mock

import pytest

from nodeflow import Clip
from nodeflow_nodes.panorama import guided_capture, keyframes


@pytest.fixture
def live_clip_factory(monkeypatch):
    """A function that mocks a live clip of the provided frames, at 10 fps and without drops."""

    def create_live_clip(frames):
        for module in guided_capture, keyframes:
            timed_frames = ((i, i / 10, frame) for i, frame in enumerate(frames))
            monkeypatch.setattr(module, "iterate_latest_frames", Mock(return_value=timed_frames))
        return Clip.live(lambda: None, 10)

    return create_live_clip
