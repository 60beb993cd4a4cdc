"""One trial: a design trained on a task from a seed."""
