"""The optional static methods through which a sink node extends the engine's behaviour.

The protocols are structural, so a plugin implements one without importing it. The engine tests
`NodeSpec.target`, the node's class or function, because no instance exists outside a pass.
"""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from nodeflow.sdk.clip import Timeline


@runtime_checkable
class SupportsCheck(Protocol):
    """A sink that validates its settings before any node runs."""

    def check(self, **settings: Any) -> None:
        """Raises `InputError` if the sink cannot write with `settings`."""


@runtime_checkable
class SupportsJoin(Protocol):
    """A sink whose output can be rendered in chunks."""

    def join(self, chunks: Mapping[range, str], timeline: Timeline, /, **settings: Any) -> None:
        """Writes the final output. `chunks` maps consecutive frame ranges to their files."""


@runtime_checkable
class SupportsChunkName(Protocol):
    """A sink whose chunks have a different file name, and so format, than its final output."""

    def chunk_name(self, name: str, /) -> str:
        """Returns the file name of a chunk of the output file `name`."""
