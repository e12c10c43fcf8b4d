"""Graph execution: planning, the frame thread pool and the caches."""
