"""Detection of the foreground in keyframes, to exclude it from the mosaic."""
