"""Foreground removal, with background from nearby frames and from the clean plate."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Image, Matte, Plate, Point, Range, node
from nodeflow_nodes.effects.clean_plate import MatchedCleanPlate
from nodeflow_nodes.effects.hole_filling import Patch, Reference, compute_flow_size
from nodeflow_nodes.effects.reference_frames import References
from nodeflow_nodes.effects.removal_mask import detect_changes, select_attached_changes
from nodeflow_nodes.image.composite import mix_images
from nodeflow_nodes.image.matte_operations import dilate_disc
from nodeflow_nodes.imaging.channels import convert_to_rgb, copy_alpha
from nodeflow_nodes.imaging.morphology import find_bounding_box, select_range
from nodeflow_nodes.imaging.resize import get_size, resample_image

_MIN_FEATHER_SIGMA = 0.3  # The minimum blur sigma in proxy pixels, which applies if `margin` is 0.


@node(keywords=("paint out", "erase", "inpaint", "object removal", "rig removal"))
def remove_subject(
    image: Image,
    matte: Matte,
    plate: Plate,
    motion_blur: Point | None = None,
    references: References | None = None,
    *,
    margin: Annotated[float, Range(0, 0.2)] = 0.04,
    shadows: bool = True,
    reach: Annotated[float, Range(0, 4)] = 2,
) -> Image:
    """Replaces the foreground with background that matches its surroundings' light and grain.

    Each pixel comes from the nearest reference frame that shows it, or else from the plate. Both
    are aligned to the surroundings by optical flow.

    Args:
        image: The frame. Pixels outside the patch are unchanged.
        matte: The foreground matte.
        plate: The clean plate, ideally at the frame's size.
        motion_blur: The frame's motion blur, which is applied to the plate.
        references: Nearby frames, from `track_references`.
        margin: How far the patch extends beyond the matte, as a fraction of the frame height.
        shadows: Also remove regions that touch the matte and differ from the plate, such as
            shadows and foreground that the matte misses.
        reach: How far from the matte such regions are removed, as a fraction of the frame height.
    """
    if not cv2.hasNonZero(matte):
        return image
    clean_plate = MatchedCleanPlate(image, matte, plate, motion_blur)
    radius = margin * len(clean_plate.frame_proxy)
    hole = dilate_disc(clean_plate.foreground_mask, 1 + radius / 2)
    feather_sigma = _MIN_FEATHER_SIGMA + radius / 6
    feathered_hole = cv2.GaussianBlur(dilate_disc(hole, radius / 3), (0, 0), feather_sigma)
    proxy_alpha = cv2.max(feathered_hole, hole)
    if shadows:
        search_mask = dilate_disc(clean_plate.foreground_mask, reach * len(hole))
        change_mask = detect_changes(clean_plate, hole) & search_mask
        attached_mask = select_attached_changes(change_mask, hole)
        # A shadow's edge is low in contrast, so it needs less margin than the matte's.
        proxy_alpha = cv2.max(proxy_alpha, cv2.max(cv2.blur(attached_mask, (3, 3)), attached_mask))
        hole |= attached_mask
    alpha = resample_image(proxy_alpha, get_size(image))
    if not (box := find_bounding_box(alpha)):
        return image
    flow_hole = select_range(resample_image(proxy_alpha, compute_flow_size(image)), 1)
    patch = Patch(convert_to_rgb(image), flow_hole, box)
    patch.fill_holes_from_best_references(references.frames if references else ())
    if not patch.is_complete:
        relit_plate = clean_plate.render_region(np.s_[:, :], clean_plate.relight_proxy(hole))
        zero_flow = np.zeros((*flow_hole.shape, 2), np.float32)
        plate_reference = Reference(relit_plate, np.zeros_like(flow_hole), zero_flow)
        patch.fill_holes_from_reference(plate_reference, is_required=True)
    result = image.copy()
    colours = mix_images(convert_to_rgb(image[box]), patch.render_frame()[box], alpha[box])
    result[box] = copy_alpha(colours, image[box])
    return result
