"""The data term: the per-pixel log odds of foreground against background."""
