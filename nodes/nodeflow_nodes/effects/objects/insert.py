"""Insertion of a virtual object that the foreground occludes (Dong et al., figure 8c)."""

from typing import Annotated, Any, Literal

import numpy as np

from nodeflow import Anchor, Image, InputError, Matte, Panorama, Point, Pose, Range, node
from nodeflow_nodes.effects.billboard import DepthOrder
from nodeflow_nodes.effects.exposure import estimate_exposure_gain
from nodeflow_nodes.effects.objects.model import Card, Model
from nodeflow_nodes.effects.objects.placement import Placement
from nodeflow_nodes.effects.objects.render import RenderSettings, render_card, render_model
from nodeflow_nodes.image.composite import compute_alpha
from nodeflow_nodes.image.geometry import Fraction
from nodeflow_nodes.imaging.resize import Size, get_size
from nodeflow_nodes.tracking.planar import UNIT_SQUARE, fit_point_mapping
from nodeflow_nodes.tracking.track import Motion, ReferenceFrame, Track

type _Follow = Literal["auto", "camera", "point"]

# An object's maximum extent relative to its distance. A larger object could be behind the camera.
_MAX_EXTENT = 0.7
_MAX_RESOLUTION_OCTAVES = 2  # A tracked object is rendered at up to 4 times its first resolution.


def _find_motion(
    pose: Pose, track: Track | None, base: Anchor, size: Size, frame: int | None, follow: _Follow
) -> Motion | None:
    """Returns the motion of the ground at `base` or, without a track, the camera's pose."""
    if track and follow != "camera":
        if track.pose is None:
            raise InputError("'track' has no camera poses. Connect 'pose' to `track-scene` too.")
        if frame is None or not track.contains_frame(frame):
            frame = track.find_first_view(base.ray)
        if frame is not None and (reference_pose := track.get_pose(frame)):
            point = reference_pose.pixels(base.ray[None], size)
            if np.isfinite(point).all():
                return track.get_motion(frame, point, size, follow)
    return Motion(size, pose, pose) if pose.confidence else None


def _compute_object_placement(
    image: Image,
    pose: Pose,
    placement: Placement,
    track: Track | None,
    anchor: Anchor | None,
    size: float,
    turn: float,
    light: float,
    frame: int | None,
    follow: _Follow,
    **_: Any,
) -> tuple[RenderSettings, Motion | None]:
    pixels_per_radian = placement.focal * float(np.hypot(*get_size(image)))
    base = Anchor(*anchor) if anchor else Anchor(placement.yaw, placement.pitch)
    extent = min(size * len(image) / pixels_per_radian, _MAX_EXTENT)
    motion = _find_motion(pose, track, base, get_size(image), frame, follow)
    if motion and motion.homography is not None:
        # The resolution changes in octaves, so that most frames share a render.
        octaves = round(np.log2(np.hypot(*motion.homography[:2, 0])))
        pixels_per_radian *= 2.0 ** np.clip(
            octaves, -_MAX_RESOLUTION_OCTAVES, _MAX_RESOLUTION_OCTAVES
        )
    return RenderSettings(base, extent, turn, light, placement.tint, pixels_per_radian), motion


def _map_card_points(object: Model | Card, **arguments: Any) -> np.ndarray | None:
    settings, motion = _compute_object_placement(**arguments)
    if motion is None or not isinstance(object, Card):
        return None
    card_size = np.multiply(get_size(object.image), settings.size / max(get_size(object.image)))
    offsets = (UNIT_SQUARE - (0.5, 1)) * card_size  # The anchor is the bottom edge's midpoint.
    rays = settings.anchor.ray + offsets @ settings.rotation.T[:2]
    return fit_point_mapping(motion.project_rays(rays), motion.size)


@node(
    keywords=("augmented reality", "3d", "cg", "object", "render", "occlusion"),
    point_mappings={"object": _map_card_points},
)
def insert(
    image: Image,
    pose: Pose,
    object: Model | Card,
    placement: Placement,
    matte: Matte | None = None,
    foreground: Image | None = None,
    panorama: Panorama | None = None,
    motion_blur: Point | None = None,
    track: Track | None = None,
    *,
    anchor: Anchor | None = None,
    size: Annotated[float, Range(0.02, 1.5)] = 0.42,
    turn: Annotated[float, Range(-3600, 3600)] = 0,
    light: Annotated[float, Range(-180, 180)] = -50,
    shadow: Fraction = 0.7,
    depth: DepthOrder = "behind",
    follow: _Follow = "auto",
    frame: ReferenceFrame | None = None,
) -> Image:
    """Inserts a model or a card into the scene, with a soft shadow.

    A camera that only rotates has no parallax, so the object is rendered once and then warped.
    If the camera also travels, the object moves and scales with the ground at its base.

    Args:
        image: The frame.
        pose: The frame's camera pose. Without a track, nothing is inserted while it is lost.
        object: The model or card to insert.
        placement: The object's position if `anchor` is not set, and the light colour.
        matte: The foreground matte, which occludes the object.
        foreground: The foreground colours, for a clean edge. The default is `image`.
        panorama: The background panorama. With it, the object follows the frame's exposure.
        motion_blur: The frame's motion blur, which is applied to the object.
        track: The scene's motion, from `track-scene`, for a camera that travels.
        anchor: The position of the object's base in the panorama, as [yaw, pitch] in degrees.
            It can be dragged in the editor.
        size: The object's longest side, as a fraction of the first frame's height.
        turn: Rotates the object's front to the left, in degrees.
        light: The light's azimuth in degrees: 0 is behind the camera, and 90 is on the right.
        shadow: The shadow's opacity, from 0 to 1.
        depth: Whether the object is behind the foreground or in front of it.
        follow: What moves the object: the `camera`'s rotation, or a `point` track of its base.
            `auto` uses the camera where it explains the motion.
        frame: The frame on which `anchor` was positioned, from which a track starts. By default,
            it is the first frame that shows the anchor.
    """
    settings, motion = _compute_object_placement(
        image, pose, placement, track, anchor, size, turn, light, frame, follow
    )
    if motion is None:
        return image
    shadow_billboard, object_billboard = (
        render_card(object.image, settings)
        if isinstance(object, Card)
        else render_model(object, settings)
    )
    result, warp = image.copy(), motion.homography
    matte = None if matte is None else compute_alpha(image, matte)
    # The shadow lies on the ground, so the foreground covers it in either depth order.
    shadow_billboard.draw_on_frame(
        result, motion.pose, matte, foreground, motion_blur, opacity=shadow, warp=warp
    )
    gains = estimate_exposure_gain(image, pose, panorama) if panorama and pose.confidence else None
    occluder = matte if depth == "behind" else None
    object_billboard.draw_on_frame(
        result, motion.pose, occluder, foreground, motion_blur, gains=gains, warp=warp
    )
    return result
