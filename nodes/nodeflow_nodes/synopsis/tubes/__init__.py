"""Objects that pass through the scene, as space-time tubes."""
