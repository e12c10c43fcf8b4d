"""Effects that use a frame's matte, camera pose and background panorama."""

from nodeflow_nodes.effects.camera_export import WriteCameraPath
from nodeflow_nodes.effects.camouflage import cloak
from nodeflow_nodes.effects.defocus import blur_scene
from nodeflow_nodes.effects.objects.insert import insert
from nodeflow_nodes.effects.objects.placement import find_placement
from nodeflow_nodes.effects.objects.sources import card, read_model
from nodeflow_nodes.effects.pin import pin
from nodeflow_nodes.effects.reference_frames import (
    TrackReferences,
    complete_first_frame,
    mask_occlusions,
)
from nodeflow_nodes.effects.relight import light_wrap, match_colours
from nodeflow_nodes.effects.removal import remove_subject
from nodeflow_nodes.effects.replace_background import backdrop
from nodeflow_nodes.effects.shutter import MeasureMotionBlur
from nodeflow_nodes.effects.stabilization import SteadyPose, collect_poses, reframe
from nodeflow_nodes.effects.strobe import strobe_panorama
from nodeflow_nodes.effects.styles.restyle import restyle
from nodeflow_nodes.effects.subject_snapshot import snapshot_subject
from nodeflow_nodes.effects.trail import KeepCopies, draw_copies

__all__ = [
    "KeepCopies",
    "MeasureMotionBlur",
    "SteadyPose",
    "TrackReferences",
    "WriteCameraPath",
    "backdrop",
    "blur_scene",
    "card",
    "cloak",
    "collect_poses",
    "complete_first_frame",
    "draw_copies",
    "find_placement",
    "insert",
    "light_wrap",
    "mask_occlusions",
    "match_colours",
    "pin",
    "read_model",
    "reframe",
    "remove_subject",
    "restyle",
    "snapshot_subject",
    "strobe_panorama",
]
