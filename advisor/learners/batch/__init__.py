"""Learners that fit all of their stored transitions at once."""
