"""Nodes that build a background panorama from a clean-plate pan, photos or the input clip."""

from nodeflow_nodes.panorama.compositing.blending import blend_mosaic
from nodeflow_nodes.panorama.compositing.exposure import compensate_exposure
from nodeflow_nodes.panorama.foreground.rejection import reject_movers
from nodeflow_nodes.panorama.guided_capture import guide_sweep
from nodeflow_nodes.panorama.keyframes import pick_keyframes
from nodeflow_nodes.panorama.pano_file import open_panorama, write_panorama
from nodeflow_nodes.panorama.registration.bundle_adjustment import adjust_bundle
from nodeflow_nodes.panorama.registration.feature_tracks import link_tracks
from nodeflow_nodes.panorama.registration.focal_length import estimate_focal
from nodeflow_nodes.panorama.registration.localization import anchor_cameras
from nodeflow_nodes.panorama.registration.match_refinement import refine_matches
from nodeflow_nodes.panorama.registration.matching import match_keyframes
from nodeflow_nodes.panorama.registration.static_camera import detect_rest
from nodeflow_nodes.panorama.registration.wave_correction import level_horizon
from nodeflow_nodes.panorama.segments import segment_panorama
from nodeflow_nodes.panorama.shots import select_main_panorama
from nodeflow_nodes.panorama.update.merge import extend_panorama
from nodeflow_nodes.panorama.update.online_update import GrowLive

__all__ = [
    "GrowLive",
    "adjust_bundle",
    "anchor_cameras",
    "blend_mosaic",
    "compensate_exposure",
    "detect_rest",
    "estimate_focal",
    "extend_panorama",
    "guide_sweep",
    "level_horizon",
    "link_tracks",
    "match_keyframes",
    "open_panorama",
    "pick_keyframes",
    "refine_matches",
    "reject_movers",
    "segment_panorama",
    "select_main_panorama",
    "write_panorama",
]
