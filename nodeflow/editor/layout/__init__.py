"""Positions of nodes and routes of connections on the canvas."""
