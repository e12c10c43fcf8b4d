"""Input and output nodes for files, cameras and network streams."""

from nodeflow_nodes.media.read import read
from nodeflow_nodes.media.reading.cameras import list_cameras
from nodeflow_nodes.media.reading.microphones import list_microphones
from nodeflow_nodes.media.retime import trim
from nodeflow_nodes.media.write import Write, save
from nodeflow_nodes.media.writing.virtual_camera import VIRTUAL_CAMERA

OUTPUTS = [VIRTUAL_CAMERA]

__all__ = ["Write", "list_cameras", "list_microphones", "read", "save", "trim"]
