"""The foreground, matte and camera pose of one frame, as a single value."""

from dataclasses import dataclass

from nodeflow import Image, Matte, Pose, node
from nodeflow_nodes.effects.billboard import Billboard
from nodeflow_nodes.image.composite import compute_alpha, with_alpha
from nodeflow_nodes.imaging.channels import premultiply_alpha
from nodeflow_nodes.imaging.morphology import find_bounding_box
from nodeflow_nodes.imaging.resize import downscale_image_by_factor, get_size


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The foreground, matte and camera pose of one frame."""

    foreground: Image
    matte: Matte
    pose: Pose

    def create_billboard(self, downscale_factor: float = 1) -> Billboard | None:
        """Returns the masked foreground, or None if the matte is empty or tracking is lost."""
        foreground = downscale_image_by_factor(self.foreground, downscale_factor)
        matte = compute_alpha(foreground, self.matte)
        if not self.pose.confidence or not (box := find_bounding_box(matte)):
            return None
        cutout = premultiply_alpha(with_alpha(foreground[box][..., :3], matte[box]))
        top_left = box[1].start, box[0].start
        return Billboard.from_frame_crop(cutout, top_left, self.pose, get_size(matte))


@node(keywords=("cutout", "bundle", "trail", "strobe"))
def snapshot_subject(foreground: Image, matte: Matte, pose: Pose) -> Snapshot:
    """Combines a frame, its matte and its pose, for a trail, a strobe or `find_placement`.

    Args:
        foreground: The frame.
        matte: The foreground matte.
        pose: The frame's camera pose.
    """
    return Snapshot(foreground, matte, pose)
