"""Matches the plate to the illumination, motion blur and parallax of the current frame."""
