"""Mattes from animated roto shapes."""

from nodeflow_nodes.roto.matte import roto

__all__ = ["roto"]
