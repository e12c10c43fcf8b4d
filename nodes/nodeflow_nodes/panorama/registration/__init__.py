"""Estimation of the keyframes' cameras."""
