"""Implements `Around`, through which a view reads other values of the graph."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nodeflow.data.image import Image
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.plan_queries import find_nearest_output
from nodeflow.engine.steps import OutputRef
from nodeflow.sdk.clip import Time
from nodeflow.sdk.ports import PortType


@dataclass
class GraphViewContext:
    """The `Around` of the output `ref` at one frame.

    Attributes:
        frame_values: The values that the pass computed for this frame.
        get_static_value: Returns the value of a run-once output, or a per-frame output's `Clip`.
        add_output: Adds a per-frame output to the running pass, and returns its value.
        is_pass_finished: Whether the pass has left this frame, as it has in a click callback.
    """

    plan: ExecutionPlan
    ref: OutputRef
    time: Time
    frame_values: dict[OutputRef, Any]
    get_static_value: Callable[[OutputRef], Any]
    add_output: Callable[[OutputRef], Any]
    is_pass_finished: bool = False

    def input(self, name: str) -> Any:
        step = self.ref.step
        if name not in step.inputs:
            return None
        ref, is_clip = step.inputs[name], step.spec.inputs[name].mode == "clip"
        return self.get_static_value(ref) if is_clip else self._get_frame_value(ref)

    def find(self, kind: Any) -> Any:
        ref = find_nearest_output(self.plan, self.ref.step, kind, self._timeline_ref)
        return self._get_frame_value(ref) if ref else None

    def footage(self) -> np.ndarray | None:
        clip_ref = self._timeline_ref
        if clip_ref and clip_ref.type == PortType.from_hint(Image):
            image: np.ndarray | None = self._get_frame_value(clip_ref)
            return image
        return None

    def _get_frame_value(self, ref: OutputRef) -> Any:
        if ref in self.frame_values:
            return self.frame_values[ref]
        if ref.timeline is None:
            return self.get_static_value(ref)
        if not self.is_pass_finished:
            self.frame_values[ref] = self.add_output(ref)
            return self.frame_values[ref]
        clip = self.get_static_value(ref)
        return clip[clip.timeline.index_at(self.time.seconds)]

    @property
    def _timeline_ref(self) -> OutputRef | None:
        """The timeline of `ref` or, if it runs once, of `frame_values` or the plan's results."""
        clip_refs = (ref.timeline for ref in (self.ref, *self.frame_values, *self.plan.results))
        return next(filter(None, clip_refs), None)
