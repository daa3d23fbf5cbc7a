"""A profiler and optimiser for a coding agent's context."""
