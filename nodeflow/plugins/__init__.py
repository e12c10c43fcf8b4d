"""Plugin discovery, the hook specifications and the registry of nodes and graphs."""
