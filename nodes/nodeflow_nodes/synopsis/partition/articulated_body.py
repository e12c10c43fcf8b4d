"""The automatic partition of a moving body, whose limbs no fixed seam can separate.

The body is segmented as a whole, and then divided into regions that move independently in the
body's coordinate system.
"""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Clip, Image, Part, Parts, Range, Time, node
from nodeflow_nodes.imaging.morphology import dilate_mask, erode_mask
from nodeflow_nodes.shots.types import SINGLE_SHOT, Shots
from nodeflow_nodes.synopsis.downscale import (
    downscale_image_to_side,
    resize_to_shape,
    sample_indices,
)
from nodeflow_nodes.synopsis.masks import add_margin, fill_convex_hull
from nodeflow_nodes.synopsis.partition.change_detection import find_changes
from nodeflow_nodes.synopsis.partition.part_names import get_position_name, make_unique_name
from nodeflow_nodes.synopsis.partition.region_merging import find_independent_regions
from nodeflow_nodes.synopsis.partition.silhouette import BackgroundModel, fit_background_model
from nodeflow_nodes.synopsis.partition.similarity_tracking import (
    apply_high_pass,
    estimate_similarity,
    find_moving_body_points,
    unwarp_image,
    warp_image,
)

# The matting and change detection stages work at areas of these side lengths squared, in pixels.
_MATTE_SIDE, _CHANGE_SIDE = 640, 200
_DETECTION_FRAME_COUNT, _BACKGROUND_FRAME_COUNT, _LIMB_FRAME_COUNT = 9, 16, 150
_MAX_BODY_FRACTION = 0.4  # Fraction of the frame. A larger rigid region is the background.
_MAX_AREA_RATIO = 1.2  # A silhouette whose area varies more has merged with another object.
# Above this fraction of uncertain pixels, the body resembles its background and its mask would have
# holes.
_MAX_UNCERTAIN_FRACTION = 0.03
# The minimum fraction of the body's changes that a limb must contain.
_MIN_LIMB_CHANGE_FRACTION = 0.05
# The radii that form the body's core mask, in pixels. The erosion is larger, because a feature may
# lie slightly outside the body.
_CORE_DILATION_RADIUS, _CORE_EROSION_RADIUS = 10, 14
_MIN_TRUNK_OCCUPANCY = 0.95  # The fraction of the frames in which the body covers a trunk pixel.


@dataclass(frozen=True, eq=False)
class ArticulatedBody:
    """A rigid body and its limbs in one shot. Masks are aligned with the shot's first frame.

    Attributes:
        names: The supplied parts, the trunk, and the remaining limbs.
        transforms: N x 2 x 3, from the first frame to each frame.
        core: A float32 mask of the pixels that certainly belong to the trunk.
        labels: For each pixel, the index in `names` of the part that it belongs to.
    """

    names: tuple[str, ...]
    transforms: np.ndarray
    core: np.ndarray
    labels: np.ndarray
    background: BackgroundModel


@dataclass(frozen=True, eq=False)
class Figure:
    """The articulated bodies of a clip.

    Attributes:
        names: The supplied parts, and then the parts of all bodies.
        bodies: For each of `shots`, its body or None.
    """

    names: tuple[str, ...]
    shots: Shots
    bodies: tuple[ArticulatedBody | None, ...]


@dataclass(frozen=True, eq=False)
class _TrackingSamples:
    """The results of one pass over a shot.

    Attributes:
        transforms: The body's transform in every frame.
        background_frames: The frames from which the background is estimated.
        limb_frames: Smaller frames by index, each with the masks of its supplied parts.
    """

    transforms: np.ndarray
    background_frames: list[Image]
    limb_frames: dict[int, tuple[Image, list[np.ndarray]]]


@dataclass(frozen=True, eq=False)
class _Limb:
    """A region that moves independently. `part_index` is that of a supplied part on it, if any."""

    mask: np.ndarray
    position_name: str
    part_index: int | None


@node(output="figure", keywords=("detect", "articulated body", "limbs"))
def find_figure(
    parts: Clip[Parts],
    shots: Shots | None = None,
    *,
    threshold: Annotated[int, Range(1, 255)] = 20,
    saving: Annotated[float, Range(0, 1)] = 0.01,
    most: Annotated[int, Range(2, 16)] = 6,
) -> Figure | None:
    """Detects a moving rigid body with two or more limbs that move independently.

    It outputs nothing if the body is a supplied part, or if it cannot be segmented cleanly.

    Args:
        parts: Stabilized frames, with any supplied parts. A supplied part absorbs the limb under
            it.
        shots: From `detect_shots`. Without it, the clip is one shot.
        threshold: The smallest change of a pixel that counts as motion, in intensity levels.
        saving: The minimum time saving of a separate limb, as a fraction of the active time.
        most: The maximum number of limbs.
    """
    shots = shots or SINGLE_SHOT
    bodies = tuple(_detect_body(clip, threshold, saving, most) for clip in shots.split_clip(parts))
    names = tuple(dict.fromkeys(name for body in bodies if body for name in body.names))
    return Figure(names, shots, bodies) if names else None


@node(keywords=("segment", "articulated body", "limbs"))
def cut_figure(parts: Parts, time: Time, figure: Figure | None) -> Parts:
    """Adds the trunk and the limbs of a moving body to a frame's cut-outs.

    Args:
        parts: The frame, with any supplied parts.
        figure: From `find_figure`.
    """
    if figure is None:
        return parts
    shot_index = figure.shots.get_shot_index(time.index)
    if body := figure.bodies[shot_index]:
        parts = _segment_body(parts, body, time.index - figure.shots.shots[shot_index].start)
    mattes = {part.name: part.matte for part in parts.parts}
    empty = np.zeros((1, 1), np.uint8)
    return Parts(parts.image, tuple(Part(name, mattes.get(name, empty)) for name in figure.names))


def _detect_body(
    parts: Clip[Parts], threshold: int, min_saving: float, max_limb_count: int
) -> ArticulatedBody | None:
    indices = sample_indices(len(parts), _DETECTION_FRAME_COUNT)
    frames = [apply_high_pass(parts[index].image) for index in indices]
    points, supplied = find_moving_body_points(frames), parts[0].parts
    if not len(points):
        return None
    is_feature = np.zeros(frames[0].shape, bool)
    is_feature[*points.astype(int).T[::-1]] = True
    supplied_masks = (resize_to_shape(part.matte, is_feature.shape) > 127 for part in supplied)
    if any(mask[is_feature].mean() > 0.5 for mask in supplied_masks):
        return None
    core = erode_mask(dilate_mask(is_feature, _CORE_DILATION_RADIUS), _CORE_EROSION_RADIUS)
    if not core.any() or fill_convex_hull(is_feature).mean() > _MAX_BODY_FRACTION:
        return None
    core = core.astype(np.float32)
    if not (samples := _track_body(parts, points)):
        return None
    transforms = samples.transforms[sample_indices(len(parts), _BACKGROUND_FRAME_COUNT)]
    if not (background := fit_background_model(samples.background_frames, transforms, core)):
        return None
    if not (limbs := _find_limbs(samples, background, core, threshold, min_saving, max_limb_count)):
        return None
    names = [part.name for part in supplied]
    names.append(make_unique_name("body", names))
    labels = np.full(limbs[0].mask.shape, len(supplied), np.uint8)
    for limb in limbs:
        labels[limb.mask] = len(names) if limb.part_index is None else limb.part_index
        if limb.part_index is None:
            names.append(make_unique_name(limb.position_name, names))
    return ArticulatedBody(tuple(names), samples.transforms, core, labels, background)


def _segment_body(parts: Parts, body: ArticulatedBody, index: int) -> Parts:
    """Adds the body's parts to a frame. `index` counts from the first frame of the body's shot."""
    shape, transform = body.background.image.shape, body.transforms[index]
    core = resize_to_shape((warp_image(body.core, transform) > 0.5).view(np.uint8), shape)
    image = downscale_image_to_side(parts.image, _MATTE_SIDE)
    silhouette = body.background.segment_silhouette(image, core.view(bool)) * np.uint8(255)
    for part in parts.parts:
        silhouette = cv2.subtract(silhouette, resize_to_shape(part.matte, shape))
    labels = cv2.resize(body.labels, shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    labels = warp_image(labels, transform, cv2.INTER_NEAREST)
    mattes = [silhouette * (labels == k) for k in range(len(body.names))]
    for k, part in enumerate(parts.parts):
        mattes[k] = cv2.add(part.matte, resize_to_shape(mattes[k], part.matte.shape))
    return Parts(parts.image, tuple(map(Part, body.names, mattes, strict=True)))


def _track_body(parts: Clip[Parts], points: np.ndarray) -> _TrackingSamples | None:
    """Tracks the `points` of the first frame through a shot; None if tracking is lost."""
    first, previous = apply_high_pass(parts[0].image), np.eye(2, 3)
    samples = _TrackingSamples(np.empty((len(parts), 2, 3)), [], {})
    background_indices = set(sample_indices(len(parts), _BACKGROUND_FRAME_COUNT))
    limb_indices = set(sample_indices(len(parts), _LIMB_FRAME_COUNT))
    for index, frame in enumerate(parts):
        transform = estimate_similarity(first, apply_high_pass(frame.image), points, previous)
        if transform is None:
            return None
        samples.transforms[index] = previous = transform
        if index in background_indices:
            samples.background_frames.append(downscale_image_to_side(frame.image, _MATTE_SIDE))
        if index in limb_indices:
            image = downscale_image_to_side(frame.image, _CHANGE_SIDE)
            masks = [add_margin(resize_to_shape(p.matte, image.shape) > 127) for p in frame.parts]
            samples.limb_frames[index] = image, masks
    return samples


def _find_limbs(
    samples: _TrackingSamples,
    background: BackgroundModel,
    core: np.ndarray,
    threshold: int,
    min_saving: float,
    max_count: int,
) -> list[_Limb]:
    """Returns the regions that move independently relative to the body: none, or at least two."""
    first_image, first_masks = samples.limb_frames[0]
    shape, areas, uncertainties = first_image.shape, [], []
    occupancy = np.zeros(shape[:2], int)
    background, core = background.resize_to_shape(shape), resize_to_shape(core, shape)

    def align_frame_to_body(index: int) -> tuple[Image, list[np.ndarray]]:
        (image, masks), transform = samples.limb_frames[index], samples.transforms[index]
        silhouette = background.segment_silhouette(image, warp_image(core, transform) > 0.5)
        uncertainties.append(background.measure_uncertainty(image, silhouette))
        areas.append(np.count_nonzero(silhouette))
        aligned, *masks = (
            unwarp_image(mask.view(np.uint8), transform) > 0 for mask in (silhouette, *masks)
        )
        occupancy[aligned] += 1
        # The erosion excludes the background that moves past the body's edge.
        return unwarp_image(image, transform), [erode_mask(aligned, 2), *masks]

    frames = map(align_frame_to_body, samples.limb_frames)
    changes = find_changes(frames, len(samples.limb_frames), threshold)
    if max(areas) > _MAX_AREA_RATIO * min(areas) or max(uncertainties) > _MAX_UNCERTAIN_FRACTION:
        return []
    is_changed = changes.select_masked_changes(0)
    labels = find_independent_regions(is_changed, min_saving, max_count)
    counts = is_changed.sum(0, dtype=np.float32)
    part_counts = [
        (is_changed & changes.select_masked_changes(1 + k)).sum(0) for k in range(len(first_masks))
    ]
    trunk = dilate_mask(occupancy > _MIN_TRUNK_OCCUPANCY * len(areas), 3)
    trunk &= ~dilate_mask(_compute_motion_mask(counts), 4)
    limbs = []
    for region in (labels == label for label in range(labels.max() + 1)):
        if (total := counts[region].sum()) > _MIN_LIMB_CHANGE_FRACTION * counts.sum():
            matches = (k for k, part in enumerate(part_counts) if part[region].sum() > 0.5 * total)
            name = get_position_name(counts * region)
            limbs.append(_Limb(region & ~trunk, name, next(matches, None)))
    return limbs if len(limbs) > 1 else []


def _compute_motion_mask(counts: np.ndarray) -> np.ndarray:
    """Returns the pixels that changed, after a closing and an opening that remove noise."""
    return dilate_mask(erode_mask(dilate_mask(counts > 0, 1), 3), 2)
