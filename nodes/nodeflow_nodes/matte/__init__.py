"""Nodes that segment and matte the foreground of a frame, using a plate of its background."""

from nodeflow_nodes.matte.alpha import estimate_foreground, solve_alpha
from nodeflow_nodes.matte.controls import adjust_matte, downscale_for_matte, import_matte
from nodeflow_nodes.matte.cues.people import track_people
from nodeflow_nodes.matte.cues.plate_update import UpdatePlate
from nodeflow_nodes.matte.cues.weighting import WeighCues
from nodeflow_nodes.matte.data_term.background_likelihood import compare_to_plate
from nodeflow_nodes.matte.data_term.background_model import FollowScene
from nodeflow_nodes.matte.data_term.colour_model import RememberSubject
from nodeflow_nodes.matte.data_term.log_odds import compute_data_term
from nodeflow_nodes.matte.edge_sampling import sample_edge
from nodeflow_nodes.matte.energy import edge_energy
from nodeflow_nodes.matte.graph_cut import graph_cut
from nodeflow_nodes.matte.look_ahead.blocks import load_block, select_saliency
from nodeflow_nodes.matte.look_ahead.flow import compute_flow
from nodeflow_nodes.matte.look_ahead.fusion import fuse_cues, segment_moving_people
from nodeflow_nodes.matte.look_ahead.motion import estimate_motion_saliency
from nodeflow_nodes.matte.mask_cleanup import tidy_mask
from nodeflow_nodes.matte.mask_validation import ValidateMask
from nodeflow_nodes.matte.paper.attenuation import attenuate_contrast
from nodeflow_nodes.matte.paper.colour_check import check_colours, warp_segments
from nodeflow_nodes.matte.paper.feather import feather
from nodeflow_nodes.matte.paper.foreground import LearnForeground
from nodeflow_nodes.matte.paper.hole_fill import fill_holes
from nodeflow_nodes.matte.paper.pyramid import narrow_band, pyramid_level
from nodeflow_nodes.matte.paper.smoothness import attenuated_energy
from nodeflow_nodes.matte.paper.subtraction import subtract_background
from nodeflow_nodes.matte.plate.illumination import relight_plate
from nodeflow_nodes.matte.plate.motion_blur import blur_plate
from nodeflow_nodes.matte.plate.parallax import align_plate
from nodeflow_nodes.matte.scribbles import scribble_subject
from nodeflow_nodes.matte.selection.objects import FollowObjects, extract_object
from nodeflow_nodes.matte.selection.passes import collect_masks, track_objects
from nodeflow_nodes.matte.selection.prompts import apply_method, mark_objects

__all__ = [
    "FollowObjects",
    "FollowScene",
    "LearnForeground",
    "RememberSubject",
    "UpdatePlate",
    "ValidateMask",
    "WeighCues",
    "adjust_matte",
    "align_plate",
    "apply_method",
    "attenuate_contrast",
    "attenuated_energy",
    "blur_plate",
    "check_colours",
    "collect_masks",
    "compare_to_plate",
    "compute_data_term",
    "compute_flow",
    "downscale_for_matte",
    "edge_energy",
    "estimate_foreground",
    "estimate_motion_saliency",
    "extract_object",
    "feather",
    "fill_holes",
    "fuse_cues",
    "graph_cut",
    "import_matte",
    "load_block",
    "mark_objects",
    "narrow_band",
    "pyramid_level",
    "relight_plate",
    "sample_edge",
    "scribble_subject",
    "segment_moving_people",
    "select_saliency",
    "solve_alpha",
    "subtract_background",
    "tidy_mask",
    "track_objects",
    "track_people",
    "warp_segments",
]
