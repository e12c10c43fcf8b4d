"""Warping and blending of registered keyframes into one mosaic."""
