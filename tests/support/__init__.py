"""Synthetic inputs, stub nodes and drivers that the tests share."""
