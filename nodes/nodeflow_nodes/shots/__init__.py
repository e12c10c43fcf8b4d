"""Nodes that find a clip's edits: cuts, black frames, fades, bars and overlays."""

from nodeflow_nodes.shots.detection import detect_shots
from nodeflow_nodes.shots.normalization import (
    crop_keyframes,
    crop_to_active_area,
    hold_exposed_frames,
    restore_camera,
    restore_foreground,
    restore_matte,
    restore_plate,
    select_shot,
)

__all__ = [
    "crop_keyframes",
    "crop_to_active_area",
    "detect_shots",
    "hold_exposed_frames",
    "restore_camera",
    "restore_foreground",
    "restore_matte",
    "restore_plate",
    "select_shot",
]
