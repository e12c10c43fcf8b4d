"""Nodes that track a rotating camera in a panorama and render the background of a frame."""

from nodeflow_nodes.camera.background_warp import warp_background
from nodeflow_nodes.camera.features import detect_features
from nodeflow_nodes.camera.matcher import index_landmarks, match_features
from nodeflow_nodes.camera.patches import grey_pyramid
from nodeflow_nodes.camera.pose_estimation import solve_rotation
from nodeflow_nodes.camera.tracker import TrackCamera
from nodeflow_nodes.camera.views import VIEWS

__all__ = [
    "VIEWS",
    "TrackCamera",
    "detect_features",
    "grey_pyramid",
    "index_landmarks",
    "match_features",
    "solve_rotation",
    "warp_background",
]
