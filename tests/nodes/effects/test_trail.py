import numpy as np
import pytest

from nodeflow import Clip, Time
from nodeflow_nodes.effects import KeepCopies, draw_copies, snapshot_subject, strobe_panorama
from nodeflow_nodes.imaging.equirectangular import convert_equirect_to_panorama
from support.synthetic_scene import (
    EMPTY_MATTE,
    PIXELS_PER_RADIAN,
    SIZE,
    compute_centroid,
    make_disc_matte,
    make_pose,
    make_solid_image,
)

RED, BLACK = make_solid_image(255, 0, 0), make_solid_image(0, 0, 0)
SNAPSHOT = snapshot_subject(RED, make_disc_matte(radius=12), make_pose())


def get_remaining_lifetimes(indices, snapshot=SNAPSHOT, live=False):
    keep_copies = KeepCopies()
    *_, copies = (
        keep_copies(snapshot, Time(index, live=live), every=10, life=25) for index in indices
    )
    return [round(25 * remaining_fraction) for _, remaining_fraction in copies.billboards]


def test_copies_are_created_at_interval_and_expire():
    assert get_remaining_lifetimes(range(33)) == [3, 13, 23]
    assert get_remaining_lifetimes(range(8, 33)) == [3, 13, 23]  # Simulates a pre-roll.


def test_live_run_creates_copy_after_dropped_frame():
    assert get_remaining_lifetimes([0, 9, 12, 13], live=True) == [12, 24]


def test_empty_matte_or_lost_tracking_creates_no_copy():
    assert get_remaining_lifetimes(range(12), snapshot_subject(RED, EMPTY_MATTE, make_pose())) == []
    assert (
        get_remaining_lifetimes(
            range(12), snapshot_subject(RED, make_disc_matte(), make_pose(confidence=0))
        )
        == []
    )


def test_copy_is_fixed_in_scene_and_fades():
    keep_copies = KeepCopies()
    keep_copies(SNAPSHOT, Time(0), life=60)
    copies = keep_copies(SNAPSHOT, Time(30), life=60)
    result = draw_copies(BLACK, make_pose(10), copies, opacity=1)
    expected = make_pose(10).pixels(make_pose().rays(np.array([160.0, 90]), SIZE), SIZE)
    assert compute_centroid(result[..., 0]) == pytest.approx(expected, abs=0.2)
    assert result.max() == round(0.75 * 255)
    for pose in make_pose(180), make_pose(confidence=0):
        assert not draw_copies(BLACK, pose, copies).any()


@pytest.mark.parametrize("start_yaw", [-20, 160])
def test_strobe_panorama_selects_non_overlapping_copies(start_yaw):
    # The foreground is 6.3 degrees wide, and the camera follows it at 2 degrees per frame.
    poses = [make_pose(start_yaw + 2 * index) for index in range(21)]
    snapshots = Clip.of([snapshot_subject(RED, make_disc_matte(radius=12), pose) for pose in poses])
    panorama = convert_equirect_to_panorama(np.zeros((720, 1440, 3), np.uint8))
    red = strobe_panorama(snapshots, panorama)[..., 0] / 255
    copy_area = (
        np.count_nonzero(make_disc_matte(radius=12)) * (panorama.scale / PIXELS_PER_RADIAN) ** 2
    )
    assert red.sum() / copy_area == pytest.approx(7, abs=0.2)
