"""Neural networks and their optimiser."""
