"""Generated sample files, with which a user can run a graph without footage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Sample:
    """A sample file that is generated on first use, and stored in the user's cache directory.

    Attributes:
        name: The file name, which must be unique among the plugin's samples.
        write: Creates the file or directory at the path that it receives.
    """

    name: str
    write: Callable[[Path], None]


@dataclass(frozen=True)
class Example:
    """The sample files for the parameters of a graph.

    Attributes:
        graph: The graph's installed name, or None for the default example of all other graphs.
        samples: The samples by parameter name. A name that the graph does not declare is ignored.
        demo: Whether `nodeflow demo` runs the graph, with a video file as its `output`.
        demo_parameters: The values that `nodeflow demo` passes to the graph's other parameters.
    """

    graph: str | None
    samples: Mapping[str, Sample]
    demo: bool = False
    demo_parameters: Mapping[str, str] = field(default_factory=dict)
