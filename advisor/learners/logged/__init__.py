"""Learners that only read a log, and stay near what it holds."""
