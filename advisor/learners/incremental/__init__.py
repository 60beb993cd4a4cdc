"""Learners that update after each step or episode."""
