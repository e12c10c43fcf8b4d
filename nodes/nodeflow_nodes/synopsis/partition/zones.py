"""The automatic partition: fixed zones of the frame whose contents move independently.

A zone needs no matte and no clean plate, and it includes its object's shadow and anything that the
object carries.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Clip, Image, InputError, Lazy, Matte, Part, Parts, Range, Time, node, warn
from nodeflow_nodes.shots.types import SINGLE_SHOT, Shots
from nodeflow_nodes.synopsis.masks import MIN_VISIBLE_ALPHA, add_margin
from nodeflow_nodes.synopsis.partition.articulated_body import Figure
from nodeflow_nodes.synopsis.partition.change_detection import SLICE_COUNT, Changes, find_changes
from nodeflow_nodes.synopsis.partition.occupancy import OccupancyMap
from nodeflow_nodes.synopsis.partition.part_names import get_position_name, make_unique_name
from nodeflow_nodes.synopsis.partition.region_merging import find_independent_regions
from nodeflow_nodes.synopsis.tubes.types import Tubes

# The fraction of the frame that must change in at least one time slice. A smaller area is noise.
_MIN_MOTION_FRACTION = 0.0002
_MIN_SHOT_SLICE_COUNT = 100  # `SLICE_COUNT` is divided among the shots, down to this resolution.
# Fraction of all changes. A smaller fraction outside the cut-outs is attributed to shadows and
# edges.
_MIN_RESIDUAL_FRACTION = 0.15
# Fractions of an automatic zone's changes. The zone is replaced if the supplied parts cover the
# first fraction, and unchanged if it keeps the second. Another zone is reported as its successor if
# it receives more than the third.
_MIN_REPLACED_FRACTION, _MIN_KEPT_FRACTION, _MIN_NAMED_FRACTION = 0.3, 0.8, 0.05
# The maximum fraction of all changes on a fixture. A stationary part above it moves independently.
_MAX_FIXTURE_FRACTION = 0.15
_WIDE_FEATHER_SIGMA = 4  # Pixels at the analysis size.
# The distance from any motion at which a seam starts to widen, and the length of the transition, in
# pixels.
_FEATHER_START, _FEATHER_RAMP = 2, 8
_WHOLE_FRAME_NAME = "frame"


@dataclass(frozen=True, eq=False)
class Zones:
    """The zones of a clip.

    Attributes:
        mattes: For each of `shots`, downscaled mattes by name that sum to 255. All shots have the
            same names, so a zone that a shot does not use has an empty matte there.
        cut_outs: The names of the parts that stay cut-outs, on top of the zones.
    """

    shots: Shots
    mattes: tuple[dict[str, Matte], ...]
    cut_outs: tuple[str, ...]


@node(keywords=("partition", "segment", "regions"))
def find_zones(
    parts: Clip[Parts],
    shots: Shots | None = None,
    tubes: Tubes | None = None,
    figure: Figure | None = None,
    *,
    threshold: Annotated[int, Range(1, 255)] = 20,
    saving: Annotated[float, Range(0, 1)] = 0.01,
    most: Annotated[int, Range(1, 16)] = 6,
    always_cut_out: bool = False,
) -> Zones:
    """Divides each shot of a fixed camera into zones whose movements can overlap in time.

    Seams run where there is little motion. Two regions stay separate only if playing them
    simultaneously saves time. A supplied part whose region no other part enters gets that region as
    its zone, which includes its shadow and whatever its matte misses. Parts that are joined, or
    whose paths cross, stay cut-outs. A warning names those, and any automatic zone that a supplied
    part alters.

    Args:
        parts: Downscaled frames from `shrink_parts`, with any parts that are already known.
        shots: From `detect_shots`. Without it, the clip is one shot.
        tubes: From `find_tubes`, if they were erased from `parts`. Nothing else must then move.
        figure: From `find_figure`. Its parts were not supplied, so they cause no warning.
        threshold: The smallest change of a pixel that counts as motion, in intensity levels.
        saving: The minimum time saving of a separate zone, as a fraction of the active time.
        most: The maximum number of zones, unless more parts are supplied.
        always_cut_out: Make every supplied part a cut-out, even if it could have a zone.
    """
    names = [part.name for part in parts[0].parts]
    shots = shots or SINGLE_SHOT
    scans = [_scan_shot(clip, len(parts), threshold) for clip in shots.split_clip(parts)]
    changes, occupancies = zip(*scans, strict=True)
    has_tubes = bool(tubes and tubes.tubes)
    has_motion = any(shot.is_changed.mean((1, 2)).max() > _MIN_MOTION_FRACTION for shot in changes)
    if not (has_motion or has_tubes):
        raise InputError(
            f"No motion was detected above 'threshold' ({threshold:g} intensity levels), so the "
            "clip cannot be shortened."
        )
    indices = range(len(names))
    pairs = sorted({pair for shot in occupancies for pair in shot.find_inseparable_pairs()})
    cut_outs = set(indices) if always_cut_out else {k for pair in pairs for k in pair}
    if pairs and not (always_cut_out or figure):
        warn(
            "These parts touch or cross, so they are cut-outs instead of zones, and their mattes "
            f"must be accurate: {'; '.join(f'{names[a]} and {names[b]}' for a, b in pairs)}."
        )
    cut_outs |= {
        k for k in indices if not any(shot.select_masked_changes(k).any() for shot in changes)
    }
    shot_zones = [
        _partition_shot(shot, names, cut_outs, occupancy.find_stationary_footprints(), saving, most)
        for shot, occupancy in scans
    ]
    for shot, zones in zip(changes, shot_zones, strict=True) if names and not figure else ():
        _report_changed_zones(
            shot, names, zones, _partition_shot(shot, [], set(), {}, saving, most)
        )
    zone_names = dict.fromkeys(name for zones in shot_zones for name in zones)
    if list(zone_names) == [_WHOLE_FRAME_NAME] and not (cut_outs or has_tubes):
        warn("No parts move independently, so the whole frame is retimed by its motion.")
    empty = np.zeros((1, 1), np.uint8)
    mattes = tuple({name: zones.get(name, empty) for name in zone_names} for zones in shot_zones)
    return Zones(shots, mattes, tuple(names[k] for k in sorted(cut_outs)))


@node
def add_zones(image: Image, parts: Lazy[Parts], zones: Zones, time: Time) -> Parts:
    """Completes a frame's partition with the zones.

    Args:
        image: The frame.
        parts: The same frame with its supplied parts. It is computed only if there are cut-outs.
        zones: From `find_zones`.
    """
    cut_outs = [p for p in parts().parts if p.name in zones.cut_outs] if zones.cut_outs else []
    mattes = zones.mattes[zones.shots.get_shot_index(time.index)]
    zone_parts = (Part(name, matte, is_zone=True) for name, matte in mattes.items())
    return Parts(image, (*cut_outs, *zone_parts))


def _scan_shot(
    parts: Clip[Parts], clip_length: int, threshold: int
) -> tuple[Changes, OccupancyMap]:
    """Returns a shot's changes, and where its supplied parts are."""
    occupancy = OccupancyMap(len(parts[0].parts), parts[0].image.shape)

    def iterate_frames() -> Iterator[tuple[Image, list[np.ndarray]]]:
        for frame in parts:
            masks = [add_margin(part.matte > MIN_VISIBLE_ALPHA) for part in frame.parts]
            occupancy.add_masks(masks)
            yield frame.image, masks

    slice_count = max(_MIN_SHOT_SLICE_COUNT, SLICE_COUNT * len(parts) // clip_length)
    changes = find_changes(iterate_frames(), len(parts), threshold, slice_count)
    return changes, occupancy


def _partition_shot(
    changes: Changes,
    names: list[str],
    cut_outs: set[int],
    footprints: dict[int, np.ndarray],
    min_saving: float,
    max_count: int,
) -> dict[str, Matte]:
    """Returns the zones of one shot by name.

    `cut_outs` and the `footprints` of stationary parts have indices into `names`. A stationary part
    with little of the motion gets only its footprint, so that the zones around it do not change.
    """
    max_fixture_changes = _MAX_FIXTURE_FRACTION * changes.is_changed.sum()
    fixtures = {
        k: footprint
        for k, footprint in footprints.items()
        if k not in cut_outs and changes.select_masked_changes(k).sum() < max_fixture_changes
    }
    seeds = {
        name: changes.select_masked_changes(k).sum(0)
        for k, name in enumerate(names)
        if k not in cut_outs and k not in fixtures and changes.select_masked_changes(k).any()
    }
    residual = changes.is_changed
    if cut_outs:
        residual = residual & ~changes.select_masked_changes(*cut_outs)
        if (
            not (seeds or fixtures)
            and residual.sum() < _MIN_RESIDUAL_FRACTION * changes.is_changed.sum()
        ):
            return {}
    labels = find_independent_regions(residual, min_saving, max_count, list(seeds.values()))
    supplied_names = dict(enumerate(seeds))
    for label, (k, footprint) in enumerate(fixtures.items(), labels.max() + 1):
        labels[footprint], supplied_names[label] = label, names[k]
    counts = residual.sum(0, dtype=np.float32)
    mattes: dict[str, Matte] = {}
    for label, matte in enumerate(_feather_regions(labels, counts > 0)):
        if label in supplied_names:
            name = supplied_names[label]
        else:
            name = get_position_name(counts * (labels == label))
            name = make_unique_name(name if labels.any() else _WHOLE_FRAME_NAME, [*mattes, *names])
        mattes[name] = matte
    return mattes


def _report_changed_zones(
    changes: Changes, names: list[str], zones: dict[str, Matte], automatic_zones: dict[str, Matte]
) -> None:
    """Warns about each automatic zone that the supplied parts alter without replacing it."""
    counts = changes.is_changed.sum(0)
    supplied_counts = changes.select_masked_changes(*range(len(names))).sum(0)
    for name, matte in automatic_zones.items():
        zone_counts = counts * (matte > 127)
        total = zone_counts.sum()
        if supplied_counts[matte > 127].sum() >= _MIN_REPLACED_FRACTION * total:
            continue
        fractions = {other: zone_counts[zone > 127].sum() / total for other, zone in zones.items()}
        if fractions.get(name, 0) < _MIN_KEPT_FRACTION:
            successors = (
                f"'{n}'" for n, fraction in fractions.items() if fraction > _MIN_NAMED_FRACTION
            )
            warn(
                f"The supplied parts change the automatic zone '{name}': its motion now belongs to "
                f"{' and '.join(successors) or 'no zone'}. Supply it as a part to keep it."
            )


def _feather_regions(labels: np.ndarray, has_motion: np.ndarray) -> list[Matte]:
    """Returns a matte per label. Seams are wide in static areas, to hide changes of lighting."""
    distance = cv2.distanceTransform((~has_motion).view(np.uint8), cv2.DIST_L2, 3)
    wide_weight = np.clip((distance - _FEATHER_START) / _FEATHER_RAMP, 0, 1)
    mattes = []
    for label in range(labels.max() + 1):
        zone = (labels == label) * np.float32(255)
        narrow = cv2.GaussianBlur(zone, (3, 3), 0)
        wide = cv2.GaussianBlur(zone, (0, 0), _WIDE_FEATHER_SIGMA)
        mattes.append(cv2.convertScaleAbs(narrow + wide_weight * (wide - narrow)))
    return mattes
