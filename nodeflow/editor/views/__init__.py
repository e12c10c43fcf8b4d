"""The built-in views of the public port types, and view selection for an output."""

from collections.abc import Sequence
from dataclasses import is_dataclass

from nodeflow.editor.views import arrays, camera, images
from nodeflow.engine.steps import OutputRef
from nodeflow.plugins.registry import Registry
from nodeflow.sdk.ports import PortType
from nodeflow.sdk.views import View


def collect_views(registry: Registry) -> list[View]:
    """Returns the built-in views, followed by the views that plugins provide."""
    return [
        *images.VIEWS,
        *camera.VIEWS,
        *arrays.VIEWS,
        *registry.collect_hook_results("nodeflow_views"),
    ]


def find_matching_views(ref: OutputRef, views: Sequence[View]) -> list[View]:
    """Returns the views that accept `ref`: node-specific views first, and the text view last."""
    matching_views = [
        view
        for view in views
        if view.node in ("", ref.step.spec.name)
        and ref.type.options
        and PortType.from_hint(view.kind).accepts(ref.type)
    ]
    matching_views.sort(key=lambda view: not view.node)
    if not matching_views and any(
        is_dataclass(cls) for cls in ref.type.options if isinstance(cls, type)
    ):
        matching_views = [arrays.SUMMARY_VIEW]
    return [*matching_views, arrays.TEXT_VIEW]
