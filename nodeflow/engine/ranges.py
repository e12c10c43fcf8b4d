"""Restricts a run-once computation to a range of frames, for `LazyRange` ports."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from nodeflow.engine.cache_keys import compute_digest
from nodeflow.engine.graph_clip import GraphClip
from nodeflow.engine.steps import OutputRef, Step, find_upstream_steps
from nodeflow.sdk.clip import Clip


class RangeClip(Clip[Any]):
    """Consecutive frames of a graph's clip, indexed from 0. Iteration runs in parallel."""

    def __init__(self, source: GraphClip, frames: range) -> None:
        self._source, self._frames = source, frames
        trimmed = source.trim(frames.start, frames.stop)
        super().__init__(trimmed.__getitem__, trimmed.timeline)

    def __iter__(self) -> Iterator[Any]:
        return self._source.iterate_range(self._frames.start, self._frames.stop)


def restrict_steps(target: Step, timeline: OutputRef, frames: range) -> dict[Step, Step]:
    """Copies the steps between `timeline` and `target`, so that they receive only `frames`.

    Returns a mapping from original to copy. Steps that run per frame on `timeline`, and steps that
    do not depend on it, are shared with the original plan, and so are their cached results.
    """

    def get_sources(step: Step) -> list[Step]:
        return [ref.step for ref in step.inputs.values() if ref.timeline != timeline]

    copies: dict[Step, Step] = {}

    def redirect_ref(ref: OutputRef) -> OutputRef:
        return replace(ref, step=copies[ref.step]) if ref.step in copies else ref

    for step in find_upstream_steps([target], get_sources):
        if any(ref.timeline == timeline or ref.step in copies for ref in step.inputs.values()):
            copies[step] = replace(
                step,
                inputs={port: redirect_ref(ref) for port, ref in step.inputs.items()},
                timeline=step.timeline and redirect_ref(step.timeline),
                input_range=(timeline, frames),
                key=compute_digest(step.key, timeline.key, frames),
            )
    for step, copy in copies.items():
        copy.feedback = {port: redirect_ref(ref) for port, ref in step.feedback.items()}
    return copies
