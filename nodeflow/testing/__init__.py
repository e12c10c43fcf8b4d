"""The conformance suite: checks that every node must pass, including the built-in nodes."""

from nodeflow.testing.conformance import check_graph, check_node, check_plugin
from nodeflow.testing.samples import arguments_in, sample

__all__ = ["arguments_in", "check_graph", "check_node", "check_plugin", "sample"]
