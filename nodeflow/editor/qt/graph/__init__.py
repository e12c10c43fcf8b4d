"""The node graph canvas."""
