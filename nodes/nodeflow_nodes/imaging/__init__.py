"""Array functions that the nodes share. This package defines no nodes."""
