"""The ranking, the scheduler, the runner of its commands, and the folder of a search."""
