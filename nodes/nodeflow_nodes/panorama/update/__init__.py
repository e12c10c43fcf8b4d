"""Extension of an existing panorama with new frames."""
