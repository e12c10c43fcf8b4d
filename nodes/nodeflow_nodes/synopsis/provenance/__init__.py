"""Mapping from a synopsis to its source: timestamps, and an HTML page that links the two."""
