"""Stroboscopic trails: fading copies of the foreground that are fixed in world directions."""

from dataclasses import dataclass
from typing import Annotated

from nodeflow import Image, Pose, Range, Time, node
from nodeflow_nodes.effects.billboard import Billboard
from nodeflow_nodes.effects.subject_snapshot import Snapshot
from nodeflow_nodes.image.geometry import Fraction

# A copy's maximum lifetime. It sets the pre-roll that rebuilds the trail if a run starts mid-clip.
_MAX_LIFETIME_FRAMES = 90
type Interval = Annotated[int, Range(1, 1000)]


@dataclass(frozen=True, eq=False)
class Copies:
    """Copies of the foreground from earlier frames.

    Attributes:
        billboards: Pairs of a copy and the remaining fraction of its lifetime, oldest first.
    """

    billboards: tuple[tuple[Billboard, float], ...]


@node(preroll=_MAX_LIFETIME_FRAMES + 1, keywords=("trail", "echo", "onion skin", "clone"))
class KeepCopies:
    """Stores a copy of the foreground at a regular interval, for a limited number of frames.

    Args:
        snapshot: The current frame's foreground, matte and camera pose.
        every: The interval between copies, in frames.
        life: The lifetime of a copy, in frames.
    """

    def __init__(self) -> None:
        self._history: list[tuple[int, Billboard]] = []
        self._previous_index = -1

    def __call__(
        self,
        snapshot: Snapshot,
        time: Time,
        *,
        every: Interval = 15,
        life: Annotated[int, Range(1, _MAX_LIFETIME_FRAMES)] = 60,
    ) -> Copies:
        index = time.index
        self._history = [
            (start, billboard) for start, billboard in self._history if 0 < index - start < life
        ]
        copies = Copies(
            tuple((billboard, 1 - (index - start) / life) for start, billboard in self._history)
        )
        # A live run can drop the frame at which a copy is due, so also detect a new interval.
        is_new_interval = index // every != self._previous_index // every
        is_due = index % every == 0 or (time.live and is_new_interval)
        if is_due and (billboard := snapshot.create_billboard()):
            self._history.append((index, billboard))
        self._previous_index = index
        return copies


@node(keywords=("trail", "echo", "onion skin", "clone"))
def draw_copies(image: Image, pose: Pose, copies: Copies, *, opacity: Fraction = 0.9) -> Image:
    """Draws earlier copies of the foreground at their original scene positions, faded by age.

    Args:
        image: The frame. Composite the foreground over the result to keep it in front.
        pose: The frame's camera pose. Nothing is drawn while tracking is lost.
        copies: The copies from `keep_copies`.
        opacity: The opacity of a new copy, from 0 to 1.
    """
    result = image.copy()
    for billboard, remaining_fraction in copies.billboards if pose.confidence else ():
        billboard.draw_on_frame(result, pose, opacity=opacity * (1 - (1 - remaining_fraction) ** 2))
    return result
