"""Tests the confidence estimate and the report of unreliable frames."""

import numpy as np

from nodeflow import Plate, Pose, Time, Timeline
from nodeflow.engine.session import Session
from nodeflow_nodes import matte
from support.synthetic_wall import BOX_MASK, SHAPE, STATIC_POSE, WALL, make_plate


def test_validate_mask_clears_implausible_masks_and_reports_their_frames():
    lost_pose, full_mask = Pose(np.eye(3), 0.7, confidence=0), np.full(SHAPE, 255, np.uint8)
    plate = make_plate(WALL)
    partial_plate = Plate(WALL, np.where(np.arange(160) < 120, full_mask, 0))
    frame_inputs = [
        (BOX_MASK, plate, STATIC_POSE),
        (BOX_MASK, plate, lost_pose),
        (full_mask, plate, STATIC_POSE),
        (BOX_MASK, plate, STATIC_POSE),
        (BOX_MASK, partial_plate, STATIC_POSE),
    ]
    validator, session = matte.ValidateMask(), Session()
    with session, session.activate_context():
        results = [
            validator(*inputs, Time(index, index / 30, Timeline(5)))
            for index, inputs in enumerate(frame_inputs)
        ]
    assert [result.confidence for result in results] == [1, 0, 0, 1, 0.75]
    assert [result.mask.any() for result in results] == [True, False, False, True, True]
    (message,) = session.unreliable_frames.format_messages()
    assert message.startswith("2 frames are unreliable (1-2). Camera tracking was lost")
