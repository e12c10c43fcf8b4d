"""Background defocus from a panorama that is blurred once (Dong et al., section 4.3)."""

from dataclasses import replace
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Image, Matte, Panorama, Plate, Pose, Range, node
from nodeflow_nodes.effects.active_area import ActiveArea
from nodeflow_nodes.effects.exposure import estimate_exposure_gain
from nodeflow_nodes.effects.memoization import memoize_by_identity
from nodeflow_nodes.image.blur import WORKING_RADIUS, Shape, apply_blur_kernel, blur_image
from nodeflow_nodes.image.composite import mix_images
from nodeflow_nodes.image.matte_operations import dilate_disc
from nodeflow_nodes.imaging.channels import convert_to_rgb
from nodeflow_nodes.imaging.inpaint import smooth_and_inpaint_image
from nodeflow_nodes.imaging.morphology import select_range
from nodeflow_nodes.imaging.resize import downscale_image_by_factor, get_size, resample_image
from nodeflow_nodes.shots.types import Shot

# In frame heights: the minimum blur radius where the panorama is unobserved, which makes the
# frame's content there unrecognizable.
_MIN_PRIVACY_RADIUS = 0.1
_RELIABILITY_RANGE = 0.15, 0.4  # The reliabilities at which the panorama's weight is 0 and 1.


@node(keywords=("defocus", "bokeh", "depth of field", "portrait", "privacy"))
def blur_scene(
    image: Image,
    matte: Matte,
    pose: Pose | None = None,
    panorama: Panorama | None = None,
    plate_reliability: float | None = None,
    shot: Shot | None = None,
    *,
    radius: Annotated[float, Range(0.005, 0.2)] = 0.03,
    shape: Shape = "lens",
) -> Image:
    """Outputs the blurred background without the foreground, ready for compositing.

    The result is rendered from the blurred panorama, so the foreground causes no halo. Outside the
    panorama, and while camera tracking is lost, the frame itself is blurred beyond recognition.

    Args:
        image: The frame, which sets the output's size and exposure.
        matte: The foreground matte.
        pose: The frame's camera pose.
        panorama: The background panorama. Without it or `pose`, the frame is inpainted and blurred.
        plate_reliability: From `find-subject`. At low values, the frame replaces the panorama.
        shot: The frame's shot. Its letterbox or pillarbox bars are black in the output.
        radius: The blur radius, as a fraction of the frame height.
        shape: The blur kernel: a Gaussian, or a lens disc that emphasizes highlights.
    """
    area = ActiveArea(image, shot)
    if area.size != get_size(image):
        crops = area.crop_image(image), area.crop_image(matte), pose and area.convert_pose(pose)
        radius *= len(image) / area.size[1]
        background = blur_scene(*crops, panorama, plate_reliability, radius=radius, shape=shape)
        return area.add_bars(background)
    proxy = convert_to_rgb(
        downscale_image_by_factor(image, radius * len(image) / WORKING_RADIUS[shape])
    )
    proxy_radius = radius * len(proxy)
    reliability = 1 if plate_reliability is None else plate_reliability
    panorama_weight = float(np.interp(reliability, _RELIABILITY_RANGE, (0, 1)))
    if pose is None or panorama is None or (pose.confidence and not panorama_weight):
        return resample_image(_blur_frame(proxy, matte, proxy_radius, shape), get_size(image))
    # Use the reference pose's focal length, so that a zoom does not invalidate the cached blur.
    angular_radius = proxy_radius / (panorama.home.focal * np.hypot(*get_size(proxy)))
    blurred = _blur_panorama(panorama, float(angular_radius), shape)
    grid = blurred.grid(pose, get_size(proxy))
    gains = estimate_exposure_gain(proxy, pose, panorama)
    result = cv2.transform(blurred.sample(blurred.image, grid), np.diag(gains))
    if pose.confidence and panorama_weight < 1:
        blurred_frame = _blur_frame(proxy, matte, proxy_radius, shape)
        result = cv2.addWeighted(result, panorama_weight, blurred_frame, 1 - panorama_weight, 0)
    visibility = blurred.sample(blurred.known, grid, nearest=True) * np.uint8(pose.confidence > 0)
    unobserved_mask = select_range(visibility, Plate.UNSEEN, Plate.UNSEEN)
    if cv2.hasNonZero(unobserved_mask):
        privacy_radius = max(radius, _MIN_PRIVACY_RADIUS) * len(proxy)
        fallback = blur_image(_inpaint_foreground(proxy, matte, privacy_radius), privacy_radius)
        weight = cv2.convertScaleAbs(blur_image(unobserved_mask, 2 * proxy_radius), alpha=2)
        result = mix_images(result, fallback, weight)
    return resample_image(result, get_size(image))


def _blur_frame(image: Image, matte: Matte, radius: float, shape: Shape) -> Image:
    """Inpaints the foreground and blurs the result by `radius` pixels."""
    return apply_blur_kernel(_inpaint_foreground(image, matte, radius), radius, shape)


def _inpaint_foreground(image: Image, matte: Matte, radius: float) -> Image:
    """Replaces the foreground with the surrounding colours, smoothed by `radius` pixels."""
    background_mask = ~dilate_disc(select_range(resample_image(matte, get_size(image)), 1), 1)
    return mix_images(
        smooth_and_inpaint_image(image, background_mask, radius), image, background_mask
    )


@memoize_by_identity
def _blur_panorama(panorama: Panorama, angular_radius: float, shape: Shape) -> Panorama:
    """Returns a downscaled copy of `panorama`, blurred by `angular_radius` radians."""
    factor = angular_radius * panorama.scale / WORKING_RADIUS[shape]
    image = downscale_image_by_factor(panorama.image, factor)
    scale = panorama.scale * image.shape[1] / panorama.size[0]
    margin = int(2 * angular_radius * scale) + 1
    padded = np.pad(image, ((0, 0), (margin, margin), (0, 0)), "wrap" if panorama.wraps else "edge")
    blurred = apply_blur_kernel(padded, angular_radius * scale, shape)[:, margin:-margin]
    visibility = cv2.resize(panorama.known, get_size(image), interpolation=cv2.INTER_NEAREST_EXACT)
    return replace(
        panorama, image=np.ascontiguousarray(blurred), known=visibility, scale=scale, segments=None
    )
