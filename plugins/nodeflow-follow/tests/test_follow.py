from types import SimpleNamespace

import numpy as np
import pytest

import nodeflow_follow
from nodeflow.testing import check_plugin
from nodeflow_follow import Aim, SmoothAim, aim_at_subject, crop_to_aim

HORIZONTAL_RAMP = np.broadcast_to(np.arange(160, dtype=np.uint8)[:, None], (96, 160, 3)).copy()
EMPTY_AIM = Aim(0.5, 0.5, 0)


def smooth_aims(aims, **settings):
    """Returns the x coordinates of the smoothed aims."""
    smoother = SmoothAim()
    return [smoother(aim, **settings).x for aim in aims]


def test_plugin_passes_conformance_checks():
    check_plugin(nodeflow_follow)


def test_aim_at_subject_returns_matte_centroid():
    matte = np.zeros((50, 100), np.uint8)
    assert aim_at_subject(matte) == EMPTY_AIM
    matte[10:20, 70:80] = 255
    assert aim_at_subject(matte) == Aim(0.75, 0.3, 0.02)


def test_smooth_aim_smooths_step_and_ignores_empty_frames():
    left, right = Aim(0, 0, 1), Aim(1, 0, 1)
    step_response = smooth_aims([left, left, left, right, right, right], frames=3)
    assert step_response == pytest.approx([0, 0, 0, 0.25, 0.75, 1], abs=1e-3)
    dropout_response = smooth_aims([right, EMPTY_AIM, EMPTY_AIM, EMPTY_AIM], frames=3)
    assert dropout_response == pytest.approx([1, 1, 1, 0.5], abs=1e-3)


def test_preroll_restores_smooth_aim_state_exactly():
    aims = [Aim(*row) for row in np.random.default_rng(0).random((100, 3))]
    assert smooth_aims(aims[-61:], frames=60)[-1] == smooth_aims(aims, frames=60)[-1]


@pytest.mark.parametrize(
    ("x", "expected_columns"), [(0.5, (53, 106)), (0, (0, 53)), (1, (106, 159))]
)
def test_crop_is_centred_on_aim_and_clamped_to_frame(x, expected_columns):
    crop = crop_to_aim(HORIZONTAL_RAMP, Aim(x, 0.9, 1))
    assert (crop.shape, (crop.min(), crop.max())) == ((96, 54, 3), expected_columns)


def test_aim_view_draws_crosshairs_on_footage():
    (view,) = nodeflow_follow.nodeflow_views()
    drawing = view.show(Aim(0.25, 0.5, 0.1), SimpleNamespace(footage=lambda: HORIZONTAL_RAMP))
    assert drawing.lines[0].points[[0, -1]].tolist() == [[40, 0], [160, 48]]
