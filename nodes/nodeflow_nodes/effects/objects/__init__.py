"""Insertion of 3-D models and textured cards into the scene."""
