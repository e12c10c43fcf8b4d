"""Mapping from the regions of an output frame to their source frames."""

from dataclasses import dataclass

import cv2
import numpy as np

from nodeflow import Clip, Image, Matte, Plan, node
from nodeflow_nodes.imaging.morphology import dilate_mask, select_range
from nodeflow_nodes.imaging.resize import get_size, resample_image
from nodeflow_nodes.shots.types import Layout
from nodeflow_nodes.synopsis.compositing.gather import Assembled
from nodeflow_nodes.synopsis.compositing.layers import Layers
from nodeflow_nodes.synopsis.tubes.types import TubePlan, Tubes, draw_contours

_GRID_SIZE = 240, 135
# The margin around an object, in grid cells. It joins the object's fragments and enlarges the click
# target.
_MARGIN = 2
# The minimum area of a region, relative to the part's largest. A smaller region is a fragment.
_MIN_AREA_RATIO = 0.15
_POLYGON_TOLERANCE = 1  # The tolerance of the polygon approximation, in grid cells.
_FULL_FRAME = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])


@dataclass(frozen=True, eq=False)
class SourceRegion:
    """An area of an output frame that shows source frame `frame` of the part `name`.

    Attributes:
        seconds: The time of that frame in the source.
        polygon: n x 2 points, as fractions of the output frame's width and height.
        is_background: Whether it is the empty scene behind the tubes.
    """

    name: str
    frame: int
    seconds: float
    polygon: np.ndarray
    is_background: bool = False


@dataclass(frozen=True, eq=False)
class SourceRegions:
    """The regions of one output frame, from back to front."""

    regions: tuple[SourceRegion, ...]

    def find_region(self, x: float, y: float) -> SourceRegion | None:
        """Returns the front region at a point, in fractions of the frame."""
        for region in reversed(self.regions):
            if cv2.pointPolygonTest(region.polygon.astype(np.float32), (x, y), False) >= 0:
                return region
        return None


@node(output="regions", keywords=("source time", "provenance"))
def locate_parts(
    synopsis: Clip[Image],
    assembled: Clip[Assembled] | None,
    layers: Clip[Layers] | None,
    plan: Plan,
    tube_plan: TubePlan,
    tubes: Tubes | None,
    video: Clip[Image],
) -> Clip[SourceRegions]:
    """Outlines every zone, cut-out and tube in each output frame, with its source time.

    Args:
        synopsis: The output frames, which only set the timeline.
        assembled: From `gather_parts`. It is read only if anything but the tubes moves.
        layers: From `place_parts`, likewise.
        plan: From `select_plan`.
        tube_plan: From `place_tubes`.
        tubes: From `find_tubes`.
        video: The source with its bars.
    """
    full_size, scene = get_size(video[0]), tubes or Tubes((), len(video))

    def find_matte_regions(
        name: str, frame: int, matte: Matte, layout: Layout
    ) -> list[SourceRegion]:
        mask = select_range(resample_image(matte, _GRID_SIZE), 128)
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        min_area = _MIN_AREA_RATIO * max(map(cv2.contourArea, contours), default=0)
        margins, seconds = np.divide(layout.margins, full_size), video.timeline.seconds(frame)
        scale = (1 - 2 * margins) / np.subtract(_GRID_SIZE, 1)
        polygons = (
            cv2.approxPolyDP(contour, _POLYGON_TOLERANCE, True)[:, 0] * scale + margins
            for contour in contours
            if cv2.contourArea(contour) >= min_area
        )
        return [SourceRegion(name, frame, float(seconds), polygon) for polygon in polygons]

    def find_part_regions(material: Assembled, cut_outs: Layers) -> list[SourceRegion]:
        regions, layout = [], material.shot.layout
        for k, (frame, source) in enumerate(zip(material.frames, material.sources, strict=True)):
            if (part := source.parts[k]).is_zone:
                regions += find_matte_regions(part.name, frame, part.matte, layout)
        # A zone may surround another one, which must then be in front of it.
        regions.sort(key=lambda region: -cv2.contourArea(region.polygon.astype(np.float32)))
        for layer in cut_outs.layers:
            source = material.sources[layer.part]
            matte = np.zeros(source.image.shape[:2], np.uint8)
            matte[layer.box] = cv2.convertScaleAbs(layer.alpha, alpha=255)
            name, frame = source.parts[layer.part].name, material.frames[layer.part]
            regions += find_matte_regions(name, frame, matte, layout)
        return regions

    def compute_frame_regions(index: int) -> SourceRegions:
        frame = int(np.median(plan.frames[:, index]))
        if scene.has_other_motion and assembled and layers:
            regions = find_part_regions(assembled[index], layers[index])
        else:
            seconds = float(video.timeline.seconds(frame))
            regions = [SourceRegion(plan.names[0], frame, seconds, _FULL_FRAME, is_background=True)]
        objects, layout = [], scene.shots.get_shot(frame).layout
        for track, offset in tube_plan.find_tracks(index):
            frame = int(track.frames[offset])
            matte = draw_contours(scene.tubes[track.tube_index].get_contours(frame), _GRID_SIZE)
            objects += find_matte_regions(track.name, frame, dilate_mask(matte, _MARGIN), layout)
        return SourceRegions((*regions, *sorted(objects, key=lambda r: r.polygon[:, 1].max())))

    return Clip(compute_frame_regions, synopsis.timeline)
