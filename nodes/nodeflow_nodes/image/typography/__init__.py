"""Font selection, shaping and rasterization of text."""
