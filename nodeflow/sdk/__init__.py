"""The API for writing nodes: the `node` decorator, ports, settings and clips."""
