"""Control-flow nodes."""

from nodeflow_nodes.flow.fallback import either

__all__ = ["either"]
