"""Point and planar tracking of the scene, for cameras that translate as well as rotate."""

from nodeflow_nodes.tracking.features import prepare_tracking_frame, track_features
from nodeflow_nodes.tracking.track import SelectTrack

__all__ = ["SelectTrack", "prepare_tracking_frame", "track_features"]
