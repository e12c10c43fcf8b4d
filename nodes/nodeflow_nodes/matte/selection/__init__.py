"""Tracks the objects that the user selects or excludes, or that a plugin's method segments."""
