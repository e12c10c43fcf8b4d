"""Section 4.1: the parts' importance, their boundaries, and the graph that joins them."""
