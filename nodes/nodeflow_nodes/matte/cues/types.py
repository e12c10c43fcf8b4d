"""The values that the cues pass to the data term and to the plate update."""

from dataclasses import dataclass

from nodeflow import Field, Matte
from nodeflow_nodes.matte.look_ahead.blocks import Saliency


@dataclass(frozen=True, eq=False)
class BackgroundChanges:
    """Half-size masks of the differences from the plate that are not foreground.

    Attributes:
        rejected: Differences that were classified as background.
        candidates: New difference regions, which may later be classified as foreground.
        outdated: Pixels where the background may have changed behind the foreground.
        is_still: Pixels that have not changed in the last two frames, outside moving objects.
    """

    rejected: Matte
    candidates: Matte
    outdated: Matte
    is_still: Matte


@dataclass(frozen=True, eq=False)
class ForegroundPrior:
    """The combined cues other than the plate, and the plate's weight relative to them.

    Attributes:
        log_odds: The prior log odds of foreground, which are added to the data term.
        plate_limits: The range to which the log odds from the plate are clipped.
        labels_unobserved: Whether these cues label the pixels that are missing from the plate.
        difference: A half-size mask: 255 where the frame does not match the plate.
        plate_reliability: How well the plate matches the background, from 0 to 1.
        is_start: Whether the frame is at the start of a shot, before a colour model exists.
        people: The person probability, if it was used.
        saliency: The look-ahead saliency, if it was used.
        changes: The background changes, or None while the plate is not being updated.
        requests_people: Whether the following frames need the person network.
    """

    log_odds: Field
    plate_limits: tuple[float, float]
    labels_unobserved: bool
    difference: Matte
    plate_reliability: float
    is_start: bool
    people: Matte | None = None
    saliency: Saliency | None = None
    changes: BackgroundChanges | None = None
    requests_people: bool = False
