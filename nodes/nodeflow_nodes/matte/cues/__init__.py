"""Weights the cues per frame, and classifies changes as foreground or background."""
