"""Rendering of a model or a card into two billboards: its ground shadow and the object."""

import threading
from dataclasses import dataclass

import cv2
import numpy as np
from cachetools import LRUCache, cached

from nodeflow import Anchor, Image, Matte
from nodeflow_nodes.effects.billboard import Billboard
from nodeflow_nodes.effects.memoization import CACHE_SIZE, memoize_by_identity
from nodeflow_nodes.effects.objects.model import Model
from nodeflow_nodes.effects.objects.raster import rasterize_triangles
from nodeflow_nodes.effects.objects.shading import Lighting, shade_model
from nodeflow_nodes.imaging.channels import convert_to_rgba, premultiply_alpha
from nodeflow_nodes.imaging.equirectangular import convert_euler_to_matrix
from nodeflow_nodes.imaging.resize import downscale_image_by_factor, get_size, resample_image

_OVERSAMPLING = 1.5  # Billboard pixels per frame pixel. A model is supersampled by a further 2.
_MAX_RENDER_SIDE = 2048  # The maximum side of a model's supersampled image, in pixels.
_LIGHT_ELEVATION = 55  # The light's angle above the ground, in degrees.
# Below this view angle, in degrees, the shadow would be invisible, so the ground is tilted.
_MIN_GROUND_VIEW_ANGLE = 9
_DOWN = np.array([0.0, 1, 0])

_GROUND_SIDE = 3.0  # The side of the square that receives a model's shadow, in model sizes.
_GROUND_TEXELS = 192  # The side of the square that receives a model's shadow, in pixels.
# A depth offset, in model sizes, that makes the shadow's projection nearly orthographic.
_DEPTH_OFFSET = 100
_KEY_SHADOW_OPACITY, _CONTACT_SHADOW_OPACITY, _CARD_SHADOW_OPACITY = 0.65, 0.9, 0.6
_CONTACT_SHADOW_FALLOFF = 3  # Multiplies the occluder's height, so that the shadow fades sooner.
# The occluder heights, in model sizes, for which the shadow is blurred separately.
_PENUMBRA_HEIGHTS = np.array([0, 0.1, 0.35, 1])
_SILHOUETTE_SIDE = 64  # Pixels to which a card's alpha is resampled for its shadow.


@dataclass(frozen=True)
class RenderSettings:
    """An object's transform, lighting and resolution. Its base is at distance 1 from the camera.

    Attributes:
        anchor: The direction of the object's base.
        size: The object's longest side, in world units.
        yaw: The object's rotation in degrees. At 0, it faces the camera.
        light_azimuth: In degrees: 0 is behind the camera, and 90 is on the right.
        tint: The light's red, green and blue intensities.
        pixels_per_radian: The frame's resolution.
    """

    anchor: Anchor
    size: float
    yaw: float
    light_azimuth: float
    tint: tuple[float, ...]
    pixels_per_radian: float

    @property
    def ground_axes(self) -> np.ndarray:
        """A 3 x 3 matrix with the ground's axes as columns: right, down and forward."""
        return convert_euler_to_matrix(
            self.anchor.yaw, max(0, self.anchor.pitch + _MIN_GROUND_VIEW_ANGLE)
        )

    @property
    def rotation(self) -> np.ndarray:
        """The rotation from model to world coordinates."""
        return np.asarray(self.ground_axes @ convert_euler_to_matrix(self.yaw))

    @property
    def light_direction(self) -> np.ndarray:
        """The unit vector towards the light, in world coordinates."""
        return np.asarray(self.ground_axes @ Anchor(180 - self.light_azimuth, _LIGHT_ELEVATION).ray)


# Both arguments are hashable. The condition variable makes concurrent frames wait for one render.
@cached(LRUCache(CACHE_SIZE), condition=threading.Condition())
def render_model(model: Model, settings: RenderSettings) -> tuple[Billboard, Billboard]:
    """Returns the shadow, and the lit and anti-aliased model from a camera aimed at its centre."""
    rotated_vertices = model.vertices @ settings.rotation.T
    world_points = settings.anchor.ray + settings.size * rotated_vertices
    camera_axes = convert_euler_to_matrix(
        *Anchor.towards((world_points.min(0) + world_points.max(0)) / 2)
    )
    camera_points = world_points @ camera_axes
    plane_points = camera_points[:, :2] / camera_points[:, 2:]
    origin, extent = plane_points.min(0), np.ptp(plane_points, axis=0)
    scale = min(
        2 * _OVERSAMPLING * settings.pixels_per_radian, _MAX_RENDER_SIDE / (extent.max() or 1)
    )
    width, height = (extent * scale // 2).astype(int).tolist()
    size = 2 * width + 2, 2 * height + 2
    projected = np.column_stack([(plane_points - origin) * scale - 0.5, 1 / camera_points[:, 2]])
    world_directions = [-camera_axes[:, 2], settings.light_direction, -settings.ground_axes[:, 1]]
    view_direction, light_direction, up = np.array(world_directions) @ settings.rotation
    lighting = Lighting(view_direction, light_direction, up, np.array(settings.tint, float))
    image = downscale_image_by_factor(shade_model(model, projected, size, lighting), 2)
    edges = camera_axes[:, :2].T * np.array(size)[:, None] / scale
    billboard = Billboard.from_plane(image, camera_axes @ (*origin, 1), *edges)
    return _render_model_shadow(rotated_vertices, model.faces, settings), billboard


@memoize_by_identity
def render_card(image: Image, settings: RenderSettings) -> tuple[Billboard, Billboard]:
    """Returns the card's shadow, which is its alpha projected onto the ground, and the card."""
    width, height = np.multiply(get_size(image), settings.size / max(get_size(image)))
    x_edge, y_edge = settings.rotation.T[:2] * [[width], [height]]
    downscale_factor = image.shape[1] / (width * settings.pixels_per_radian * _OVERSAMPLING)
    texture = convert_to_rgba(downscale_image_by_factor(premultiply_alpha(image), downscale_factor))
    bottom_left = settings.anchor.ray - x_edge / 2
    # The silhouette is padded by a quarter on every side for the penumbra, so the shadow's plane
    # is 1.5 times the card's size and covers the heights from 1.25 to -0.25.
    alpha = resample_image(cv2.extractChannel(texture, 3), (_SILHOUETTE_SIDE, _SILHOUETTE_SIDE))
    silhouette = np.pad(alpha, _SILHOUETTE_SIDE // 4)
    heights = np.broadcast_to(np.linspace(1.25, -0.25, len(silhouette))[:, None], silhouette.shape)
    opacity = _CARD_SHADOW_OPACITY * _soften_shadow(silhouette / 255, heights, _SILHOUETTE_SIDE)
    light_direction, down = settings.light_direction, settings.ground_axes[:, 1]
    shadow_edge = y_edge - light_direction * height / (light_direction @ down)
    shadow_origin = bottom_left - x_edge / 4 - 1.25 * shadow_edge
    shadow = Billboard.from_plane(
        _create_shadow_image(opacity), shadow_origin, 1.5 * x_edge, 1.5 * shadow_edge
    )
    return shadow, Billboard.from_plane(texture, bottom_left - y_edge, x_edge, y_edge)


def _render_model_shadow(
    rotated_vertices: np.ndarray, faces: np.ndarray, settings: RenderSettings
) -> Billboard:
    """Combines the key light's shadow with a contact shadow under the parts near the ground."""
    vertices = rotated_vertices @ settings.ground_axes
    heights, scale = -vertices[:, 1:2], _GROUND_TEXELS / _GROUND_SIDE
    shape = _GROUND_TEXELS, _GROUND_TEXELS
    transmittance, peel_limit = np.ones(shape), np.full(shape, np.inf)
    for direction, opacity, falloff in (
        (settings.light_direction @ settings.ground_axes, _KEY_SHADOW_OPACITY, 1),
        (-_DOWN, _CONTACT_SHADOW_OPACITY, _CONTACT_SHADOW_FALLOFF),
    ):
        ground_points = (vertices + direction / direction[1] * heights)[:, ::2]
        pixels = (ground_points + _GROUND_SIDE / 2) * scale - 0.5
        # The inverse depth decreases with height, so the depth test selects the lowest occluder.
        projected = np.column_stack([pixels, 1 / (_DEPTH_OFFSET + heights)])
        raster = rasterize_triangles(projected, faces, heights, peel_limit)
        coverage, occluder_heights = raster.face_indices >= 0, raster.attributes[..., 0] * falloff
        transmittance *= 1 - opacity * _soften_shadow(coverage, occluder_heights, scale)
    x_edge, _, z_edge = settings.ground_axes.T * _GROUND_SIDE * settings.size
    origin = settings.anchor.ray - (x_edge + z_edge) / 2
    return Billboard.from_plane(_create_shadow_image(1 - transmittance), origin, x_edge, z_edge)


def _soften_shadow(coverage: np.ndarray, heights: np.ndarray, scale: float) -> np.ndarray:
    """Returns the shadow's opacity from 0 to 1, blurred and faded with the occluder's height.

    `coverage` and `heights` are 2-D arrays, and `scale` is in pixels per unit of height.
    """
    opacity = np.zeros(coverage.shape)
    for height, basis in zip(_PENUMBRA_HEIGHTS, np.eye(len(_PENUMBRA_HEIGHTS)), strict=True):
        weights = (coverage * np.interp(heights, _PENUMBRA_HEIGHTS, basis)).astype(np.float32)
        blurred = cv2.GaussianBlur(weights, (0, 0), scale * (0.02 + 0.07 * height))
        opacity += blurred * (1.3 - 0.7 * height)
    return np.minimum(opacity, 1)


def _create_shadow_image(opacity: np.ndarray) -> Image:
    """Returns a black RGBA image whose alpha is `opacity` (0 to 1)."""
    alpha: Matte = cv2.convertScaleAbs(opacity, alpha=255)
    return cv2.merge([np.zeros_like(alpha)] * 3 + [alpha])
