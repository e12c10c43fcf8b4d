"""Draws the tubes with their shadows, in depth order, over the rest of the synopsis."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from threading import Condition

import cv2
import numpy as np
from cachetools import LRUCache, cached

from nodeflow import Clip, Image, InputError, Matte, Plan, node
from nodeflow_nodes.imaging.gain import estimate_gain
from nodeflow_nodes.imaging.morphology import Box, dilate_mask, erode_mask, select_range
from nodeflow_nodes.imaging.resize import Size, get_size
from nodeflow_nodes.shots import restore_foreground
from nodeflow_nodes.shots.types import Layout
from nodeflow_nodes.synopsis.compositing.shadows import select_shadow_colours
from nodeflow_nodes.synopsis.tubes.background import draw_feathered_matte, find_contour_box
from nodeflow_nodes.synopsis.tubes.foreground import measure_difference
from nodeflow_nodes.synopsis.tubes.types import TubePlan, Tubes, TubeTrack

# Simultaneous tubes come from distant source frames. Reading ahead avoids a seek for each of them.
_CACHE_BYTES, _MAX_CHUNK_BYTES = 128 * 2**20, 16 * 2**20
_CACHE_FILL = 0.7  # The fraction of the cache that holds the current chunks of all visible tubes.
# The minimum difference of an object's pixel from the background, in intensity levels.
_MIN_OBJECT_DIFFERENCE = 22
# The minimum intensity of a shadow, relative to the background. A darker pixel is an object.
_MIN_SHADOW_RATIO = 0.62
_CLOSING_RADIUS = 0.006  # The radius of the morphological closing, in frame heights.
# The maximum difference that is blended, in intensity levels. A larger change, such as that of a
# clock digit, is not blended.
_MAX_DISSOLVE_DIFFERENCE = 40


@dataclass(frozen=True, eq=False)
class _Patch:
    """A tube in one source frame: the pixels of `box`, and the tube's feathered matte."""

    box: Box
    colours: Image
    matte: Matte


@node(output="image", keywords=("blend", "merge", "objects", "shadow"))
def composite_tubes(
    synopsis: Clip[Image],
    plan: Plan,
    tube_plan: TubePlan,
    tubes: Tubes | None,
    frames: Clip[Image] | None,
    plates: Clip[Image] | None,
    video: Clip[Image],
) -> Clip[Image]:
    """Draws each tube from its source frame, at the exposure of the background around it.

    Where objects overlap, the one whose base is lower in the frame is in front.

    Args:
        synopsis: The zones and cut-outs, from `composite_parts`. It is read only if they move.
        plan: From `select_plan`.
        tube_plan: From `place_tubes`.
        tubes: From `find_tubes`.
        frames: The frames in which the tubes were found.
        plates: From `clean_frames`.
        video: The source with its bars and overlays.
    """
    if tubes is None or not tubes.tubes:
        return Clip(synopsis.__getitem__, synopsis.timeline)
    if frames is None or plates is None:
        raise InputError("The inputs 'frames' and 'plates' are required when 'tubes' is connected.")
    read_patch = _make_patch_reader(tubes, tube_plan, frames)

    def render_frame(index: int) -> Image:
        source_frame = int(np.median(plan.frames[:, index]))
        shot = tubes.shots.get_shot(source_frame)
        if tubes.has_other_motion:
            full_frame = synopsis[index]
            background = shot.layout.crop_image(full_frame)
        else:
            background = _dissolve_plates(plates, plan.frames[0], index, tubes)
            full_frame = background if shot.layout == Layout() else video[source_frame]
        size = get_size(background)
        patches = [read_patch(*entry, size) for entry in tube_plan.find_tracks(index)]
        return restore_foreground(full_frame, _draw_patches(background, patches), shot)

    return Clip(render_frame, synopsis.timeline)


def _make_patch_reader(
    tubes: Tubes, tube_plan: TubePlan, frames: Clip[Image]
) -> Callable[[TubeTrack, int, Size], _Patch]:
    """Returns a function that reads the patch at an offset of a track, through a cache."""
    track_count = max((len(tube_plan.find_tracks(t.start)) for t in tube_plan.tracks), default=1)
    chunk_bytes = min(_MAX_CHUNK_BYTES, _CACHE_FILL * _CACHE_BYTES / max(1, track_count))

    def get_contours(track: TubeTrack, frame: int) -> tuple[np.ndarray, ...]:
        return tubes.tubes[track.tube_index].get_contours(frame)

    def count_bytes(crops: list[Image]) -> int:
        return sum(crop.nbytes for crop in crops)

    @cached({}, condition=Condition())
    def get_chunk_starts(track: TubeTrack, size: Size) -> list[int]:
        boxes = (find_contour_box(get_contours(track, frame), size) for frame in track.frames)
        areas = [(rows.stop - rows.start) * (cols.stop - cols.start) for rows, cols in boxes]
        chunk_indices = 3 * np.cumsum(areas) // chunk_bytes
        return [*np.unique(chunk_indices, return_index=True)[1].tolist(), len(areas)]

    @cached(LRUCache(_CACHE_BYTES, count_bytes), condition=Condition())
    def read_chunk(track: TubeTrack, start: int, stop: int, size: Size) -> list[Image]:
        return [
            frames[frame][find_contour_box(get_contours(track, frame), size)].copy()
            for frame in track.frames[start:stop].tolist()
        ]

    def read_patch(track: TubeTrack, offset: int, size: Size) -> _Patch:
        starts = get_chunk_starts(track, size)
        next_index = bisect_right(starts, offset)
        start, stop = starts[next_index - 1 : next_index + 1]
        contours = get_contours(track, track.frames[offset])
        box, colours = find_contour_box(contours, size), read_chunk(track, start, stop, size)
        return _Patch(box, colours[offset - start], draw_feathered_matte(contours, size, box))

    return read_patch


def _dissolve_plates(plates: Clip[Image], frames: np.ndarray, index: int, tubes: Tubes) -> Image:
    """Interpolates between the centres of two runs of `frames`, which do not decrease."""

    def find_run(position: int) -> tuple[int, int]:
        start, stop = frames.searchsorted([frames[position], frames[position] + 1]).tolist()
        return start, stop

    start, stop = find_run(index)
    centre, plate = (start + stop - 1) / 2, plates[frames[index]]
    neighbour = start - 1 if index < centre else stop
    shot = tubes.shots.get_shot(frames[index])
    if not 0 <= neighbour < len(frames) or tubes.shots.get_shot(frames[neighbour]) is not shot:
        return plate
    weight = (index - centre) / ((sum(find_run(neighbour)) - 1) / 2 - centre)
    other = plates[frames[neighbour]]
    blended = cv2.addWeighted(plate, 1 - weight, other, weight, 0)
    is_different = select_range(measure_difference(plate, other), _MAX_DISSOLVE_DIFFERENCE)
    return cv2.copyTo(plate, dilate_mask(is_different, 1), blended)


def _draw_patches(background: Image, patches: list[_Patch]) -> Image:
    """Adds each patch's difference from the background, and then resolves the overlaps.

    The sum is exact for a tube that overlaps no other, whatever its matte misses, and it lets
    shadows fall on each other.
    """
    image = background.copy()
    patches = [_match_patch_gain(patch, background[patch.box]) for patch in patches]
    for patch in patches:
        difference = cv2.subtract(patch.colours, background[patch.box], dtype=cv2.CV_16S)
        weights = cv2.merge([patch.matte] * image.shape[2])
        weighted = cv2.multiply(difference, weights, scale=1 / 255, dtype=cv2.CV_16S)
        image[patch.box] = cv2.add(image[patch.box], weighted, dtype=cv2.CV_8U)
    pairs = (pair for pair in combinations(patches, 2) if _has_overlap(*pair))
    overlapping = dict.fromkeys(patch for pair in pairs for patch in pair)
    objects = [item for patch in overlapping for item in _iterate_objects(patch, background)]
    for _, patch, contour in sorted(objects, key=lambda item: item[0]):
        matte = cv2.fillPoly(np.zeros(patch.matte.shape, np.float32), [contour], (1,))
        opacity = cv2.blur(matte, (3, 3))
        image[patch.box] = cv2.blendLinear(patch.colours, image[patch.box], opacity, 1 - opacity)
    return image


def _match_patch_gain(patch: _Patch, background: Image) -> _Patch:
    gain = estimate_gain(background, patch.colours, select_range(patch.matte, 0, 0))
    colours = cv2.transform(patch.colours, np.diag([*gain, 1][: background.shape[2]]))
    return _Patch(patch.box, colours, patch.matte)


def _has_overlap(first: _Patch, second: _Patch) -> bool:
    sides = zip(first.box, second.box, strict=True)
    return all(a.start < b.stop and b.start < a.stop for a, b in sides)


def _iterate_objects(
    patch: _Patch, background: Image
) -> Iterator[tuple[tuple[int, float], _Patch, np.ndarray]]:
    """Yields the depth key, the patch and the contour of each object, without its shadow."""
    plate = background[patch.box]
    is_shadow = select_shadow_colours(patch.colours, plate, _MIN_SHADOW_RATIO, 1)
    mask = select_range(measure_difference(patch.colours, plate), _MIN_OBJECT_DIFFERENCE)
    mask = cv2.medianBlur(mask & ~is_shadow & select_range(patch.matte, 255), 3)
    radius = max(1, round(_CLOSING_RADIUS * len(background)))
    mask = erode_mask(dilate_mask(mask, radius), radius)
    # A shirt of the wall's colour disconnects a head from its body, so a component has the depth of
    # the feet below it.
    _, columns, stats, _ = cv2.connectedComponentsWithStats(dilate_mask(mask, 0, 8 * radius))
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y = contour[0, 0]
        _, top, _, height, area = stats[columns[y, x]].tolist()
        yield (patch.box[0].start + top + height, area), patch, contour
