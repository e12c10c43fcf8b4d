"""Finds the foreground in a block of frames by its motion, without camera poses."""
