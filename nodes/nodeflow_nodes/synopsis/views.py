"""The editor's views of parts, plans and the finished synopsis."""

import cv2
import numpy as np

from nodeflow import Around, Curve, Drawing, Image, Jump, Line, Parts, Plan, Plot, Shifts, View
from nodeflow_nodes.synopsis.analysis.part_graph import PartGraph
from nodeflow_nodes.synopsis.assembling.schedule import Schedule
from nodeflow_nodes.synopsis.compositing.gather import Assembled
from nodeflow_nodes.synopsis.compositing.layers import Layers
from nodeflow_nodes.synopsis.downscale import resize_to_shape
from nodeflow_nodes.synopsis.partition.part_io import MatteSequences, RotoKeyframes
from nodeflow_nodes.synopsis.provenance.regions import SourceRegions
from nodeflow_nodes.synopsis.tubes.types import Tubes

_COLOURS = {
    "red": (255, 96, 96),
    "green": (96, 220, 120),
    "blue": (96, 160, 255),
    "yellow": (255, 214, 80),
    "purple": (200, 128, 255),
    "cyan": (80, 226, 226),
}
_TINT_OPACITY = 0.25


def _get_colour_name(part_index: int) -> str:
    return list(_COLOURS)[part_index % len(_COLOURS)]


def _get_colour(part_index: int) -> tuple[int, int, int]:
    return _COLOURS[_get_colour_name(part_index)]


def _draw_partition(parts: Parts, _: Around) -> Drawing:
    image, lines = parts.image[..., :3].copy(), []
    labels = np.full(image.shape[:2], -1)
    for k, part in sorted(enumerate(parts.parts), key=lambda item: not item[1].is_zone):
        labels[resize_to_shape(part.matte, image.shape) > 127] = k
    for k in range(len(parts.parts)):
        mask, colour = labels == k, _get_colour(k)
        image[mask] = image[mask] * (1 - _TINT_OPACITY) + np.multiply(colour, _TINT_OPACITY)
        contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        lines += [Line(np.concatenate([c, c[:1]]).reshape(-1, 2), colour) for c in contours]
    legend = (f"{part.name} ({_get_colour_name(k)})" for k, part in enumerate(parts.parts))
    return Drawing(image, lines, ", ".join(legend) or "No parts")


def _plot_source_values(
    names: tuple[str, ...], values: np.ndarray, label: str, plan: Plan | None = None
) -> Plot:
    """Plots K x N `values` against the source frame, with marks on the frames in `plan`."""
    curves = [
        Curve(name, values[k], plan.frames[k] if plan else (), _get_colour(k))
        for k, name in enumerate(names)
    ]
    return Plot(curves, "source frame", label, Jump)


def _describe_roto_keyframes(keyframes: RotoKeyframes, _: Around) -> str:
    frames_by_part: dict[str, list[int]] = {}
    for curve in keyframes.curves:
        frames_by_part.setdefault(curve.part, []).append(curve.frame)
    lines = (
        f"{part}: drawn on {', '.join(map(str, sorted(frames)))}"
        for part, frames in frames_by_part.items()
    )
    return "\n".join(lines) or "No part is drawn."


def _describe_matte_sequences(sequences: MatteSequences, _: Around) -> str:
    return f"Mattes for {', '.join(sequences.clips)}." if sequences.clips else "No matte sequences."


def _plot_importance(graph: PartGraph, _: Around) -> Plot:
    label = "speed, % of the frame's height"
    return _plot_source_values(graph.names, 100 * graph.importance, label)


def _plot_chosen_frames(plan: Plan, context: Around) -> Plot | str:
    if (schedule := context.find(Schedule)) is None:
        return "The parts' importance cannot be shown, because this graph has no schedule."
    label = "importance; dots are the chosen frames"
    return _plot_source_values(plan.names, schedule.importance, label, plan)


def _plot_timelines(plan: Plan, _: Around) -> Plot:
    curves = [Curve(name, plan.frames[k], (), _get_colour(k)) for k, name in enumerate(plan.names)]
    return Plot(curves, "output frame", "source frame")


def _plot_shifts(shifts: Shifts, context: Around) -> Plot:
    magnitudes, plan = 100 * np.linalg.norm(shifts.vectors, axis=2), context.find(Plan)
    curves = [
        Curve(plan.names[k] if plan else f"part {k}", row, (), _get_colour(k))
        for k, row in enumerate(magnitudes)
    ]
    return Plot(curves, "output frame", "shift, % of the frame's height")


def _draw_synopsis(image: Image, context: Around) -> Drawing:
    assembled: Assembled = context.input("assembled")
    layers: Layers = context.input("layers")
    parts, shape = assembled.sources[0].parts, assembled.sources[0].image.shape

    def find_source_frame(x: int, y: int) -> Jump | None:
        left, top = assembled.shot.layout.margins
        x, y = x - left, y - top
        if not (0 <= x < shape[1] and 0 <= y < shape[0]):
            return None
        for layer in reversed(layers.layers):
            (height, width), row, column = layer.alpha.shape, y - layer.top, x - layer.left
            if 0 <= row < height and 0 <= column < width and layer.alpha[row, column] > 0.5:
                return Jump(assembled.frames[layer.part])
        alphas = {
            k: resize_to_shape(p.matte, shape)[y, x] for k, p in enumerate(parts) if p.is_zone
        }
        return Jump(assembled.frames[max(alphas, key=alphas.__getitem__)]) if alphas else None

    legend = ", ".join(f"{p.name}: {n}" for p, n in zip(parts, assembled.frames, strict=True))
    caption = f"Click a part to go to its source frame ({legend})"
    return Drawing(image, caption=caption, click=find_source_frame)


def _draw_source_regions(image: Image, context: Around) -> Drawing:
    regions: SourceRegions = context.input("regions")[context.time.index]

    def find_source_frame(x: int, y: int) -> Jump | None:
        region = regions.find_region((x + 0.5) / image.shape[1], (y + 0.5) / image.shape[0])
        return Jump(region.frame) if region else None

    legend = ", ".join(dict.fromkeys(f"{r.name}: {r.frame}" for r in regions.regions))
    caption = f"Click a part to go to its source frame ({legend})"
    return Drawing(image, caption=caption, click=find_source_frame)


def _describe_tubes(tubes: Tubes, _: Around) -> str:
    lines = (f"{tube.name}: frames {tube.frames[0]} to {tube.frames[-1]}" for tube in tubes.tubes)
    return "\n".join(lines) or "No objects are tracked as tubes."


VIEWS = [
    View("Partition", Parts, _draw_partition),
    View("Curves", RotoKeyframes, _describe_roto_keyframes),
    View("Matte sequences", MatteSequences, _describe_matte_sequences),
    View("Importance", PartGraph, _plot_importance),
    View("Chosen frames", Plan, _plot_chosen_frames),
    View("Timelines", Plan, _plot_timelines),
    View("Shifts", Shifts, _plot_shifts),
    View("Synopsis", Image, _draw_synopsis, node="composite_parts"),
    View("Source frames", Image, _draw_source_regions, node="draw_timestamps"),
    View("Tubes", Tubes, _describe_tubes),
]
