"""Locates the `Point` settings of a layer in the displayed frame, after a node has moved it."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nodeflow.data.setting_types import Point
from nodeflow.engine.cache_keys import compute_digest
from nodeflow.engine.steps import OutputRef, Step, find_upstream_steps
from nodeflow.sdk.ports import Port

_PORT_NAME = "mapping"


@dataclass(frozen=True, eq=False)
class PointMapping:
    """A homography from a setting's normalized coordinates to the frame's. None is the identity."""

    homography: np.ndarray | None = None

    def map_point_to_frame(self, point: Point) -> Point:
        """Maps the layer's `point` to the frame. The result is NaN if it is behind the camera."""
        if self.homography is None:
            return point
        return _transform_point(self.homography, point) or Point(math.nan, math.nan)

    def map_point_from_frame(self, point: Point) -> Point | None:
        """Maps the frame's `point` to the layer, or to None beyond the layer plane's horizon."""
        if self.homography is None:
            return point
        return _transform_point(np.linalg.pinv(self.homography), point)


def find_point_mapping(step: Step, displayed: OutputRef) -> OutputRef | None:
    """Returns a `PointMapping` output, if a node up to `displayed` moves the image of `step`."""
    for consumer in find_upstream_steps([displayed.step]):
        if not (mappings := consumer.spec.point_mappings):
            continue
        # A step that also feeds other ports, such as a crop of the footage, is not a layer.
        ports = [
            name for name, ref in consumer.inputs.items() if step in find_upstream_steps([ref.step])
        ]
        if consumer is step and None in mappings:
            return _create_mapping_ref(consumer, None)
        if len(ports) == 1 and ports[0] in mappings:
            return _create_mapping_ref(consumer, ports[0])
    return None


def _create_mapping_ref(step: Step, port_name: str | None) -> OutputRef:
    """Returns the output of a copy of `step` that calls the mapping function, not the node."""
    signature = inspect.signature(step.spec.target)
    function: Callable[..., np.ndarray | None] = step.spec.point_mappings[port_name]

    def compute_mapping(*inputs: Any, **settings: Any) -> PointMapping:
        bound = signature.bind(*inputs, **settings)
        bound.apply_defaults()
        return PointMapping(function(**bound.arguments))

    port = Port.from_hint(_PORT_NAME, PointMapping)
    spec = replace(
        step.spec,
        target=compute_mapping,
        outputs={_PORT_NAME: port},
        result=PointMapping,
        unpacks=False,
    )
    copy = replace(step, spec=spec, key=compute_digest(step.key, _PORT_NAME, port_name))
    return OutputRef(copy, _PORT_NAME, port.type)


def _transform_point(homography: np.ndarray, point: Point) -> Point | None:
    x, y, depth = (homography @ (*point, 1)).tolist()
    return Point(x / depth, y / depth) if depth > 0 else None
