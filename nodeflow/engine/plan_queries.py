"""Searches a plan upstream for the clips and values that an output depends on."""

from collections.abc import Iterable
from typing import Any

from nodeflow.data.image import Image, Picture
from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.steps import OutputRef, Step, find_upstream_steps
from nodeflow.sdk.ports import PortType

CONFIDENCE_PORT = "confidence"
"""The name of the output port on which a node reports its per-frame confidence."""


def find_nearest_output(
    plan: ExecutionPlan, step: Step, type_hint: Any, timeline: OutputRef | None
) -> OutputRef | None:
    """Returns the output of type `type_hint` that is nearest to `step`.

    The search order is the step's outputs, then upstream outputs by distance, then all outputs by
    subgraph depth. Single values and outputs on `timeline` have priority.
    """
    expected_type = PortType.from_hint(type_hint)
    refs = [ref for ref in plan.refs.values() if ref.step is step] + _find_upstream_outputs(step)
    refs += [plan.refs[name] for name in sorted(plan.refs, key=lambda name: name.count("."))]
    compatible = [ref for ref in refs if ref.type.options and expected_type.accepts(ref.type)]
    return min(compatible, key=lambda ref: ref.timeline not in (None, timeline), default=None)


def find_displayed_result(plan: ExecutionPlan) -> OutputRef | None:
    """Returns the output that represents the graph in a viewer.

    It is the first declared output. Otherwise it is the most processed image or matte that a sink
    receives, so that adding a sink for other data, such as the camera path, does not change it.
    """
    declared_outputs = (ref for name, ref in plan.refs.items() if "." not in name)
    picture_type = PortType.from_hint(Picture)
    pictures = [ref for ref in plan.results if ref.type.options and picture_type.accepts(ref.type)]
    best_picture = max(pictures, key=lambda ref: len(find_upstream_steps([ref.step])), default=None)
    return next(declared_outputs, best_picture or next(iter(plan.results), None))


def find_confidence(ref: OutputRef) -> OutputRef | None:
    """Returns the nearest per-frame float output named `confidence`, at or upstream of `ref`."""
    steps = [ref.step, *(source.step for source in _find_upstream_outputs(ref.step))]
    for step in (step for step in steps if step.timeline and step.timeline == ref.timeline):
        port = step.spec.outputs.get(CONFIDENCE_PORT)
        if port and port.type == PortType.from_hint(float):
            return OutputRef(step, CONFIDENCE_PORT, port.type)
    return None


def find_per_frame_steps(refs: Iterable[OutputRef]) -> list[Step]:
    """Returns the steps that run for every frame of `refs`, which excludes lazy inputs."""

    def get_eager_sources(step: Step) -> list[Step]:
        ports = step.spec.inputs
        eager_refs = (ref for name, ref in step.inputs.items() if ports[name].mode == "value")
        return [ref.step for ref in eager_refs if ref.timeline] if step.timeline else []

    return find_upstream_steps((ref.step for ref in refs if ref.timeline), get_eager_sources)


def find_input_image(step: Step) -> OutputRef | None:
    """Returns the nearest per-frame image upstream of `step`, including any trim or crop."""
    image_type = PortType.from_hint(Image)
    refs = _find_upstream_outputs(step)
    return next((ref for ref in refs if ref.timeline and ref.type == image_type), None)


def find_source_clip(ref: OutputRef) -> OutputRef:
    """Returns the clip from which the timeline of `ref`, or its single value, is derived."""
    start_ref = ref = ref.timeline or ref
    while (ref is start_ref or not ref.timeline) and (sources := list(ref.step.inputs.values())):
        ref = next(filter(None, (source.timeline for source in sources)), sources[0])
    return ref


def find_reader_clip(ref: OutputRef) -> OutputRef:
    """Returns the reader's clip upstream of `ref`, following nodes that create new timelines."""
    while (source := find_source_clip(ref)) != ref:
        ref = source
    return ref


def _find_upstream_outputs(step: Step) -> list[OutputRef]:
    """Returns every output that `step` depends on, in breadth-first order."""
    queue, refs = [step], list[OutputRef]()
    for consumer in queue:
        refs += consumer.inputs.values()
        queue += {ref.step: None for ref in consumer.inputs.values() if ref.step not in queue}
    return refs
