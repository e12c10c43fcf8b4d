"""Rendering of the output frames from the assigned source frames."""
