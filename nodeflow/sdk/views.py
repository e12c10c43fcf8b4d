"""The Qt-independent API with which a plugin displays its types in the editor's viewer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from nodeflow.sdk.clip import Time


@dataclass(frozen=True)
class Jump:
    """A seek request, which a click handler returns to make the viewer display `frame`.

    `input` names an input port of the viewed node, whose source is then displayed. By default the
    viewer displays the footage from which the output was computed.
    """

    frame: int
    input: str = ""


@dataclass(frozen=True, eq=False)
class Line:
    """A polyline through `points` (n x 2, in image pixels). A row of NaN starts a new segment.

    With `dots`, the points are drawn as unconnected markers. With a `width`, in pixels, the line is
    drawn as a translucent band.
    """

    points: np.ndarray
    colour: tuple[int, int, int] = (255, 200, 60)
    dots: bool = False
    width: float = 0.0


@dataclass(frozen=True, eq=False)
class Drawing:
    """An annotated image: a raster with vector overlays that stay sharp at any zoom.

    Attributes:
        image: uint8 grey, RGB or RGBA.
        numbers: The raw pixel values to display under the pointer, with height x width as the first
            two axes. The default is `image`.
        click: A handler that receives the column and the row of a click.
    """

    image: np.ndarray
    lines: Sequence[Line] = ()
    caption: str = ""
    numbers: np.ndarray | None = None
    click: Callable[[int, int], Jump | None] | None = None


@dataclass(frozen=True, eq=False)
class Curve:
    """A data series with one value per integer x. `marks` are the x values that have a marker."""

    name: str
    values: Sequence[float] | np.ndarray
    marks: Sequence[int] | np.ndarray = ()
    colour: tuple[int, int, int] | None = None


@dataclass(frozen=True, eq=False)
class Plot:
    """A line chart of curves with a common x axis. `click` receives the x value of a click."""

    curves: Sequence[Curve]
    x_label: str = "frame"
    y_label: str = ""
    click: Callable[[int], Jump | None] | None = None


class Around(Protocol):
    """The view context: access to other values of the graph, which are computed on demand."""

    @property
    def time(self) -> Time:
        """The index and timestamp of the displayed frame."""

    def input(self, name: str) -> Any:
        """Returns the value of input `name`: a `Clip` for a clip port, or None if not wired."""

    def find(self, kind: Any) -> Any:
        """Returns the nearest value of port type `kind` at this frame, or None if there is none.

        The search order is the node's other outputs, then upstream nodes, then all other nodes.
        """

    def footage(self) -> np.ndarray | None:
        """Returns the current frame of the value's source clip, or None if it is not an image."""


@dataclass(frozen=True)
class View:
    """A visualization of a port type. The user can select among the views that match an output.

    `show` and any `click` handler run on a worker thread.

    Attributes:
        kind: The port type, written as in a node's annotation.
        show: Converts a value to a `Drawing`, a `Plot` or plain text.
        node: Restricts the view to the outputs of this node type, and makes it their default.
    """

    name: str
    kind: Any
    show: Callable[[Any, Around], Drawing | Plot | str]
    node: str = ""
