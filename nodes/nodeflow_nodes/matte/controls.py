"""The manual controls of a matte: its quality, an external matte, and corrections of the result."""

import math
from typing import Annotated, Literal, NamedTuple

import cv2
import numpy as np

from nodeflow import Clip, Image, InputError, Matte, Range, Selection, Time, node
from nodeflow_nodes.image.blur import blur_image
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.image.matte_operations import dilate_disc
from nodeflow_nodes.imaging.channels import convert_to_greyscale, has_alpha, is_monochrome
from nodeflow_nodes.imaging.morphology import dilate_mask, select_range
from nodeflow_nodes.imaging.resize import get_size, resample_image

_PIXEL_FACTORS = {"draft": 0.5, "standard": 1, "high": 3}
# The maximum relative error of the aspect ratio, which allows for a proxy's rounded dimensions.
_MAX_ASPECT_ERROR = 0.02
# The width of a hole's soft boundary, in frame heights. The boundary is filled with the hole.
_HOLE_EDGE_WIDTH = 0.01


class ExternalMatte(NamedTuple):
    matte: Matte
    foreground: Image


@node(keywords=("quality", "proxy", "working resolution"))
def downscale_for_matte(
    image: Image,
    *,
    quality: Literal["draft", "standard", "high"] = "standard",
    pixels: Annotated[int, Range(64, 10**8)] = 320 * 240,
) -> Image:
    """Downscales a frame to the size at which its subject is segmented.

    Args:
        image: The frame.
        quality: The resolution of the segmentation. `draft` has half as many pixels as `standard`,
            and `high` has three times as many, which keeps thinner parts but is slower.
        pixels: The pixel count at the `standard` quality.
    """
    return downscale(image, pixels=round(pixels * _PIXEL_FACTORS[quality]))


@node(keywords=("external matte", "import mask", "alpha"))
def import_matte(
    image: Image, mattes: Clip[Image], time: Time, selection: Selection | None = None
) -> ExternalMatte:
    """Outputs the current frame of a matte that another tool made, at the size of the input.

    The matte is the alpha channel of a cut-out, or else the luma. A still applies to every frame.

    Args:
        image: The input frame, which is also the `foreground` output.
        mattes: The matte's clip, which must have the input's aspect ratio and at least its length.
        selection: The user's prompts. They cannot apply to this matte, so they are an error.
    """
    if selection and selection != Selection():
        raise InputError("--matte replaces the whole matte, so remove --select and --exclude.")
    length, expected_length = mattes.timeline.length, time.timeline.length or time.index + 1
    if length is not None and 1 < length < expected_length:
        raise InputError(
            f"--matte must have a frame for each of the input's {expected_length} frames, but it "
            f"has {length}."
        )
    frame = mattes[0 if length == 1 else time.index]
    (width, height), (matte_width, matte_height) = get_size(image), get_size(frame)
    if not math.isclose(width / height, matte_width / matte_height, rel_tol=_MAX_ASPECT_ERROR):
        raise InputError(
            f"--matte must have the aspect ratio of the input, {width}x{height}, but it is "
            f"{matte_width}x{matte_height}."
        )
    # Many tools write a black and white matte with an opaque alpha channel.
    is_cut_out = has_alpha(frame) and (frame[..., 3].min() < 255 or not is_monochrome(frame))
    matte = cv2.extractChannel(frame, 3) if is_cut_out else convert_to_greyscale(frame)
    return ExternalMatte(resample_image(matte, (width, height)), image)


@node(keywords=("garbage matte", "holdout", "core matte", "choke", "feather", "fill holes"))
def adjust_matte(
    matte: Matte,
    garbage: Matte | None = None,
    hold_out: Matte | None = None,
    *,
    fill_holes: Annotated[float, Range(0, 100)] = 0,
    choke: Annotated[float, Range(-0.05, 0.05)] = 0,
    softness: Annotated[float, Range(0, 0.05)] = 0,
) -> Matte:
    """Fills a matte's holes, chokes and softens its edge, and then applies the manual mattes.

    Args:
        matte: The matte to adjust.
        garbage: A matte that is white where the result must be background.
        hold_out: A matte that is white where the result must be foreground, even within `garbage`.
        fill_holes: The area up to which holes are filled, as a percentage of the subject's area.
        choke: How far the edge moves inward, as a fraction of the frame height. A negative value
            moves it outward.
        softness: The blur radius of the edge, as a fraction of the frame height.
    """
    if fill_holes:
        matte = _fill_small_holes(matte, fill_holes / 100)
    if radius := abs(choke) * len(matte):
        matte = ~dilate_disc(~matte, radius) if choke > 0 else dilate_disc(matte, radius)
    matte = blur_image(matte, softness * len(matte))
    if garbage is not None:
        matte = cv2.min(matte, ~resample_image(garbage, get_size(matte)))
    if hold_out is not None:
        matte = cv2.max(matte, resample_image(hold_out, get_size(matte)))
    return matte


def _fill_small_holes(matte: Matte, max_fraction: float) -> Matte:
    """Fills the holes in `matte` whose area is at most `max_fraction` of the foreground's area."""
    subject = select_range(matte, 128)
    # The padding joins everything that is open to the frame's border into one component.
    gaps = np.pad(~subject, 1, constant_values=255)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(gaps, connectivity=4)
    is_hole = statistics[:, cv2.CC_STAT_AREA] <= max_fraction * cv2.countNonZero(subject)
    is_hole[[0, labels[0, 0]]] = False
    holes = (is_hole * np.uint8(255))[labels[1:-1, 1:-1].astype(np.intp)]
    edges = dilate_mask(holes, math.ceil(_HOLE_EDGE_WIDTH * len(matte))) & subject
    return cv2.max(matte, holes | edges)
