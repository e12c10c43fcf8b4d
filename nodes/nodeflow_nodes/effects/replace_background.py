"""Replacement backgrounds from flat or equirectangular images."""

from typing import Annotated, Literal

from nodeflow import Image, Panorama, Point, Pose, Range, node
from nodeflow_nodes.effects.active_area import ActiveArea
from nodeflow_nodes.effects.memoization import memoize_by_identity
from nodeflow_nodes.image.blur import apply_motion_blur
from nodeflow_nodes.imaging.channels import convert_to_rgb, premultiply_alpha
from nodeflow_nodes.imaging.equirectangular import (
    convert_equirect_to_panorama,
    convert_euler_to_matrix,
)
from nodeflow_nodes.imaging.resize import Size, fit_image, get_size
from nodeflow_nodes.shots.types import Shot


@node(
    keywords=("replace background", "virtual background", "equirectangular", "environment map"),
    precise=("picture",),
)
def backdrop(
    image: Image,
    picture: Image,
    pose: Pose | None = None,
    motion_blur: Point | None = None,
    shot: Shot | None = None,
    *,
    projection: Literal["auto", "flat", "360"] = "auto",
    yaw: Annotated[float, Range(-360, 360)] = 0,
    pitch: Annotated[float, Range(-90, 90)] = 0,
    zoom: Annotated[float, Range(0.1, 4)] = 1,
) -> Image:
    """Renders a flat or 360-degree image as a frame's background.

    A flat image is scaled to fill the frame. A 360-degree image follows the camera's rotation.

    Args:
        image: The frame. Only its size is used.
        picture: The background image or video. Transparent pixels become black.
        pose: The frame's camera pose. Without it, a 360-degree background is static.
        motion_blur: The frame's motion blur, which is applied to a 360-degree background.
        shot: The frame's shot. Its letterbox or pillarbox bars are black in the output.
        projection: The background's projection. `auto` selects `360` for an aspect ratio of 2:1.
        yaw: Rotates the view of a 360-degree background to the right, in degrees.
        pitch: Rotates the view of a 360-degree background upwards, in degrees.
        zoom: Multiplies the focal length for a 360-degree background. Below 1, the view is wider.
    """
    area = ActiveArea(image, shot)
    is_two_to_one = abs(picture.shape[1] - 2 * len(picture)) <= 2
    if projection == "flat" or (projection == "auto" and not is_two_to_one):
        return area.add_bars(_fit_flat_background(picture, area.size))
    panorama = _convert_to_panorama(picture)
    pose = area.convert_pose(pose) if pose else panorama.home
    view_pose = Pose(
        convert_euler_to_matrix(yaw, pitch) @ pose.rotation,
        pose.focal * zoom,
        pose.distortion * zoom**2,
    )
    view = panorama.view(view_pose, area.size)
    return area.add_bars(apply_motion_blur(view, motion_blur, get_size(image)))


@memoize_by_identity
def _fit_flat_background(background: Image, size: Size) -> Image:
    return convert_to_rgb(premultiply_alpha(fit_image(background, size)))


@memoize_by_identity
def _convert_to_panorama(background: Image) -> Panorama:
    size = 2 * len(background), len(background)
    return convert_equirect_to_panorama(
        fit_image(convert_to_rgb(premultiply_alpha(background)), size, "stretch")
    )
