"""The implementation of the `read` node: demuxing, decoding and live capture."""
