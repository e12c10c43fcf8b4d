"""Procedurally rendered footage for the demo, the editor's templates and tests."""

from nodeflow_nodes.demo.examples import EXAMPLES
from nodeflow_nodes.demo.footage import demo_sweep, demo_take
from nodeflow_nodes.demo.lake import sunset_lake
from nodeflow_nodes.demo.synopsis_clip import demo_chores

__all__ = ["EXAMPLES", "demo_chores", "demo_sweep", "demo_take", "sunset_lake"]
