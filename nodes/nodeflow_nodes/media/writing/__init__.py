"""The implementation of the `write` node: encoding, muxing and live outputs."""
