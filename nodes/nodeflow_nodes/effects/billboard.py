"""Billboards: RGBA images that are fixed in world directions.

A camera that only rotates has no parallax. A model, its shadow, a card or the foreground of an
earlier frame can therefore be stored as one image, which is warped into each frame.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

import cv2
import numpy as np

from nodeflow import Grid, Image, Matte, Point, Pose
from nodeflow_nodes.image.blur import apply_motion_blur
from nodeflow_nodes.image.colour import multiply_images
from nodeflow_nodes.image.composite import mix_images
from nodeflow_nodes.imaging.channels import convert_to_rgb, copy_alpha
from nodeflow_nodes.imaging.layers import composite_premultiplied_layer
from nodeflow_nodes.imaging.morphology import Box, find_bounding_box
from nodeflow_nodes.imaging.resize import Size, get_size
from nodeflow_nodes.tracking.planar import UNIT_SQUARE, fit_homography, transform_points

type DepthOrder = Literal["behind", "in_front"]

_GRID_STEP = 8  # Pixels between the points at which the warp is computed exactly.
_BORDER_WIDTH = 2  # Transparent pixels around the image, which the sampler replicates outwards.
_BOUNDARY_POINTS_PER_SIDE = 9
_OUT_OF_BOUNDS = -1e6  # Replaces NaN coordinates, so that they sample the transparent border.
# The clipping limit, in frame diagonals from the image centre. The frame's corners are at 0.5.
_MAX_BOUNDARY_OFFSET = 0.6
# The margin in frame diagonals per unit of lens distortion, which curves the boundary between its
# sample points.
_DISTORTION_MARGIN = 0.1


@dataclass(frozen=True, eq=False)
class Billboard:
    """An image that is fixed in world directions.

    Attributes:
        image: Premultiplied RGBA with a transparent border.
        boundary_rays: World directions (n x 3) along the image's boundary.
        project_rays: Maps world directions (... x 3) to pixel coordinates (... x 2) in `image`,
            or to NaN where the projection is undefined.
    """

    image: Image
    boundary_rays: np.ndarray
    project_rays: Callable[[np.ndarray], np.ndarray]

    @classmethod
    def from_plane(
        cls, image: Image, top_left: np.ndarray, x_edge: np.ndarray, y_edge: np.ndarray
    ) -> Self:
        """Maps `image` onto the parallelogram with this corner and edges, in world coordinates."""
        width, height = get_size(image)
        pixel_steps = np.column_stack([x_edge / width, y_edge / height])
        rows, columns = find_bounding_box(cv2.extractChannel(image, 3)) or np.s_[0:1, 0:1]
        origin = np.array([columns.start, rows.start]) + 0.5 - _BORDER_WIDTH
        pixel_to_ray = np.column_stack([pixel_steps, top_left + pixel_steps @ origin])
        image = _add_border(image[rows, columns])
        boundary_rays = np.insert(_get_boundary_points(image), 2, 1, axis=1) @ pixel_to_ray.T
        return cls(image, boundary_rays, partial(_project_onto_plane, np.linalg.pinv(pixel_to_ray)))

    @classmethod
    def from_frame_crop(
        cls, crop: Image, top_left: tuple[int, int], pose: Pose, frame_size: Size
    ) -> Self:
        """Fixes `crop`, which starts at pixel `top_left` of a frame, in that frame's directions."""
        origin, image = np.subtract(top_left, _BORDER_WIDTH), _add_border(crop)
        boundary_rays = pose.rays(_get_boundary_points(image) + origin, frame_size)
        return cls(image, boundary_rays, lambda rays: pose.pixels(rays, frame_size) - origin)

    @classmethod
    def from_frame_corners(
        cls, image: Image, corners: np.ndarray, pose: Pose, frame_size: Size
    ) -> Self:
        """Maps `image` onto a frame's quadrilateral (4 x 2 pixels, clockwise from the top left)."""
        image_corners = UNIT_SQUARE * get_size(image) + _BORDER_WIDTH - 0.5
        to_image, image = fit_homography(corners, image_corners), _add_border(image)
        boundary = transform_points(np.linalg.inv(to_image), _get_boundary_points(image))
        return cls(
            image,
            pose.rays(boundary, frame_size),
            lambda rays: transform_points(to_image, pose.pixels(rays, frame_size)),
        )

    def warp_to_box(self, unproject_pixels: Callable[[np.ndarray], np.ndarray], box: Box) -> Image:
        """Returns the premultiplied RGBA layer for `box` of a target image.

        `unproject_pixels` maps the target's pixel coordinates to world directions.
        """
        rows, columns = box
        size = columns.stop - columns.start, rows.stop - rows.start
        pixels = Grid.pixels(size, _GRID_STEP) + np.array([columns.start, rows.start])
        points = self.project_rays(unproject_pixels(pixels))
        return Grid(np.nan_to_num(points, nan=_OUT_OF_BOUNDS), _GRID_STEP, size).sample(self.image)

    def draw_on_frame(
        self,
        frame: Image,
        pose: Pose,
        matte: Matte | None = None,
        foreground: Image | None = None,
        motion_blur: Point | None = None,
        opacity: float = 1,
        gains: np.ndarray | None = None,
        warp: np.ndarray | None = None,
    ) -> None:
        """Composites the billboard over `frame` in place, behind the foreground if `matte` is set.

        `gains` multiply the billboard's red, green and blue channels. `warp` is a homography
        from the pixels of `pose` to those of `frame`, for a camera that has also translated.
        """
        size = get_size(frame)
        blur_margin = max(np.multiply(motion_blur or 0, size)) / 2
        if warp is None:
            box, inverse = self._find_visible_box(pose, size, blur_margin), np.eye(3)
        else:
            box, inverse = self._find_warped_box(pose, warp, size, blur_margin), np.linalg.inv(warp)
        if not box:
            return
        warped = self.warp_to_box(
            lambda pixels: pose.rays(transform_points(inverse, pixels), size), box
        )
        layer = apply_motion_blur(warped, motion_blur, size)
        if opacity != 1:
            layer = cv2.convertScaleAbs(layer, alpha=opacity)
        if gains is not None:
            layer = cv2.transform(layer, np.diag([*gains, 1]))
        if matte is not None and cv2.hasNonZero(matte[box]):
            # Mix the foreground colour into the layer by `matte`, and keep the layer's alpha.
            foreground_rgb = convert_to_rgb((frame if foreground is None else foreground)[box])
            alpha = convert_to_rgb(cv2.extractChannel(layer, 3))
            layer = mix_images(
                layer, copy_alpha(multiply_images(foreground_rgb, alpha), layer), matte[box]
            )
        composite_premultiplied_layer(frame, layer, box)

    def _find_warped_box(
        self, pose: Pose, warp: np.ndarray, size: Size, margin: float
    ) -> Box | None:
        pixels = transform_points(warp, pose.pixels(self.boundary_rays, size))
        if np.isnan(pixels).any():  # Part of the billboard is behind the camera.
            return np.s_[0 : size[1], 0 : size[0]]
        return find_enclosing_box(pixels, size, 2 + margin)

    def _find_visible_box(self, pose: Pose, size: Size, margin: float) -> Box | None:
        """Returns the frame region that the billboard can cover, or None if it is out of view."""
        camera_rays = self.boundary_rays @ pose.rotation
        if (camera_rays[:, 2] <= 0).all():
            return None
        # Lens distortion is not monotonic far outside the frame, so clip before applying it.
        limit = _MAX_BOUNDARY_OFFSET / pose.focal
        depths = np.maximum(camera_rays[:, 2:], 1e-6)
        plane_points = np.clip(camera_rays[:, :2] / depths, -limit, limit)
        pixels = pose.pixels(np.insert(plane_points, 2, 1, axis=1) @ pose.rotation.T, size)
        if np.isnan(pixels).any():  # A clipped point is still outside the monotonic range.
            return np.s_[0 : size[1], 0 : size[0]]
        distortion_margin = abs(pose.distortion) * _DISTORTION_MARGIN * np.hypot(*size)
        return find_enclosing_box(pixels, size, 2 + margin + distortion_margin)


def find_enclosing_box(pixels: np.ndarray, size: Size, margin: float = 2) -> Box | None:
    """Returns the bounding box of `pixels` (n x 2) plus `margin`, clipped to an image of `size`.

    The result is None if the clipped box is empty.
    """
    (left, top), (right, bottom) = np.clip(
        [pixels.min(0) - margin, pixels.max(0) + margin + 1], 0, size
    ).astype(int)
    return np.s_[top:bottom, left:right] if left < right and top < bottom else None


def _add_border(image: Image) -> Image:
    width = _BORDER_WIDTH
    return cv2.copyMakeBorder(image, width, width, width, width, cv2.BORDER_CONSTANT)


def _get_boundary_points(image: Image) -> np.ndarray:
    """Returns evenly spaced pixel coordinates (n x 2) along the four edges of `image`."""
    ramp = np.linspace(0, 1, _BOUNDARY_POINTS_PER_SIDE)
    zeros = np.zeros_like(ramp)
    x, y = np.r_[ramp, ramp, zeros, zeros + 1], np.r_[zeros, zeros + 1, ramp, ramp]
    return np.asarray(np.column_stack([x, y]) * get_size(image) - 0.5)


def _project_onto_plane(ray_to_pixel: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Applies the 3 x 3 homography `ray_to_pixel`. Rays that miss the plane map to NaN."""
    points = rays @ ray_to_pixel.T
    return np.asarray(points[..., :2] / np.where(points[..., 2:] > 1e-9, points[..., 2:], np.nan))
