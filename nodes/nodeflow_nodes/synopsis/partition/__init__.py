"""Section 4.1: dividing each frame into parts, automatically or as the user supplies them."""
