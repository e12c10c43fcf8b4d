"""The panel that displays a port's value, and its timeline."""
