"""The requests and responses that pass between the main thread and the preview thread."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import cv2

from nodeflow.engine.plan import ExecutionPlan
from nodeflow.engine.steps import OutputRef
from nodeflow.sdk.clip import Time
from nodeflow.sdk.views import Drawing, Plot, View

type Content = Drawing | Plot | str
type MainThreadDispatcher = Callable[[Callable[[], object]], None]
"""Schedules a callback on the main thread. It is thread-safe."""

type Pacing = Literal["Real time", "Every frame", "Unthrottled"]
"""Playback at the clip's rate with frame dropping, at most at that rate, or unthrottled."""

# The maximum thumbnail size, in pixels: about twice the size on the canvas, for high-DPI screens.
_MAX_THUMBNAIL_WIDTH, _MAX_THUMBNAIL_HEIGHT = 288, 160


@dataclass(frozen=True, eq=False)
class PreviewRequest:
    """A request to evaluate an output at `frame`, or to play it from `frame`.

    Attributes:
        ref: The output to display, or None to compute only thumbnails.
        comparison_ref: The output on the right of the wipe.
        loop_range: The start and exclusive stop of playback, or None for a single frame.
        view_name: The preferred view. The default view is used if this one does not match `ref`.
        extra_refs: Additional outputs, whose values the response stores under the same keys.
        thumbnail_refs: The outputs to display on the canvas, by dotted node name.
        is_viewer_empty: Whether the viewer has no earlier frame to display while it waits.
    """

    plan: ExecutionPlan
    views: Sequence[View]
    ref: OutputRef | None
    frame: int
    comparison_ref: OutputRef | None = None
    loop_range: tuple[int, int | None] | None = None
    pacing: Pacing = "Real time"
    view_name: str = ""
    extra_refs: Mapping[Any, OutputRef] = field(default_factory=dict)
    thumbnail_refs: Mapping[str, OutputRef] = field(default_factory=dict)
    is_viewer_empty: bool = False


@dataclass(frozen=True, eq=False)
class PreviewResponse:
    """One evaluated frame for the viewer.

    Attributes:
        time: The frame's time, or None for a run-once value.
        extra_values: The values of `request.extra_refs`.
        latency: The evaluation latency in seconds.
        is_placeholder: Whether `content` is the input footage, displayed until the output is ready.
    """

    request: PreviewRequest
    content: Content
    time: Time | None = None
    comparison: Drawing | None = None
    extra_values: Mapping[Any, Any] = field(default_factory=dict)
    latency: float = 0.0
    is_placeholder: bool = False


class Progress(NamedTuple):
    """The progress of a run-once node. `total` is 0 if it is unknown."""

    node: str
    done: int
    total: int

    def __str__(self) -> str:
        outer_node, *inner_nodes = self.node.split(".")
        inner_label = f" ({inner_nodes[-1]})" if inner_nodes else ""
        count_label = f", {self.done} of {self.total}" if self.total else ""
        return f"Computing {outer_node}{inner_label}{count_label}"


def create_thumbnail(content: Content) -> Content:
    """Returns a downscaled copy without click callbacks, so that it retains no frame data."""
    if not isinstance(content, Drawing):
        return replace(content, click=None) if isinstance(content, Plot) else content
    height, width = content.image.shape[:2]
    scale = min(_MAX_THUMBNAIL_WIDTH / width, _MAX_THUMBNAIL_HEIGHT / height, 1)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    stride = max(1, int(0.5 / scale))  # Subsample to about twice `size` before area averaging.
    image = cv2.resize(content.image[::stride, ::stride], size, interpolation=cv2.INTER_AREA)
    lines = [
        replace(line, points=line.points * scale, width=line.width * scale)
        for line in content.lines
    ]
    return Drawing(image, lines)
