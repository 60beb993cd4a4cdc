"""Rank, race, search and confirm, in worker processes and within a budget."""
